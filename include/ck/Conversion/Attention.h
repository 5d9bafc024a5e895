// Between `ck.attention` and the other ways to write it.

#ifndef CK_CONVERSION_ATTENTION_H
#define CK_CONVERSION_ATTENTION_H

#include "ck/Target/Chip.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/IR/Operation.h"

namespace ck {

/// Lets the attention ops of IREE and torch-mlir be parsed, in the generic syntax, by a context
/// that lacks their dialects.
void registerForeignAttention(mlir::DialectRegistry &registry);
/// Replaces those ops under `root` by `ck.attention`. Reports an error if one is malformed.
mlir::LogicalResult importAttention(mlir::Operation *root);

/// Replaces by `ck.attention` the linalg in `function` that computes it, where `chip` can run that
/// as one kernel. With `explain`, each near miss gets a remark.
void findAttention(mlir::Operation *function, const Chip &chip, bool explain);

/// Replaces a `ck.attention` or a `ck.attention_backward` by the linalg that defines it.
mlir::LogicalResult decomposeAttention(mlir::Operation *op);

} // namespace ck

#endif // CK_CONVERSION_ATTENTION_H
