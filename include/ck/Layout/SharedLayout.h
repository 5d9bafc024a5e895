// Where each element of a tile lies in LDS, and the bank model from which that is derived.

#ifndef CK_LAYOUT_SHAREDLAYOUT_H
#define CK_LAYOUT_SHAREDLAYOUT_H

#include "ck/Layout/Distribution.h"

namespace ck {

/// The tile is cut along `innerDim` into panels of equal width, which follow each other and are
/// each row-major. Then every set bit `b` of an element's offset flips the bits in `swizzle[b]`.
///
/// With panels of 64 and `swizzle[6] = 8`, odd rows swap neighbouring groups of 8 elements.
struct SharedLayout {
  int innerDim = 0;
  int64_t panelWidth = 1;
  /// No bit both flips and is flipped, so the swizzle is its own inverse.
  Point swizzle;

  /// No swizzle, and panels as wide as the largest power of two that divides the tile.
  static SharedLayout plain(llvm::ArrayRef<int64_t> shape, int innerDim);

  llvm::Error verify(llvm::ArrayRef<int64_t> shape) const;
  /// In elements.
  Index offsetOf(llvm::ArrayRef<Index> point, llvm::ArrayRef<int64_t> shape) const;
  Coordinates pointAt(const Index &offset, llvm::ArrayRef<int64_t> shape) const;
  /// How many elements along `innerDim` stay consecutive.
  int64_t contiguity() const;

  bool operator==(const SharedLayout &) const = default;
};

/// How LDS serves an instruction: one phase after another, each a set of lanes. A phase takes as
/// many cycles as the most words that it needs from one bank.
struct BankPhases {
  int banks = 32;
  llvm::SmallVector<uint64_t, 8> laneMasks;
};

/// An instruction in which each lane touches `width` consecutive elements, starting at its point.
struct SharedAccess {
  llvm::SmallVector<Point, 0> points;
  int64_t width = 1;
  BankPhases phases;
};

/// The cycles that `access` takes beyond one per phase.
int64_t bankConflicts(const SharedLayout &layout, llvm::ArrayRef<int64_t> shape, int elementBytes,
                      const SharedAccess &access);

/// Searches for the swizzle that leaves `accesses` with the fewest bank conflicts.
SharedLayout deriveSharedLayout(llvm::ArrayRef<int64_t> shape, int innerDim, int elementBytes,
                                llvm::ArrayRef<SharedAccess> accesses);

} // namespace ck

#endif // CK_LAYOUT_SHAREDLAYOUT_H
