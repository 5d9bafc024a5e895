// Rounding to bf16 on the chips that have no instruction for it.

#ifndef CK_CONVERSION_CKTOLANES_BFLOAT_H
#define CK_CONVERSION_CKTOLANES_BFLOAT_H

#include "Lane.h"

namespace ck {

/// Whether `op`, on tiles, is a truncation that `roundToBFloat` does right and faster than LLVM.
bool canRoundInPairs(mlir::Operation *op, const Chip &chip);

/// Rounds a vector of f32 to nearest even, two elements at a time. It must hold no signalling NaN.
mlir::Value roundToBFloat(Lane &lane, mlir::Value floats);

} // namespace ck

#endif // CK_CONVERSION_CKTOLANES_BFLOAT_H
