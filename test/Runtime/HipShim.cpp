// A few of HIP's entry points in front of the real library, for what ck-sim cannot show. Looking
// up any other symbol here finds the real one. The environment variable HIP_SHIM picks the effect:
//
//   idle     Launches and fills do nothing, which leaves only the host's share of a call.
//   corrupt  Each copy to the host comes back with one byte changed, as from a faulty GPU.
//   broken   HIP does not start.

#include <cstdlib>
#include <dlfcn.h>
#include <string_view>

namespace {

bool is(std::string_view effect) {
  static const char *chosen = std::getenv("HIP_SHIM");
  return chosen && chosen == effect;
}

template <typename... Arguments>
int callReal(const char *name, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(RTLD_NEXT, name))(arguments...);
}

} // namespace

extern "C" {

/// How often the host has waited for a GPU.
unsigned hipShimWaits = 0;

int hipDeviceSynchronize() {
  ++hipShimWaits;
  return callReal(__func__);
}

int hipStreamSynchronize(void *stream) {
  ++hipShimWaits;
  return callReal(__func__, stream);
}

int hipGetDeviceCount(int *count) {
  constexpr int errorNotInitialized = 3;
  return is("broken") ? errorNotInitialized : callReal(__func__, count);
}

int hipMemcpyDtoH(unsigned char *to, void *from, size_t bytes) {
  int status = callReal(__func__, to, from, bytes);
  if (is("corrupt"))
    to[bytes - 1] ^= 0x40;
  return status;
}

int hipMemsetAsync(void *to, int value, size_t bytes, void *stream) {
  return is("idle") ? 0 : callReal(__func__, to, value, bytes, stream);
}

int hipModuleLaunchKernel(void *function, unsigned gridX, unsigned gridY, unsigned gridZ,
                          unsigned blockX, unsigned blockY, unsigned blockZ, unsigned ldsBytes,
                          void *stream, void **parameters, void **extra) {
  if (is("idle"))
    return 0;
  return callReal(__func__, function, gridX, gridY, gridZ, blockX, blockY, blockZ, ldsBytes, stream,
                  parameters, extra);
}
}
