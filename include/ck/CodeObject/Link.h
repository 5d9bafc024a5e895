// Turns the back end's relocatable object into a loadable code object.

#ifndef CK_CODEOBJECT_LINK_H
#define CK_CODEOBJECT_LINK_H

#include "ck/CodeObject/LaunchPlan.h"

namespace ck {

/// Writes the shared object that the ROCm loader expects, with `plan` in an ELF note. Safe to call
/// from several threads, and touches no global state of LLVM, neither of which holds for lld.
llvm::Expected<std::string> linkCodeObject(llvm::StringRef relocatable, const LaunchPlan &plan);

} // namespace ck

#endif // CK_CODEOBJECT_LINK_H
