// Loops whose steps may run in any order and in any workgroup.

#ifndef CK_TRANSFORMS_SUMS_H
#define CK_TRANSFORMS_SUMS_H

#include "ck/Dialect/Passes.h"
#include "ck/Dialect/Scalar.h"

namespace ck {

/// Whether all that `loop` leaves behind is what `ck.mma` has added to its arguments.
bool onlySums(mlir::scf::ForOp loop);

mlir::Value zeroTile(mlir::ImplicitLocOpBuilder &builder, mlir::Type type);
mlir::Value addSums(mlir::ImplicitLocOpBuilder &builder, mlir::Value a, mlir::Value b);

/// `total` items cut into `parts` runs whose lengths differ by at most one.
struct EvenCut {
  EvenCut(const Scalar &total, const Scalar &parts)
      : length(total / parts), longer(total % parts) {}

  Scalar start(const Scalar &part) const { return part * length + part.min(longer); }
  Scalar partOf(const Scalar &item) const {
    return (item / (length + 1))
        .where(item.lessThan((length + 1) * longer), (item - longer) / length.max(1));
  }

  Scalar length, longer;
};

} // namespace ck

#endif // CK_TRANSFORMS_SUMS_H
