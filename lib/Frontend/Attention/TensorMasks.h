// Lets attention skip the blocks that a mask in memory hides.

#ifndef CK_FRONTEND_ATTENTION_TENSORMASKS_H
#define CK_FRONTEND_ATTENTION_TENSORMASKS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ck {

/// For each `ck.attention` and `ck.attention_gradients` that is large enough to gain.
void boundTensorMasks(mlir::func::FuncOp function);

} // namespace ck

#endif // CK_FRONTEND_ATTENTION_TENSORMASKS_H
