// Layouts and partitions as SVG. Each is given as MLIR spells it.

#ifndef CK_PICTURES_PICTURES_H
#define CK_PICTURES_PICTURES_H

#include "ck/Compiler/Compiler.h"

#include "llvm/Support/Error.h"

namespace ck {

/// Which wave, lane and register holds each element of a `#ck.distribution<...>`.
llvm::Expected<std::string> drawDistribution(llvm::StringRef attribute);

/// The same for the operands and the result of one of a chip's matrix instructions.
llvm::Expected<std::string> drawInstruction(llvm::StringRef name, llvm::StringRef chip);

/// Which elements of `tile`, such as "32x64xf16", a `#ck.shared_layout<...>` puts in each bank.
llvm::Expected<std::string> drawSharedLayout(llvm::StringRef attribute, llvm::StringRef tile,
                                             llvm::StringRef chip);

/// Which workgroup takes which steps of each tile, as the compiler partitions a kernel of `source`.
/// An empty `kernel` names the first with a product.
llvm::Expected<std::string> drawPartition(llvm::StringRef source, llvm::StringRef sourceName,
                                          const CompileOptions &options, llvm::StringRef kernel);

} // namespace ck

#endif // CK_PICTURES_PICTURES_H
