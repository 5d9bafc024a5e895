// The order of the ops that lie between two branches in the loop of a chain.

#ifndef CK_CONVERSION_CKTOLANES_STRETCH_H
#define CK_CONVERSION_CKTOLANES_STRETCH_H

#include "ck/Schedule/KernelSetup.h"

namespace ck {

/// Whether `op` is neither a matrix instruction nor has any effect.
bool isArithmeticOnly(mlir::Operation *op);

/// `end` is the op that follows `ops`.
void orderStretch(llvm::ArrayRef<mlir::Operation *> ops, mlir::Operation *end,
                  const KernelSetup &setup);

} // namespace ck

#endif // CK_CONVERSION_CKTOLANES_STRETCH_H
