// HIP's library, without HIP's headers. test/Runtime/hip-signatures.cpp holds it against them.

#ifndef CK_LIB_RUNTIME_HIPLIBRARY_H
#define CK_LIB_RUNTIME_HIPLIBRARY_H

#include "ck/Runtime/Device.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <dlfcn.h>

namespace ck::hip {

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

    llvm::Error operator()(Parameters... arguments) const {
      if (!address)
        return llvm::createStringError(llvm::formatv("the HIP library has no {0}", name));
      int status = reinterpret_cast<int (*)(Parameters...)>(address)(arguments...);
      if (status == 0)
        return llvm::Error::success();
      auto *describe =
          reinterpret_cast<const char *(*)(int)>(dlsym(library.handle, "hipGetErrorName"));
      return llvm::createStringError(llvm::formatv(
          "{0} failed with {1}", name, describe ? describe(status) : llvm::itostr(status)));
    }
  };

  void *handle;

public:
  explicit Library(void *handle) : handle(handle) {}
  Library(const Library &) = delete;

  Entry<int *> getDeviceCount{*this, "hipGetDeviceCount"};
  Entry<DeviceProperties *, int> getDeviceProperties{*this, "hipGetDeviceProperties"};
  Entry<int *> getDevice{*this, "hipGetDevice"};
  Entry<int> setDevice{*this, "hipSetDevice"};
  Entry<> synchronize{*this, "hipDeviceSynchronize"};
  Entry<void *> waitForStream{*this, "hipStreamSynchronize"};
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

/// Marks the parts of the last argument of `launch`.
enum LaunchParameter : uintptr_t { BufferPointer = 1, BufferSize = 2, End = 3 };

} // namespace ck::hip

#endif // CK_LIB_RUNTIME_HIPLIBRARY_H
