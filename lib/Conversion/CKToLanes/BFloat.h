// Rounding to bf16 on the chips that have no instruction for it, and truncation to 16 bits.

#ifndef CK_CONVERSION_CKTOLANES_BFLOAT_H
#define CK_CONVERSION_CKTOLANES_BFLOAT_H

#include "Lane.h"

namespace ck {

/// Rounds a vector of f32, two elements at a time.
using BFloatRounding = mlir::Value (*)(Lane &lane, mlir::Value floats);

/// A way to do `op`, on tiles, that is right and faster than LLVM's; null if there is none.
BFloatRounding bfloatRoundingOf(mlir::Operation *op, const Chip &chip);

} // namespace ck

#endif // CK_CONVERSION_CKTOLANES_BFLOAT_H
