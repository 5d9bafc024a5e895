// The MessagePack note in which a code object lists its kernels.

#ifndef CK_LIB_CODEOBJECT_METADATA_H
#define CK_LIB_CODEOBJECT_METADATA_H

#include "ck/CodeObject/CodeObject.h"

namespace ck {

struct KernelMetadata {
  /// Without the fields that come from the image: the descriptor and the addresses.
  Kernel kernel;
  std::string descriptorSymbol;
};

llvm::Expected<std::vector<KernelMetadata>> parseMetadata(llvm::StringRef note);

/// One note with the kernels of all these, which LLVM must have written.
std::string mergeMetadata(llvm::ArrayRef<llvm::StringRef> notes);

} // namespace ck

#endif // CK_LIB_CODEOBJECT_METADATA_H
