// Cuts a tile's load or store into one lane's vector accesses, each with its address and bounds.

#ifndef CK_CONVERSION_CKTOLANES_ACCESSPLAN_H
#define CK_CONVERSION_CKTOLANES_ACCESSPLAN_H

#include "Lane.h"

namespace ck {

struct VectorAccess {
  Point registers;
  /// Of the first element.
  Address address;
  /// The edge that may cut through the vector. It is one of the address's bounds.
  std::optional<Bound> ragged;
  /// Whether the elements past that edge must read as zero.
  bool needsPadding = true;
};

/// Resolves the elements of one tile in one view.
class TileAddressing {
public:
  /// `interior` and `unpadded` are as on `ck.load`.
  TileAddressing(Lane &lane, mlir::Value view, mlir::ValueRange origin,
                 llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<int64_t> interior = {},
                 llvm::ArrayRef<int64_t> unpadded = {});

  /// The vector of `width` elements from `point` along `dim`, if it is consecutive in memory and
  /// exists wholly or not at all. With `allowRagged`, one edge may cut it short.
  std::optional<VectorAccess> vectorAt(const Coordinates &point, int dim, int64_t width,
                                       bool allowRagged) const;

  /// The widest vectors, of at most `limit` elements, that cover a lane's registers.
  llvm::SmallVector<VectorAccess, 0> cover(const Distribution &distribution, int64_t limit,
                                           bool allowRagged) const;

  /// How many elements of the buffer are sure to follow any element of the tile.
  int64_t slack() const;

private:
  Lane &lane;
  const View &view;
  Coordinates origin;
  llvm::ArrayRef<int64_t> shape, interior, unpadded;
  /// Where the tile's dimensions start among the view's, and which of those have an edge to test.
  size_t leading;
  llvm::SmallVector<bool, 4> tested;
};

/// Of the holders of one element, leaves only the first to write it.
void dropCopies(Lane &lane, const Distribution &distribution,
                llvm::MutableArrayRef<VectorAccess> accesses);

} // namespace ck

#endif // CK_CONVERSION_CKTOLANES_ACCESSPLAN_H
