// Moves data between registers and memory, once an instruction has worked out its addresses.

#ifndef CK_LIB_SIMULATOR_ISA_TRANSFER_H
#define CK_LIB_SIMULATOR_ISA_TRANSFER_H

#include "Decoder.h"

namespace ck::sim {

/// What a load or a store moves per lane, and where in registers that is.
struct Payload {
  enum class Half : uint8_t { Both, Low, High };

  unsigned bytes = 0;
  bool signExtends = false;
  Half half = Half::Both;
  /// For a transposing load: the bits per element, and the lanes that exchange them.
  unsigned transposedBits = 0;
  unsigned transposedLanes = 0;
  RegisterRange registers;

  /// From the end of a mnemonic, such as "dwordx2", "b64" or "d16_hi_i8".
  static std::optional<Payload> parse(llvm::StringRef suffix);

  /// These set `registers`, and record them in the instruction.
  void loadInto(Decoder &decoder, const Operand &destination);
  void storeFrom(Decoder &decoder, const Operand &source);

  void load(Wave &wave, Access &access, LaneMask lanes) const;
  void store(Wave &wave, Access &access) const;
};

struct AtomicUpdate {
  using Function = uint64_t (*)(uint64_t old, uint64_t data, uint64_t compare);

  unsigned bytes = 4;
  Function function = nullptr;
  bool compares = false;
  /// The first register of each. A result of zero registers is not wanted.
  unsigned data = 0;
  unsigned compare = 0;
  RegisterRange result;

  /// From the operation in a mnemonic, such as "umin_x2", "min_u64" or "pk_add_f16".
  static std::optional<AtomicUpdate> parse(llvm::StringRef name);
  /// For the forms in which one operand holds the data, then the value to compare with.
  void readFrom(Decoder &decoder, const Operand &source);

  /// Lanes go in ascending order. Those of `lanes` that the access dropped receive zero.
  void apply(Wave &wave, Access &access, LaneMask lanes) const;
};

using HostPointers = std::array<uint8_t *, maxLanes>;

/// Finds each lane's bytes on the host. False if there is nothing to move, for a fault or for the
/// wave's fidelity.
bool locate(Wave &wave, Access &access, HostPointers &host);

/// Between memory and `Access::data`. Whatever the range check dropped reads as zero.
bool readMemory(Wave &wave, Access &access, LaneMask lanes);
void writeMemory(Wave &wave, Access &access);

/// Consumes the cache bits of an instruction on global memory, and sets its effect, unit and queue.
/// The result says whether it returns data to registers.
bool takeCacheBits(Decoder &decoder, MemoryEffect::Kind kind, Unit unit);

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_ISA_TRANSFER_H
