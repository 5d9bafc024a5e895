// An instruction's assembly text, taken apart.

#ifndef CK_LIB_SIMULATOR_ISA_SYNTAX_H
#define CK_LIB_SIMULATOR_ISA_SYNTAX_H

#include "ck/Simulator/Wave.h"

namespace ck::sim {

/// How an instruction reads the bits of an operand. `Flag` is one bit per lane of a scalar mask.
enum class Type : uint8_t { Flag, U16, I16, U32, I32, U64, I64, F4, F8, BF8, F16, BF16, F32, F64 };

inline unsigned bitsOf(Type type) {
  static constexpr uint8_t bits[] = {32, 16, 16, 32, 32, 64, 64, 4, 8, 8, 16, 16, 32, 64};
  return bits[static_cast<unsigned>(type)];
}
inline bool isFloat(Type type) { return type >= Type::F4; }
/// From the suffix of a mnemonic, such as "f16" or "b32".
std::optional<Type> parseType(llvm::StringRef name);

struct Operand {
  /// `Integer` is an inline integer, and `Real` an inline float. `Off` is an absent address.
  enum class Kind : uint8_t { Off, Register, Integer, Real, Literal };

  Kind kind = Kind::Off;
  bool negate = false;
  bool absolute = false;
  bool signExtend = false;
  RegisterRange range;
  int64_t integer = 0;
  double real = 0;

  static Operand ofRegisters(unsigned first, unsigned count = 1);

  bool isRegister() const { return kind == Kind::Register; }
  bool isVector() const { return isRegister() && range.first >= reg::vgpr; }
  /// One register of a range; a constant's second word is its sign.
  Operand word(unsigned index) const;
  /// The bits that a constant gives to an operand of this type.
  uint64_t constant(Type type) const;
};

/// An operand that is the same in all lanes.
class Uniform {
public:
  Uniform() = default;
  Uniform(const Operand &operand, Type type);

  uint64_t read(const Wave &wave) const {
    return words == 0 ? constant : words == 1 ? wave.scalar[first] : wave.pair(first);
  }

private:
  uint64_t constant = 0;
  uint16_t first = 0;
  uint8_t words = 0;
};

/// Such as `offen`, `offset:16`, `op_sel:[0,1]` or `vmcnt(3)`.
struct Modifier {
  llvm::StringRef name;
  llvm::StringRef value;
};

struct Syntax {
  /// Without the suffixes that only name an encoding.
  llvm::StringRef name;
  llvm::SmallVector<Operand, 6> operands;
  llvm::SmallVector<Modifier, 4> modifiers;

  /// The result refers to `text`.
  static Syntax parse(llvm::StringRef text);
};

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_ISA_SYNTAX_H
