// A real GPU, through HIP. The library is loaded at run time, so nothing else needs ROCm.

#ifndef CK_RUNTIME_HIP_H
#define CK_RUNTIME_HIP_H

#include "ck/Runtime/Device.h"

#include "llvm/ADT/STLFunctionalExtras.h"

namespace ck {

class HipDevice : public Device {
public:
  /// The microseconds that the GPU spends on the launches that `enqueue` makes.
  virtual llvm::Expected<double> time(llvm::function_ref<llvm::Error()> enqueue) = 0;
};

/// Opens the first GPU that is a `chip`. The error says what is missing: the library, a GPU, or a
/// GPU of that kind.
llvm::Expected<std::unique_ptr<HipDevice>> openHipDevice(llvm::StringRef chip);

} // namespace ck

#endif // CK_RUNTIME_HIP_H
