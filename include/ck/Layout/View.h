// A view is a chain of coordinate transforms that ends in an offset into a buffer.
//
// A transposed operand is one `Embed`. The left operand of a padded convolution is a `Merge` of
// (image, row, column) and of (tap, channel), an `Embed` that slides the window, and a `Pad`.

#ifndef CK_LAYOUT_VIEW_H
#define CK_LAYOUT_VIEW_H

#include "ck/Layout/SharedLayout.h"

#include <variant>

namespace ck {

/// The condition `0 <= value < size`.
struct Bound {
  Index value, size;

  /// The outcome, if it is the same for all values of the variables.
  std::optional<bool> decide() const;
  auto operator<=>(const Bound &) const = default;
};

/// Where an element lies. It exists only if all the bounds hold.
struct Address {
  Index offset;
  llvm::SmallVector<Bound, 2> bounds;

  /// Adds `bound`, unless it is known to hold.
  void require(const Bound &bound);
  bool neverExists() const;
  bool has(Tags tags) const;
};

/// Each lower coordinate is an offset plus a weighted sum of the upper ones. This covers strides,
/// transposes, slices, broadcasts, sliding windows and CK's unmerge.
struct Embed {
  /// `weights[lower][upper]`
  llvm::SmallVector<Coordinates, 0> weights;
  Coordinates offsets;
};

/// Surrounds the lower view, of shape `sizes`, with elements that do not exist. A dimension that
/// gains none has the size `Interval::unbounded`.
struct Pad {
  Coordinates low, sizes;
};

/// Upper coordinate `i` counts row-major through the next `sizes[i].size()` lower ones.
struct Merge {
  llvm::SmallVector<Coordinates, 0> sizes;
};

/// A tile in LDS: panels, then CK's xor.
struct Swizzle {
  SharedLayout layout;
  Point shape;
};

struct View;

/// The first upper coordinates pick an entry of `table`, which is the first lower coordinate. It
/// names elements that do not exist unless it is below `size`.
struct Gather {
  const View *table;
  /// The variable that stands for the table's memory.
  Index memory;
  Index size;
};

using Transform = std::variant<Embed, Pad, Merge, Gather, Swizzle>;

/// The direction in which the lanes of a wave should move a tile of a view.
struct Grain {
  int dim;
  /// Consecutive elements for each lane, and how many lanes may go side by side.
  int64_t width, lanes = 64;
};

struct View {
  /// From the top down. The last one gives a single coordinate, the offset.
  llvm::SmallVector<Transform, 0> transforms;
  Coordinates shape;

  /// This view through one more transform. Embeds are composed, and a merge does not split what is
  /// one run in the buffer, so a 1x1 convolution has the views of a plain matrix product.
  View through(Transform transform, Coordinates newShape, IndexContext &context) const;

  /// The address of an element within the shape.
  Address resolve(const Coordinates &point) const {
    return resolve(Coordinates(point.size()), point);
  }
  /// The same for the element at `origin + local`. A merge finds the digits of the two apart, and
  /// adds them with carries. So a lane divides only `local`, once, however `origin` moves on, and
  /// its own part of the offset stays small.
  Address resolve(const Coordinates &origin, const Coordinates &local) const;

  /// Whether moving along `dim` changes anything; it does not along a broadcast.
  bool dependsOn(int dim, IndexContext &context) const;
  /// The largest power of two, up to `limit`, such that every aligned group of that many elements
  /// along `dim` is consecutive in the buffer, and is padding either wholly or not at all.
  int64_t contiguity(int dim, int64_t limit, IndexContext &context) const;
  /// What a step along `dim` adds to the offset, if that is the same everywhere.
  std::optional<Index> stride(int dim, IndexContext &context) const;
  /// Whether no padding cuts across `dim`, and every step along it is the same.
  bool isLinear(int dim, IndexContext &context) const;
  /// Whether a step along `outer` is the same as running off the end of `inner`.
  bool continues(int outer, int inner, IndexContext &context) const;
  /// How far the first element lies from the one `steps` along `dim`, if dynamic sizes are large.
  int64_t distance(int dim, int64_t steps = 1) const;
  /// For a tile over the dimensions from `first` on, with vectors of at most `limit` elements.
  Grain grain(int first, int64_t limit, IndexContext &context) const;
};

} // namespace ck

#endif // CK_LAYOUT_VIEW_H
