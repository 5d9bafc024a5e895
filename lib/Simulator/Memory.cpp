#include "ck/Simulator/Memory.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/Alignment.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/Process.h"

#include <sys/mman.h>

using namespace ck;
using namespace ck::sim;

namespace {

constexpr uint64_t gap = uint64_t{1} << 33;
/// A buffer descriptor holds 48 bits of address, and the top one is a sign.
constexpr uint64_t addressLimit = uint64_t{1} << 47;

size_t mappedBytes(uint64_t bytes) { return std::max<uint64_t>(bytes, 1); }

/// Maps fresh pages anywhere, or in place of those `at` an address. llvm::sys::Memory cannot map
/// more than the host has, which a sparse buffer needs.
void *mapZeros(void *at, size_t bytes) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0);
  return mmap(at, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
}

} // namespace

Memory::~Memory() {
  while (!allocations.empty())
    release(allocations.begin()->first);
}

llvm::Expected<Allocation> Memory::allocate(uint64_t bytes) {
  DeviceAddress address = gap;
  auto after = [](DeviceAddress start, uint64_t length) {
    return llvm::alignTo(start + length, gap) + gap;
  };
  for (const Allocation &other : llvm::make_second_range(allocations)) {
    if (after(address, bytes) <= other.address)
      break;
    address = after(other.address, other.bytes);
  }

  void *host = MAP_FAILED;
  if (bytes < addressLimit && after(address, bytes) < addressLimit)
    host = mapZeros(nullptr, mappedBytes(bytes));
  if (host == MAP_FAILED)
    return llvm::createStringError("the simulator cannot allocate " + llvm::Twine(bytes) +
                                   " bytes");
  return allocations[address] = {address, bytes, static_cast<uint8_t *>(host)};
}

void Memory::release(DeviceAddress address) {
  if (auto node = allocations.extract(address))
    munmap(node.mapped().host, mappedBytes(node.mapped().bytes));
}

const Allocation *Memory::nearest(DeviceAddress address) const {
  if (allocations.empty())
    return nullptr;
  auto above = allocations.upper_bound(address + std::min(gap / 2 - 1, ~address));
  return &(above == allocations.begin() ? above : std::prev(above))->second;
}

llvm::Expected<llvm::MutableArrayRef<uint8_t>> Memory::view(DeviceAddress address,
                                                            uint64_t bytes) const {
  const Allocation *allocation = nearest(address);
  if (!allocation || !allocation->contains(address, bytes))
    return llvm::createStringError("cannot access " + describeStray(address, bytes));
  return llvm::MutableArrayRef(allocation->host + (address - allocation->address), bytes);
}

void Memory::clear(llvm::MutableArrayRef<uint8_t> bytes) {
  llvm::Align page(llvm::sys::Process::getPageSizeEstimate());
  size_t head = std::min<size_t>(llvm::offsetToAlignedAddr(bytes.data(), page), bytes.size());
  size_t whole = llvm::alignDown(bytes.size() - head, page.value());
  if (whole && mapZeros(&bytes[head], whole) == MAP_FAILED)
    whole = 0;
  llvm::fill(bytes.take_front(head), 0);
  llvm::fill(bytes.drop_front(head + whole), 0);
}

std::string Memory::describeStray(DeviceAddress address, uint64_t bytes) const {
  if (const Allocation *allocation = nearest(address)) {
    auto offset = static_cast<int64_t>(address - allocation->address);
    if (offset > -static_cast<int64_t>(gap) &&
        offset < static_cast<int64_t>(allocation->bytes + gap))
      return llvm::formatv("{0} bytes at offset {1} of a {2}-byte buffer", bytes, offset,
                           allocation->bytes);
  }
  return llvm::formatv("{0} bytes at address {1:x}, which is in no buffer", bytes, address);
}
