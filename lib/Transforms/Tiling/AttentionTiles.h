// What the workgroup of a `ck.fused_attention` works on: its rows, the columns that they see, and
// the tiles.

#ifndef CK_TRANSFORMS_TILING_ATTENTIONTILES_H
#define CK_TRANSFORMS_TILING_ATTENTIONTILES_H

#include "MaskBounds.h"

#include "ck/Dialect/KernelSetup.h"
#include "ck/Dialect/Scalar.h"

namespace ck {

class AttentionTiles {
public:
  /// Makes the kernel, and leaves the builder in it, before the loop.
  AttentionTiles(FusedAttentionOp op, const KernelSetup &setup);

  /// The first column of the step at which the loop's variable is `position`.
  mlir::Value columnAt(mlir::Value position);
  /// Whether this wave has a score to mask in that step. Null if it never has.
  mlir::Value meetsEdge(mlir::Value column);
  /// Whether the rows have limits of their own, and so more than one step may meet an edge.
  bool hasRowBounds() const { return lower || upper; }
  /// `tile`, with `masked` outside the mask bounds.
  mlir::Value confine(mlir::Value tile, mlir::Value column, mlir::Value masked);
  /// What the score's region yields for `weights`, with `masked` where the rest of the mask says.
  llvm::SmallVector<mlir::Value> score(mlir::ValueRange products, mlir::ValueRange weights,
                                       mlir::Value column, mlir::Value masked);

  /// The operands of the matrix unit, which are zero past their edges.
  mlir::Value rowFactor(size_t index);
  mlir::Value columnFactor(size_t index, mlir::Value column);
  mlir::Value value(size_t index, mlir::Value column);
  /// Runs a part whose views are indexed by row on `tile`, if it takes one, and stores what it
  /// should. Gives what it yields.
  llvm::SmallVector<mlir::Value> perRow(const AttentionRegions::Part &part, mlir::Value tile = {});

  mlir::Value filled(double number, llvm::ArrayRef<int64_t> shape);
  mlir::Value broadcast(mlir::Value rows, int64_t columns);
  /// A head, rounded up to whole instructions.
  int64_t depth(size_t index);
  int64_t width(size_t index);

  FusedAttentionOp op;
  AttentionRegions regions;
  const Config &config;
  const MatrixInstruction &instruction;
  mlir::ImplicitLocOpBuilder builder;
  /// The bounds of the loop.
  mlir::Value begin, end;

private:
  llvm::SmallVector<mlir::Value> work();
  /// The share of the scores that lie within the mask bounds, if it can be known now.
  std::optional<double> density();
  void findSequence(const Scalar &tile);
  void findRange();
  /// The lowest of `limits`, or else the highest, kept within the columns. With `hull`, it is a
  /// scalar that holds for all rows together. Otherwise it is an i32 for each row.
  mlir::Value combine(llvm::ArrayRef<MaskBounds::Limit> limits, bool isUpper, bool hull);
  /// The greatest of a limit over the workgroup's rows, or else the least, as an i64.
  mlir::Value extremeOverRows(const MaskBounds::Limit &limit, bool isUpper);
  void findOptionalTerms();
  /// The score's code in the first column, for each of the workgroup's rows.
  TileCode rowsCode();
  TileCode scoreCode(llvm::ArrayRef<int64_t> shape, std::function<mlir::Value(mlir::Value)> read,
                     mlir::ValueRange products = {});

  mlir::Value embed(mlir::Value view, llvm::ArrayRef<mlir::AffineExpr> results,
                    llvm::ArrayRef<mlir::OpFoldResult> sizes);
  /// A view of (batch, m, ...) up to the last row that this workgroup may touch.
  mlir::Value ownRows(mlir::Value view, bool keepsColumns = true);
  /// A view that ends at `size` along `dim`.
  mlir::Value cut(mlir::Value view, int dim, mlir::Value size);
  mlir::Value counter(mlir::AffineExpr expr, llvm::ArrayRef<mlir::OpFoldResult> sizes);
  LoadOp load(mlir::Value view, mlir::ValueRange origin, llvm::ArrayRef<int64_t> shape);
  mlir::Value operand(const AttentionRegions::Part &part,
                      llvm::function_ref<mlir::Value(mlir::Value)> narrow,
                      std::array<mlir::Value, 2> origin, std::array<int64_t, 2> shape,
                      std::array<mlir::OpFoldResult, 2> sizes);
  Scalar scalar(mlir::OpFoldResult value) { return {builder, value}; }

  MaskBounds bounds;
  /// The first row, and the limits of the rows and the columns that exist for this workgroup.
  mlir::Value batch, row, rowEnd, columnBegin, columnEnd;
  llvm::SmallVector<mlir::Value, 4> sequence;
  /// Where the mask bounds start, after the steps that cover the prefix.
  mlir::Value windowStart;
  /// For each row; null if the mask has no such bound.
  mlir::Value lower, upper, prefix;
  llvm::DenseMap<mlir::Value, mlir::Value> rowElements;
  /// A workgroup in which no row has its flag set neither computes these nor reads what they need.
  llvm::SmallVector<mlir::arith::SelectOp, 1> optionalTerms;
  mlir::Value needsOptionalTerms;
};

} // namespace ck

#endif // CK_TRANSFORMS_TILING_ATTENTIONTILES_H
