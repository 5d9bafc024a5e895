// HIP's entry points on top of the simulator.
//
// FAKE_HIP_CHIPS lists its GPUs, such as "gfx1100,gfx942". Each launch takes 10 microseconds by its
// events, and is logged to standard error with its first argument and its stream. With
// FAKE_HIP_IDLE set, launches do nothing at all, which leaves only the host's share of a call.

#include "ck/Simulator/Simulator.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FormatVariadic.h"

#include <hip/hip_runtime_api.h>

#include <deque>
#include <map>

struct ihipModuleSymbol_t { // NOLINT(readability-identifier-naming): HIP's names.
  ck::Module &module;
  std::string name;
};

struct ihipModule_t { // NOLINT(readability-identifier-naming)
  std::unique_ptr<ck::Module> loaded;
  std::deque<ihipModuleSymbol_t> functions;
};

struct ihipEvent_t { // NOLINT(readability-identifier-naming)
  unsigned launches = 0;
};

/// How often the host has waited for the device.
unsigned fakeHipWaits = 0;

namespace {

unsigned launches = 0;
thread_local int current = 0;

llvm::SmallVector<llvm::StringRef> chips() {
  llvm::SmallVector<llvm::StringRef> names;
  if (const char *list = std::getenv("FAKE_HIP_CHIPS"))
    llvm::SplitString(list, names, ",");
  return names;
}

ck::Device &device() {
  static auto &devices = *new std::map<int, std::unique_ptr<ck::Device>>;
  if (!devices[current])
    devices[current] = cantFail(ck::createSimulator(cantFail(ck::findChip(chips()[current]))));
  return *devices[current];
}

hipError_t statusOf(llvm::Error error) {
  if (!error)
    return hipSuccess;
  llvm::errs() << "fake HIP: " << toString(std::move(error)) << "\n";
  return hipErrorInvalidValue;
}

ck::DeviceAddress addressOf(const void *pointer) { return reinterpret_cast<uintptr_t>(pointer); }

} // namespace

const char *hipGetErrorName(hipError_t error) {
  return error == hipErrorNoDevice ? "hipErrorNoDevice" : "hipErrorInvalidValue";
}

hipError_t hipGetDeviceCount(int *count) {
  *count = chips().size();
  return *count > 0 ? hipSuccess : hipErrorNoDevice;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *prop, int deviceId) {
  std::memset(prop, 0xff, sizeof *prop);
  std::string name = chips()[deviceId].str() + ":sramecc+:xnack-";
  std::memcpy(prop->gcnArchName, name.c_str(), name.size() + 1);
  return hipSuccess;
}

hipError_t hipSetDevice(int deviceId) {
  current = deviceId;
  return hipSuccess;
}

hipError_t hipGetDevice(int *deviceId) {
  *deviceId = current;
  return hipSuccess;
}

hipError_t hipStreamSynchronize(hipStream_t stream) { return hipDeviceSynchronize(); }

hipError_t hipDeviceSynchronize() {
  ++fakeHipWaits;
  return hipSuccess;
}

hipError_t hipMalloc(void **ptr, size_t size) {
  ck::DeviceAddress address = 0;
  hipError_t status = statusOf(device().allocate(size).moveInto(address));
  *ptr = llvm::bit_cast<void *>(address);
  return status;
}

hipError_t hipFree(void *ptr) {
  device().release(addressOf(ptr));
  return hipSuccess;
}

hipError_t hipMemcpyHtoD(hipDeviceptr_t dst, void *src, size_t sizeBytes) {
  return statusOf(device().write(addressOf(dst), {static_cast<uint8_t *>(src), sizeBytes}));
}

hipError_t hipMemcpyDtoH(void *dst, hipDeviceptr_t src, size_t sizeBytes) {
  return statusOf(device().read(addressOf(src), {static_cast<uint8_t *>(dst), sizeBytes}));
}

hipError_t hipMemset(void *dst, int value, size_t sizeBytes) {
  return statusOf(device().write(addressOf(dst), std::vector<uint8_t>(sizeBytes, value)));
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
  // As in HIP, the file is taken to end with its section headers.
  const auto &header = *static_cast<const llvm::ELF::Elf64_Ehdr *>(image);
  llvm::StringRef bytes(static_cast<const char *>(image),
                        header.e_shoff + size_t{header.e_shnum} * header.e_shentsize);
  *module = new ihipModule_t;
  return statusOf(device().load(bytes).moveInto((*module)->loaded));
}

hipError_t hipModuleUnload(hipModule_t module) {
  delete module;
  return hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *kname) {
  *function = &module->functions.emplace_back(ihipModuleSymbol_t{*module->loaded, kname});
  return hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t f, unsigned gridDimX, unsigned gridDimY,
                                 unsigned gridDimZ, unsigned blockDimX, unsigned blockDimY,
                                 unsigned blockDimZ, unsigned sharedMemBytes, hipStream_t stream,
                                 void **kernelParams, void **extra) {
  if (kernelParams || extra[0] != HIP_LAUNCH_PARAM_BUFFER_POINTER ||
      extra[2] != HIP_LAUNCH_PARAM_BUFFER_SIZE || extra[4] != HIP_LAUNCH_PARAM_END)
    return hipErrorInvalidValue;
  if (static const bool isIdle = std::getenv("FAKE_HIP_IDLE"); isIdle)
    return hipSuccess;
  llvm::ArrayRef arguments(static_cast<uint8_t *>(extra[1]), *static_cast<size_t *>(extra[3]));
  llvm::errs() << llvm::formatv("fake HIP: launch {0} of {1} in stream {2} on {3:x}\n", ++launches,
                                f->name, addressOf(stream),
                                llvm::support::endian::read64le(arguments.data()));
  return statusOf(f->module.launch({f->name,
                                    {gridDimX, gridDimY, gridDimZ},
                                    {blockDimX, blockDimY, blockDimZ},
                                    sharedMemBytes,
                                    arguments}));
}

hipError_t hipEventCreate(hipEvent_t *event) {
  *event = new ihipEvent_t;
  return hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t event) {
  delete event;
  return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  event->launches = launches;
  return hipSuccess;
}

hipError_t hipEventSynchronize(hipEvent_t event) { return hipSuccess; }

hipError_t hipEventElapsedTime(float *ms, hipEvent_t start, hipEvent_t stop) {
  *ms = 0.01F * (stop->launches - start->launches);
  return hipSuccess;
}
