// How a tile moves from one distribution to another.

#ifndef CK_LAYOUT_REDISTRIBUTION_H
#define CK_LAYOUT_REDISTRIBUTION_H

#include "ck/Layout/Distribution.h"

namespace ck {

struct Redistribution {
  /// From cheapest to dearest.
  enum class Route : uint8_t { Registers, Lanes, Lds };

  Route route = Route::Lds;
  /// For each new register, the old registers that some lane takes it from: at most one on the
  /// `Registers` route, and none for a register that lies wholly past the tile's edge.
  llvm::SmallVector<Point> sources;
};

/// The cheapest route between any two distributions of a tile on the same waves and lanes.
Redistribution planRedistribution(const Distribution &from, const Distribution &to,
                                  llvm::ArrayRef<int64_t> shape);

} // namespace ck

#endif // CK_LAYOUT_REDISTRIBUTION_H
