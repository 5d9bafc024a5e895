// The ops of attention, read as plain structures.

#ifndef CK_DIALECT_ATTENTION_H
#define CK_DIALECT_ATTENTION_H

#include "ck/Dialect/Indexing.h"

namespace ck {

inline bool isAttention(mlir::Operation *op) {
  return mlir::isa<AttentionOp, AttentionBackwardOp, AttentionGradientsOp>(op);
}

/// The operands of such an op, each with its map.
struct Attention {
  struct Indexed {
    /// Null if the op lacks it.
    mlir::Value tensor;
    mlir::AffineMap map;
  };

  /// `op` must have the right number of maps.
  explicit Attention(mlir::Operation *op);

  /// The tensor and the dimension that give the size of `loop`. Paged keys count pages.
  std::pair<mlir::Value, unsigned> sourceOf(unsigned loop) const;
  unsigned loopCount() const { return query.map.getNumDims(); }

  mlir::Operation *op;
  Indexed query, key, value, sink, pages, output, logSumExp;
  llvm::SmallVector<Indexed> extras;
  llvm::SmallVector<mlir::Value, 2> starts;
  /// Of the backward ops. `ck.attention_gradients` has no output, and the gradient stands in for
  /// it.
  mlir::Value gradient;
  Indexed dots;
  /// Each result with its map. Empty for `ck.attention_backward`.
  llvm::SmallVector<Indexed, 3> results;
  bool isSafe = true, isUnnormalized = false;

  /// In a valid op, each of the last three has one loop.
  llvm::SmallVector<unsigned> rowLoops, keyLoops, headLoops, valueLoops;
};

/// The regions of a `ck.fused_attention`, each with the views that it reads.
struct AttentionRegions {
  struct Part {
    mlir::Region *region = nullptr;
    mlir::ValueRange views, outs;

    mlir::ValueRange yielded() const { return region->front().back().getOperands(); }
    /// The arguments that are elements of `views`.
    mlir::ValueRange elements() const { return region->getArguments().take_back(views.size()); }
  };

  /// What the score of a packed batch is told of its sequence.
  static constexpr size_t sequenceArguments = 4;

  explicit AttentionRegions(FusedAttentionOp op);
  /// The type in which the matrix unit takes its operands.
  mlir::Type inputType() const { return rowFactors.front().yielded().front().getType(); }
  /// Of all the products but the first. It is `inputType`, or else bf16 where that is f16.
  mlir::Type valueType() const { return values.front().yielded().front().getType(); }
  /// The terms of the score that a flag of each row replaces by a constant, unless it is set.
  llvm::SmallVector<mlir::arith::SelectOp, 1> optionalTerms(IndexAnalysis &analysis) const;

  llvm::SmallVector<Part, 2> rowFactors, columnFactors, values, results;
  Part score, sink, logSumExp;
  /// Whether the regions and the views add up.
  bool isWhole = true;
};

} // namespace ck

#endif // CK_DIALECT_ATTENTION_H
