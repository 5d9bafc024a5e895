#include "Tensor.h"

#include "Errors.h"
#include "Progress.h"

using namespace ck;
using namespace ck::python;

static constexpr uint64_t mostSpareBytes = uint64_t{1} << 30;

/// By name and chip.
static auto &devices = *new std::map<std::pair<std::string, std::string>, SharedDevice>;

std::vector<SharedDevice *> SharedDevice::all() {
  std::vector<SharedDevice *> opened;
  for (auto &[key, shared] : devices)
    if (shared.device)
      opened.push_back(&shared);
  return opened;
}

SharedDevice &SharedDevice::of(OpenedDevice opened) {
  std::string name = opened.gpu ? "hip:" + std::to_string(opened.gpu->ordinal()) : "sim";
  SharedDevice &shared = devices[{name, opened.device->chipName().str()}];
  if (!shared.device) {
    shared.name = name;
    shared.hip = opened.gpu;
    if (opened.gpu)
      shared.gpu = opened.gpu->ordinal();
    shared.device = opened.gpu ? std::move(opened.device)
                               : check(createSimulator(*opened.chip, {.watcher = Progress::watch}));
  }
  return shared;
}

DeviceAddress SharedDevice::allocate(uint64_t bytes) {
  if (auto found = spare.extract(bytes)) {
    spareBytes -= bytes;
    return found.mapped();
  }
  llvm::Expected<DeviceAddress> address = device->allocate(std::max<uint64_t>(bytes, 1));
  if (address || spare.empty())
    return check(std::move(address));
  consumeError(address.takeError());
  for (auto [size, unused] : std::exchange(spare, {}))
    device->release(unused);
  spareBytes = 0;
  return allocate(bytes);
}

void SharedDevice::giveBack(DeviceAddress address, uint64_t bytes) {
  // The simulator's new memory is poisoned, which old memory would not be.
  if (!gpu || bytes > mostSpareBytes)
    return device->release(address);
  while (spareBytes + bytes > mostSpareBytes) {
    auto largest = spare.extract(std::prev(spare.end()));
    spareBytes -= largest.key();
    device->release(largest.mapped());
  }
  spare.emplace(bytes, address);
  spareBytes += bytes;
}

Tensor::~Tensor() {
  if (isShared)
    owner.device->release(address);
  else
    owner.giveBack(address, layout.bytes());
}

void Tensor::share() {
  isShared = true;
  if (std::exchange(isPending, false) && owner.hip) {
    check(owner.hip->waitForStream(nullptr));
    check(owner.checks.takeFailures());
  }
}
