#include "ck/Simulator/Simulator.h"

#include "gmock/gmock.h"

using namespace ck;
using testing::ElementsAre;
using testing::HasSubstr;

namespace {

class SimulatedMemory : public testing::Test {
protected:
  DeviceAddress allocate(uint64_t bytes) { return llvm::cantFail(device->allocate(bytes)); }
  std::vector<uint8_t> read(DeviceAddress address, size_t count) {
    std::vector<uint8_t> bytes(count);
    llvm::cantFail(device->read(address, bytes));
    return bytes;
  }

  std::unique_ptr<Device> device = llvm::cantFail(createSimulator(allChips().front()));
};

TEST_F(SimulatedMemory, StartsAsNaN) { EXPECT_THAT(read(allocate(2), 2), ElementsAre(0xff, 0xff)); }

TEST_F(SimulatedMemory, ZeroesOnlyTheRange) {
  for (size_t bytes : {4, 300000}) {
    DeviceAddress address = allocate(bytes);
    llvm::cantFail(device->zero(address + 1, bytes - 2));
    std::vector<uint8_t> expected(bytes);
    expected.front() = expected.back() = 0xff;
    EXPECT_EQ(read(address, bytes), expected);
  }
}

TEST_F(SimulatedMemory, HoldsMoreThanTheHostHas) {
  constexpr uint64_t bytes = uint64_t{1} << 38;
  DeviceAddress end = allocate(bytes) + bytes;
  llvm::cantFail(device->write(end - 2, {7, 8}));
  EXPECT_THAT(read(end - 3, 3), ElementsAre(0, 7, 8));
}

TEST_F(SimulatedMemory, RefusesACopyPastTheEnd) {
  EXPECT_THAT(llvm::toString(device->write(allocate(4) + 3, {1, 2})),
              HasSubstr("2 bytes at offset 3 of a 4-byte buffer"));
}

TEST_F(SimulatedMemory, RefusesAReleasedBuffer) {
  DeviceAddress address = allocate(4);
  device->release(address);
  EXPECT_THAT(llvm::toString(device->zero(address, 4)), HasSubstr("in no buffer"));
}

TEST_F(SimulatedMemory, RefusesAnAbsurdSize) {
  EXPECT_THAT(llvm::toString(device->allocate(UINT64_MAX).takeError()),
              HasSubstr("cannot allocate"));
}

} // namespace
