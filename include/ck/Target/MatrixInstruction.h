// The instructions that multiply tiles: one table row each, for MFMA, WMMA and plain FMA alike.

#ifndef CK_TARGET_MATRIXINSTRUCTION_H
#define CK_TARGET_MATRIXINSTRUCTION_H

#include "ck/Layout/Distribution.h"
#include "ck/Target/Chip.h"

namespace ck {

/// The types that instructions multiply and add in.
enum class Number : uint8_t { F16, BF16, F32, F64, I8, I32 };

int bytesOf(Number number);
/// As MLIR spells it.
llvm::StringRef nameOf(Number number);

/// One wave computes `result[m][n] += sum over k of lhs[m][k] * rhs[n][k]`.
struct MatrixInstruction {
  enum class Unit : uint8_t { MFMA, WMMA, VALU };

  llvm::StringLiteral name;
  Unit unit;
  Generation first, last;
  Number input, accumulator;
  int64_t m, n, k;
  /// How long it occupies its SIMD.
  int cycles;

  /// Where one wave holds the operands and the result. Both operands number `k` the same way, which
  /// need not be the hardware's own: the sum does not depend on it.
  Distribution lhs() const;
  Distribution rhs() const;
  Distribution result() const;
  /// How many elements of an operand each lane holds.
  int64_t operandElements() const;

  /// Whether tiles in these distributions are made of whole instructions, each in consecutive
  /// registers. Rows may be numbered in any way, provided that the three agree. The last two
  /// dimensions of `resultTile` are m and n.
  bool fits(const Distribution &lhsTile, const Distribution &rhsTile,
            const Distribution &resultTile, int resultRank) const;
};

/// The instructions of `chip` for inputs of type `input`, the preferred one first.
llvm::SmallVector<const MatrixInstruction *> instructionsFor(const Chip &chip, Number input);
/// Null if `chip` has none of that name.
const MatrixInstruction *findInstruction(const Chip &chip, llvm::StringRef name);

} // namespace ck

#endif // CK_TARGET_MATRIXINSTRUCTION_H
