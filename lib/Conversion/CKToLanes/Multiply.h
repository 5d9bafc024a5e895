// Emits one matrix instruction.

#ifndef CK_CONVERSION_CKTOLANES_MULTIPLY_H
#define CK_CONVERSION_CKTOLANES_MULTIPLY_H

#include "Lane.h"

namespace ck {

/// An operand as an instruction takes it.
struct Fragment {
  mlir::Value value;
  /// Its E8M0 scale, its sparse positions, or what an emulated xf32 has beyond a bf16; else null.
  mlir::Value extra;
};

/// Does the work on one operand that all of its products share. `extra` is its part of the side
/// tile.
Fragment prepareFragment(Lane &lane, const MatrixInstruction &instruction, mlir::Value elements,
                         mlir::Value extra);

mlir::Value multiplyAdd(Lane &lane, const MatrixInstruction &instruction, const Fragment &lhs,
                        const Fragment &rhs, mlir::Value sum);

} // namespace ck

#endif // CK_CONVERSION_CKTOLANES_MULTIPLY_H
