#include "ck/Runtime/Hip.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"

#include <dlfcn.h>

using namespace ck;
using namespace llvm;

namespace {

/// `hipDeviceProp_t` as HIP 5 declares it. Later headers rename the call, and later libraries keep
/// this layout under the old name.
struct DeviceProperties {
  alignas(8) std::array<char, 396> before;
  std::array<char, 256> gcnArchName;
  std::array<char, 1024> after;
};

/// The entry points of hip_runtime_api.h that we use, which are the same in HIP 5, 6 and 7.
/// Handles are pointers, and device addresses are passed as integers of the same size.
class Library {
  template <typename... Parameters>
  struct Entry {
    const Library &library;
    const char *name;
    void *address = dlsym(library.handle, name);

    Error operator()(Parameters... arguments) const {
      if (!address)
        return createStringError(formatv("the HIP library has no {0}", name));
      int status = reinterpret_cast<int (*)(Parameters...)>(address)(arguments...);
      if (status == 0)
        return Error::success();
      auto *describe =
          reinterpret_cast<const char *(*)(int)>(dlsym(library.handle, "hipGetErrorName"));
      return createStringError(
          formatv("{0} failed with {1}", name, describe ? describe(status) : itostr(status)));
    }
  };

  void *handle;

public:
  explicit Library(void *handle) : handle(handle) {}
  Library(const Library &) = delete;

  Entry<int *> getDeviceCount{*this, "hipGetDeviceCount"};
  Entry<DeviceProperties *, int> getDeviceProperties{*this, "hipGetDeviceProperties"};
  Entry<int> setDevice{*this, "hipSetDevice"};
  Entry<> synchronize{*this, "hipDeviceSynchronize"};
  Entry<DeviceAddress *, size_t> allocate{*this, "hipMalloc"};
  Entry<DeviceAddress> release{*this, "hipFree"};
  Entry<DeviceAddress, const void *, size_t> copyToDevice{*this, "hipMemcpyHtoD"};
  Entry<void *, DeviceAddress, size_t> copyToHost{*this, "hipMemcpyDtoH"};
  Entry<DeviceAddress, int, size_t> fill{*this, "hipMemset"};
  Entry<void **, const void *> loadModule{*this, "hipModuleLoadData"};
  Entry<void *> unloadModule{*this, "hipModuleUnload"};
  Entry<void **, void *, const char *> getFunction{*this, "hipModuleGetFunction"};
  /// The function, the grid, the block, LDS bytes, the stream, and two ways to pass arguments.
  Entry<void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *,
        void **, const uintptr_t *>
      launch{*this, "hipModuleLaunchKernel"};
  Entry<void **> createEvent{*this, "hipEventCreate"};
  Entry<void *> destroyEvent{*this, "hipEventDestroy"};
  Entry<void *, void *> recordEvent{*this, "hipEventRecord"};
  Entry<void *> waitForEvent{*this, "hipEventSynchronize"};
  Entry<float *, void *, void *> millisecondsBetween{*this, "hipEventElapsedTime"};
};

class HipModule final : public Module {
public:
  HipModule(const Library &hip, StringRef codeObject) : hip(hip), image(codeObject) {}
  ~HipModule() override {
    if (!handle)
      return;
    consumeError(hip.synchronize());
    consumeError(hip.unloadModule(handle));
  }

  Error load() { return hip.loadModule(&handle, image.data()); }

  Error launch(const Dispatch &dispatch) override {
    void *&function = functions[dispatch.kernel];
    if (!function)
      if (Error error = hip.getFunction(&function, handle, dispatch.kernel.str().c_str()))
        return error;
    // HIP_LAUNCH_PARAM_BUFFER_POINTER, HIP_LAUNCH_PARAM_BUFFER_SIZE and HIP_LAUNCH_PARAM_END.
    enum : uintptr_t { BufferPointer = 1, BufferSize = 2, End = 3 };
    size_t bytes = dispatch.arguments.size();
    const uintptr_t extra[] = {BufferPointer,
                               reinterpret_cast<uintptr_t>(dispatch.arguments.data()), BufferSize,
                               reinterpret_cast<uintptr_t>(&bytes), End};
    const auto &grid = dispatch.grid, &block = dispatch.block;
    return hip.launch(function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                      dispatch.dynamicLdsBytes, nullptr, nullptr, extra);
  }

private:
  const Library &hip;
  /// HIP may read the code object for as long as the module is loaded.
  std::string image;
  void *handle = nullptr;
  StringMap<void *> functions;
};

/// Everything goes to the null stream, where copies wait for earlier launches.
class LoadedHipDevice final : public HipDevice {
public:
  LoadedHipDevice(void *library, StringRef chip) : hip(library), chip(chip) {}

  Error select() {
    int count = 0;
    if (Error error = hip.getDeviceCount(&count))
      return createStringError("HIP finds no GPU (" + toString(std::move(error)) + ")");
    SmallVector<std::string> found;
    for (int index = 0; index < count; ++index) {
      DeviceProperties properties{};
      if (Error error = hip.getDeviceProperties(&properties, index))
        return error;
      // Such as "gfx942:sramecc+:xnack-".
      found.emplace_back(StringRef(properties.gcnArchName.data()).split(':').first);
      if (found.back() == chip)
        return hip.setDevice(index);
    }
    return createStringError("the code is for " + chip + ", but HIP finds " +
                             (found.empty() ? "no GPU" : "only " + join(found, ", ")));
  }

  StringRef name() const override { return "hip"; }
  StringRef chipName() const override { return chip; }

  Expected<std::unique_ptr<Module>> load(StringRef codeObject) override {
    auto module = std::make_unique<HipModule>(hip, codeObject);
    if (Error error = module->load())
      return error;
    return module;
  }

  Expected<DeviceAddress> allocate(uint64_t bytes) override {
    DeviceAddress address = 0;
    if (Error error = hip.allocate(&address, bytes))
      return createStringError(
          formatv("cannot allocate {0} bytes: {1}", bytes, toString(std::move(error))));
    return address;
  }

  void release(DeviceAddress address) override { consumeError(hip.release(address)); }

  Error write(DeviceAddress to, ArrayRef<uint8_t> from) override {
    return from.empty() ? hip.synchronize() : hip.copyToDevice(to, from.data(), from.size());
  }

  Error read(DeviceAddress from, MutableArrayRef<uint8_t> to) override {
    return to.empty() ? hip.synchronize() : hip.copyToHost(to.data(), from, to.size());
  }

  Error zero(DeviceAddress address, uint64_t bytes) override { return hip.fill(address, 0, bytes); }

  Expected<double> time(function_ref<Error()> enqueue) override {
    void *start = nullptr, *stop = nullptr;
    scope_exit destroy([&] {
      for (void *event : {start, stop})
        if (event)
          consumeError(hip.destroyEvent(event));
    });
    float milliseconds = 0;
    const std::function<Error()> steps[] = {
        [&] { return hip.createEvent(&start); },
        [&] { return hip.createEvent(&stop); },
        [&] { return hip.recordEvent(start, nullptr); },
        enqueue,
        [&] { return hip.recordEvent(stop, nullptr); },
        [&] { return hip.waitForEvent(stop); },
        [&] { return hip.millisecondsBetween(&milliseconds, start, stop); }};
    for (const auto &step : steps)
      if (Error error = step())
        return error;
    return 1e3 * milliseconds;
  }

private:
  Library hip;
  std::string chip;
};

} // namespace

Expected<std::unique_ptr<HipDevice>> ck::openHipDevice(StringRef chip) {
  // Only the development package has the name without a version. The library brings an LLVM of its
  // own, so its symbols stay local, and it is never closed, since it leaves threads behind.
  for (const char *name : {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"})
    if (void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL)) {
      auto device = std::make_unique<LoadedHipDevice>(library, chip);
      if (Error error = device->select())
        return error;
      return device;
    }
  return createStringError("cannot load libamdhip64.so.5, .6 or .7; install ROCm, or add its lib "
                           "folder to LD_LIBRARY_PATH");
}
