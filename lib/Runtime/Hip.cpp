#include "ck/Runtime/Hip.h"

#include "HipLibrary.h"

#include "ck/CodeObject/CodeObject.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"

using namespace ck;
using namespace ck::hip;
using namespace llvm;

namespace {

Expected<const Library &> loadLibrary() {
  static const Library *library = []() -> const Library * {
    // A copy that the process already has comes first, since the caller's streams belong to it.
    // The library brings an LLVM of its own, so its symbols stay local, and it is never closed,
    // since it leaves threads behind.
    for (int mode : {RTLD_NOLOAD, 0})
      for (const char *name :
           {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"})
        if (void *handle = dlopen(name, RTLD_LAZY | RTLD_LOCAL | mode))
          return new Library(handle);
    return nullptr;
  }();
  if (!library)
    return createStringError("cannot load libamdhip64.so.5, .6 or .7; install ROCm, or add its lib "
                             "folder to LD_LIBRARY_PATH");
  return *library;
}

struct Gpu {
  const Library &hip;
  int ordinal;

  /// HIP allocates, loads and finds the default stream on the thread's current GPU.
  Error with(function_ref<Error()> action) const {
    int before = 0;
    if (Error error = hip.getDevice(&before))
      return error;
    if (before == ordinal)
      return action();
    if (Error error = hip.setDevice(ordinal))
      return error;
    Error error = action();
    return joinErrors(std::move(error), hip.setDevice(before));
  }

  Error call(const auto &entry, auto... arguments) const {
    return with([&] { return entry(arguments...); });
  }
};

class HipModule final : public Module {
public:
  HipModule(Gpu gpu, StringRef codeObject) : gpu(gpu), image(codeObject) {}
  ~HipModule() override {
    if (!handle)
      return;
    consumeError(gpu.call(gpu.hip.synchronize));
    consumeError(gpu.call(gpu.hip.unloadModule, handle));
  }

  /// Finds every kernel now, so that launching changes nothing here.
  Error load() {
    // HIP is given no size, so it must not see a file that is cut short.
    Expected<CodeObject> parsed = CodeObject::parse(image);
    if (!parsed)
      return parsed.takeError();
    if (Error error = gpu.call(gpu.hip.loadModule, &handle, image.data()))
      return error;
    for (const Kernel &kernel : parsed->kernels())
      if (Error error =
              gpu.call(gpu.hip.getFunction, &functions[kernel.name], handle, kernel.name.c_str()))
        return error;
    return Error::success();
  }

  Error launch(const Dispatch &dispatch) override {
    void *function = functions.lookup(dispatch.kernel);
    if (!function)
      return createStringError("the code object has no kernel '" + dispatch.kernel + "'");
    size_t bytes = dispatch.arguments.size();
    const uintptr_t extra[] = {BufferPointer,
                               reinterpret_cast<uintptr_t>(dispatch.arguments.data()), BufferSize,
                               reinterpret_cast<uintptr_t>(&bytes), End};
    const auto &grid = dispatch.grid, &block = dispatch.block;
    return gpu.call(gpu.hip.launch, function, grid[0], grid[1], grid[2], block[0], block[1],
                    block[2], dispatch.dynamicLdsBytes, dispatch.stream, nullptr, &extra[0]);
  }

private:
  Gpu gpu;
  /// HIP may read the code object for as long as the module is loaded.
  std::string image;
  void *handle = nullptr;
  StringMap<void *> functions;
};

class LoadedHipDevice final : public HipDevice {
public:
  LoadedHipDevice(Gpu gpu, StringRef chip) : gpu(gpu), chip(chip) {}

  StringRef name() const override { return "hip"; }
  StringRef chipName() const override { return chip; }
  int ordinal() const override { return gpu.ordinal; }

  Expected<std::unique_ptr<Module>> load(StringRef codeObject) override {
    auto module = std::make_unique<HipModule>(gpu, codeObject);
    if (Error error = module->load())
      return error;
    return module;
  }

  Expected<DeviceAddress> allocate(uint64_t bytes) override {
    DeviceAddress address = 0;
    if (Error error = gpu.call(hip.allocate, &address, bytes))
      return createStringError(
          formatv("cannot allocate {0} bytes: {1}", bytes, toString(std::move(error))));
    return address;
  }

  void release(DeviceAddress address) override { consumeError(gpu.call(hip.release, address)); }

  Error write(DeviceAddress to, ArrayRef<uint8_t> from) override {
    return finish(from.empty() ? Error::success()
                               : gpu.call(hip.copyToDevice, to, from.data(), from.size()));
  }

  Error read(DeviceAddress from, MutableArrayRef<uint8_t> to) override {
    return finish(to.empty() ? Error::success()
                             : gpu.call(hip.copyToHost, to.data(), from, to.size()));
  }

  Error zero(DeviceAddress address, uint64_t bytes) override {
    return finish(gpu.call(hip.fill, address, 0, bytes));
  }

  Error synchronize() override { return gpu.call(hip.synchronize); }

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
      if (Error error = gpu.with(step))
        return error;
    return 1e3 * milliseconds;
  }

private:
  /// `hipMemset` may return early, and a non-blocking stream would not wait for it.
  Error finish(Error error) {
    return error ? std::move(error) : gpu.call(hip.waitForStream, nullptr);
  }

  Gpu gpu;
  const Library &hip = gpu.hip;
  std::string chip;
};

/// `pick` is given the chip of each GPU and the number of the current one.
Expected<std::unique_ptr<HipDevice>>
openPicked(function_ref<Expected<int>(ArrayRef<std::string>, int)> pick) {
  Expected<const Library &> hip = loadLibrary();
  if (!hip)
    return hip.takeError();
  int count = 0, ordinal = 0;
  if (Error error = hip->getDeviceCount(&count))
    return createStringError("HIP finds no GPU (" + toString(std::move(error)) + ")");
  if (count == 0)
    return createStringError("HIP finds no GPU");
  SmallVector<std::string> found;
  for (int index = 0; index < count; ++index) {
    DeviceProperties properties{};
    if (Error error = hip->getDeviceProperties(&properties, index))
      return error;
    // Such as "gfx942:sramecc+:xnack-".
    found.emplace_back(StringRef(properties.gcnArchName.data()).split(':').first);
  }
  if (Error error = hip->getDevice(&ordinal))
    return error;
  if (Error error = pick(found, ordinal).moveInto(ordinal))
    return error;
  return std::make_unique<LoadedHipDevice>(Gpu{*hip, ordinal}, found[ordinal]);
}

} // namespace

Expected<std::unique_ptr<HipDevice>> ck::openHipDevice(StringRef chips) {
  return openPicked([&](ArrayRef<std::string> found, int current) -> Expected<int> {
    auto isWanted = [&](StringRef chip) { return is_contained(split(chips, ','), chip); };
    if (isWanted(found[current]))
      return current;
    if (const auto *first = find_if(found, isWanted); first != found.end())
      return first - found.begin();
    return createStringError("the code is for " + chips + ", but HIP finds only " +
                             join(found, ", "));
  });
}

Expected<std::unique_ptr<HipDevice>> ck::openHipDevice(int ordinal) {
  return openPicked([&](ArrayRef<std::string> found, int current) -> Expected<int> {
    if (ordinal < -1 || std::cmp_greater_equal(ordinal, found.size()))
      return createStringError(
          formatv("there is no GPU number {0}; HIP finds {1}", ordinal, found.size()));
    return ordinal == -1 ? current : ordinal;
  });
}
