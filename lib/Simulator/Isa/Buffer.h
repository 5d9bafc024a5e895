// A buffer descriptor, and its range check.

#ifndef CK_LIB_SIMULATOR_ISA_BUFFER_H
#define CK_LIB_SIMULATOR_ISA_BUFFER_H

#include "ck/Simulator/Wave.h"

namespace ck::sim {

struct BufferDescriptor {
  /// In the last word. Only the descriptor of scratch memory has it.
  static constexpr uint32_t addsLaneBit = 1 << 23;

  BufferDescriptor(const Wave &wave, unsigned firstRegister);

  uint64_t base;
  uint32_t stride;
  uint32_t records;
  uint32_t flags;
  bool swizzled;
};

/// How many of `bytes` at `offset` lie under `limit`. Each dword is kept or dropped whole.
inline unsigned bytesInRange(uint64_t offset, unsigned bytes, uint64_t limit) {
  if (offset + bytes <= limit)
    return bytes;
  return offset < limit ? (limit - offset) & ~uint64_t{3} : 0;
}

/// The operands of a buffer instruction that make up its addresses. Register 0 stands for none.
struct BufferAddress {
  unsigned descriptor = 0;
  unsigned index = 0;
  unsigned offset = 0;
  uint32_t immediate = 0;
  /// Whether an access that is partly in range is dropped whole.
  bool isAtomic = false;

  Access &compute(Wave &wave, uint32_t scalarOffset, unsigned bytes) const;
};

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_ISA_BUFFER_H
