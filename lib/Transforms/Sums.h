// Loops whose steps may run in any order and in any workgroup.

#ifndef CK_TRANSFORMS_SUMS_H
#define CK_TRANSFORMS_SUMS_H

#include "ck/Dialect/Passes.h"

namespace ck {

/// Whether all that `loop` leaves behind is what `ck.mma` has added to its arguments.
bool onlySums(mlir::scf::ForOp loop);

mlir::Value zeroTile(mlir::ImplicitLocOpBuilder &builder, mlir::Type type);

} // namespace ck

#endif // CK_TRANSFORMS_SUMS_H
