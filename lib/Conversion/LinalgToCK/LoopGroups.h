// Sorts a kernel's loops into the four dimensions of `ck.fusion`.

#ifndef CK_CONVERSION_LINALGTOCK_LOOPGROUPS_H
#define CK_CONVERSION_LINALGTOCK_LOOPGROUPS_H

#include "Access.h"

namespace ck {

/// The loops that merge into each dimension, outermost first. The views that decide their order
/// are over all the loops, and n is always the dimension along which the output is contiguous.
struct LoopGroups {
  using Group = llvm::SmallVector<unsigned>;

  Group batch, m, n, k;
  /// Whether m belongs to the product's second factor.
  bool swapped = false;

  static LoopGroups ofProduct(mlir::linalg::LinalgOp op, mlir::ValueRange lhs, mlir::ValueRange rhs,
                              const llvm::SmallBitVector &lhsLoops,
                              const llvm::SmallBitVector &rhsLoops, mlir::Value output);
  static LoopGroups ofReduction(mlir::linalg::LinalgOp op, mlir::ValueRange inputs);
  /// All the parallel loops go in n, unless there are too many iterations for it. `image` may be
  /// null.
  static LoopGroups ofStencil(mlir::linalg::LinalgOp op, const Shape &loops, mlir::Value image,
                              mlir::Value output);
  static LoopGroups ofElementwise(const Shape &loops, mlir::ValueRange views);
};

} // namespace ck

#endif // CK_CONVERSION_LINALGTOCK_LOOPGROUPS_H
