// Turns the back end's relocatable objects into a loadable code object.

#ifndef CK_CODEOBJECT_LINK_H
#define CK_CODEOBJECT_LINK_H

#include "ck/CodeObject/LaunchPlan.h"

namespace ck {

/// Writes the shared object that the ROCm loader expects, with `plan` in an ELF note. Safe to call
/// from several threads, and touches no global state of LLVM, neither of which holds for lld.
/// There must be at least one object, and none may use a symbol of another.
llvm::Expected<std::string> linkCodeObject(llvm::ArrayRef<llvm::StringRef> relocatables,
                                           const LaunchPlan &plan);

} // namespace ck

#endif // CK_CODEOBJECT_LINK_H
