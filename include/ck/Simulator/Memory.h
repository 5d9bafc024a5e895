// The simulated device's global memory.

#ifndef CK_SIMULATOR_MEMORY_H
#define CK_SIMULATOR_MEMORY_H

#include "ck/Runtime/Device.h"

#include <map>

namespace ck::sim {

struct Allocation {
  DeviceAddress address = 0;
  uint64_t bytes = 0;
  uint8_t *host = nullptr;

  bool contains(DeviceAddress start, uint64_t length) const {
    return start - address <= bytes && length <= bytes - (start - address);
  }
};

/// The high words of the flat addresses that mean LDS and scratch memory.
constexpr uint32_t ldsAperture = 0x10000, scratchAperture = 0x20000;

/// Allocations lie gigabytes apart, so an offset that wraps at 32 bits lands in none of them.
/// Host pages are committed when they are first written, and read as zero until then.
class Memory {
public:
  Memory() = default;
  Memory(const Memory &) = delete;
  Memory &operator=(const Memory &) = delete;
  ~Memory();

  llvm::Expected<Allocation> allocate(uint64_t bytes);
  void release(DeviceAddress address);

  /// The allocation that holds `address`, else the nearest one; null if there are none.
  const Allocation *nearest(DeviceAddress address) const;
  /// Fails unless the range lies within one allocation.
  llvm::Expected<llvm::MutableArrayRef<uint8_t>> view(DeviceAddress address, uint64_t bytes) const;
  /// Says how a range misses the allocations, such as "4 bytes at offset 64 of a 64-byte buffer".
  std::string describeStray(DeviceAddress address, uint64_t bytes) const;

  /// Zeroes part of an allocation, and gives its whole pages back to the host.
  static void clear(llvm::MutableArrayRef<uint8_t> bytes);

private:
  std::map<DeviceAddress, Allocation> allocations;
};

} // namespace ck::sim

#endif // CK_SIMULATOR_MEMORY_H
