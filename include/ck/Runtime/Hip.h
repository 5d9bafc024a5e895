// A real GPU, through HIP. The library is loaded at run time, so nothing else needs ROCm.

#ifndef CK_RUNTIME_HIP_H
#define CK_RUNTIME_HIP_H

#include "ck/Runtime/Device.h"

#include "llvm/ADT/STLFunctionalExtras.h"

namespace ck {

class HipDevice : public Device {
public:
  /// HIP's number for the GPU.
  virtual int ordinal() const = 0;
  /// The microseconds that the GPU spends on the launches that `enqueue` makes.
  virtual llvm::Expected<double> time(llvm::function_ref<llvm::Error()> enqueue) = 0;
};

/// Opens a GPU that is one of `chips`, such as "gfx942,gfx1201": the calling thread's current one
/// if it is, else the first. The error says what is missing: the library, a GPU, or a GPU of that
/// kind. Neither this nor the device changes any thread's current GPU.
llvm::Expected<std::unique_ptr<HipDevice>> openHipDevice(llvm::StringRef chips);
/// By HIP's numbering, or the current one for -1.
llvm::Expected<std::unique_ptr<HipDevice>> openHipDevice(int ordinal);

} // namespace ck

#endif // CK_RUNTIME_HIP_H
