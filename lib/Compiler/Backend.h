// LLVM's AMDGPU back end, cut down to the passes that change the result.

#ifndef CK_COMPILER_BACKEND_H
#define CK_COMPILER_BACKEND_H

#include "ck/Target/Chip.h"

#include "llvm/IR/Module.h"
#include "llvm/Support/CodeGen.h"
#include "llvm/Target/TargetMachine.h"

namespace ck {

/// Changes no global option of LLVM, so that it can share libLLVM with a host and run on any
/// thread.
class Backend {
public:
  static llvm::Expected<Backend> create(const Chip &chip);

  /// Sets the module's target, and the attributes that steer the register allocator.
  void prepare(llvm::Module &module) const;
  /// Assembly, or a relocatable object. Consumes the module.
  llvm::Expected<std::string> emit(llvm::Module &module, llvm::CodeGenFileType type) const;

private:
  Backend(const Chip &chip, std::unique_ptr<llvm::TargetMachine> machine)
      : chip(chip), machine(std::move(machine)) {}

  Chip chip;
  std::unique_ptr<llvm::TargetMachine> machine;
};

} // namespace ck

#endif // CK_COMPILER_BACKEND_H
