// A kernel's loops and its views over them. Each method gives the loops another form that visits
// the same elements, by putting transforms on top of every view.

#ifndef CK_CONVERSION_LINALGTOCK_LOOPNEST_H
#define CK_CONVERSION_LINALGTOCK_LOOPNEST_H

#include "LoopGroups.h"

namespace ck {

class LoopNest {
public:
  /// Whose a view is: the factor that has the m loops, the one that has the n loops, the result's,
  /// or that of the one view that says which terms of the sum exist.
  enum Side : uint8_t { M, N, Result, Presence };
  using Group = LoopGroups::Group;

  LoopNest(mlir::ImplicitLocOpBuilder &builder, Shape loops, LoopGroups groups)
      : builder(builder), loops(std::move(loops)), groups(std::move(groups)) {}

  /// Cuts `loop` in two, and gives the new inner loop, which is in no group yet. Iterations that
  /// round the size up are padding.
  unsigned split(unsigned loop, int64_t inner);
  /// Makes `inner` run through `outer` too, which leaves its group.
  void join(unsigned outer, unsigned inner);
  /// Rounds a reduction loop's static size up to whole vectors without reading past its end: the
  /// last vector steps back over the one before. What it repeats is padding, except on the sides in
  /// `masked`, where a bound inside a vector would break it up.
  void overlap(unsigned loop, int64_t width, llvm::ArrayRef<Side> masked);
  /// Moves `count` iterations of a batch loop into m and also into n, and gives the two new loops,
  /// which are in no group yet. Only the results in which the two agree are stored.
  std::pair<unsigned, unsigned> pairUp(unsigned loop, int64_t count);

  /// Adds a loop that no view depends on, and that is in no group yet.
  unsigned add(int64_t size);
  /// Gives `loop` a new size. Its old index is `index(side, view)` of the new ones; with
  /// `overhangs`, that may lie outside the old size, and is then padding.
  void rewrite(unsigned loop, mlir::OpFoldResult size, bool overhangs,
               llvm::function_ref<mlir::AffineExpr(Side, size_t)> index);

  std::optional<int64_t> sizeOf(unsigned loop) const {
    return mlir::getConstantIntValue(loops[loop]);
  }
  std::optional<int64_t> sizeOf(llvm::ArrayRef<unsigned> group) const;
  mlir::AffineExpr dim(unsigned loop) const { return builder.getAffineDimExpr(loop); }

  /// Merges the loops of each group, so that every view has rank 3. Gives batch, m, n and k.
  mlir::FailureOr<llvm::SmallVector<mlir::Value>> merge();

  mlir::ImplicitLocOpBuilder &builder;
  Shape loops;
  LoopGroups groups;
  std::array<llvm::SmallVector<mlir::Value>, 4> views;
  /// In a kernel that reduces rows: which of the result's views have one element for each.
  llvm::SmallVector<bool> isPerRow;
  /// The loops that come from a sliding window.
  llvm::SmallDenseSet<unsigned> sliding;
  /// The reduction loops over a phase's taps, which must stay whole.
  Group taps;

  /// Whether the sum has terms that are padding, and the sides whose views do not show them all.
  bool isPadded = false;
  llvm::SmallVector<Side, 2> unbounded;
  /// The share of the products that are not padding.
  double useful = 1;

private:
  void restate(Shape newLoops, llvm::function_ref<Access(Side, size_t)> access);
  /// The identity on the present loops, as a map from `rank` of them, but for `loop`.
  mlir::AffineMap replacing(unsigned loop, mlir::AffineExpr index, size_t rank) const;
  bool hasLoop(Side side, unsigned loop) const;
};

} // namespace ck

#endif // CK_CONVERSION_LINALGTOCK_LOOPNEST_H
