// What MLIR's verifier lets pass, and no pass of ours should have to meet.

#ifndef CK_COMPILER_CHECKINPUT_H
#define CK_COMPILER_CHECKINPUT_H

#include "mlir/IR/BuiltinOps.h"

namespace ck {

/// Refuses ranks past the limit, and constants whose resource is absent or of the wrong size.
mlir::LogicalResult checkInput(mlir::ModuleOp module);

} // namespace ck

#endif // CK_COMPILER_CHECKINPUT_H
