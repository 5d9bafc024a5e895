// How the tools write their one output.

#ifndef CK_TOOLS_COMMON_OUTPUT_H
#define CK_TOOLS_COMMON_OUTPUT_H

#include "llvm/Support/Error.h"

namespace ck {

/// The file appears whole or not at all. `-` is standard output.
inline llvm::Error writeOutput(llvm::StringRef path, llvm::StringRef contents) {
  return llvm::writeToOutput(path, [&](llvm::raw_ostream &stream) {
    stream << contents;
    return llvm::Error::success();
  });
}

} // namespace ck

#endif // CK_TOOLS_COMMON_OUTPUT_H
