// Runs lane functions over a wave. Registers, modifiers and the execution mask are all handled
// here.

#ifndef CK_LIB_SIMULATOR_ISA_VECTOROPERATION_H
#define CK_LIB_SIMULATOR_ISA_VECTOROPERATION_H

#include "Decoder.h"
#include "LaneFunction.h"

namespace ck::sim {

/// Some bits of a register.
struct Field {
  uint8_t shift = 0;
  uint8_t width = 32;

  /// The field with this index, counting fields of the type's width from bit 0.
  static Field of(Type type, unsigned index);
  uint32_t mask() const { return llvm::maskTrailingOnes<uint32_t>(width) << shift; }
};

struct Source {
  Source(const Operand &operand, Type type, Field field = {});

  Operand operand;
  Type type;
  Field field;
  /// The operand's bits, unless it is a vector register.
  Uniform uniform;
  /// Sign bits to clear, and then to flip, in the value's top word.
  uint32_t clear = 0;
  uint32_t flip = 0;
};

struct Destination {
  /// What becomes of the register's bits outside the field.
  enum class Rest : uint8_t { Kept, Zero, Sign };

  RegisterRange range;
  Type type = Type::U32;
  Field field;
  Rest rest = Rest::Kept;
};

/// The lane from which each lane takes its first source, under DPP.
struct LaneShuffle {
  static constexpr int none = -1;

  std::array<int16_t, maxLanes> from{};
  LaneMask enabled = ~LaneMask{0};
  /// Whether a lane without a source takes zero; else it writes nothing.
  bool zeroFills = false;
  bool readsInactive = false;

  /// Consumes the DPP modifiers, if there are any.
  static std::optional<LaneShuffle> decode(Decoder &decoder);
};

struct VectorOperation {
  struct Part {
    const LaneFunction *function = nullptr;
    llvm::SmallVector<Source, 4> sources;
    Destination destination;
  };

  /// Packed and dual instructions have two parts. Both read before either writes.
  llvm::SmallVector<Part, 2> parts;
  /// The masks that receive the flags.
  llvm::SmallVector<RegisterRange, 2> masks;
  std::optional<LaneShuffle> shuffle;
  /// Output modifiers for floats.
  float multiplier = 1;
  bool clamps = false;
  /// Whether it runs once, on scalar registers, whatever the execution mask.
  bool isScalar = false;

  /// Records the registers that it uses, and makes it the decoder's instruction.
  bool bind(Decoder &decoder, Unit unit) const;
  void operator()(Wave &wave) const;
};

/// The conversions that involve floats of at most 8 bits, a scale, or a packed pair.
bool decodeConversion(Decoder &decoder);

/// Consumes an SDWA selector, such as `src0_sel:WORD_1`.
std::optional<Field> takeSelector(Decoder &decoder, llvm::StringRef modifier);

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_ISA_VECTOROPERATION_H
