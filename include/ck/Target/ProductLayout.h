// Spreads a product of tiles over the waves of a workgroup, in whole matrix instructions.

#ifndef CK_TARGET_PRODUCTLAYOUT_H
#define CK_TARGET_PRODUCTLAYOUT_H

#include "ck/Target/MatrixInstruction.h"

namespace ck {

/// A size or a count for each dimension of a product.
struct MNK {
  int64_t m = 1, n = 1, k = 1;

  int64_t volume() const { return m * n * k; }
  bool operator==(const MNK &) const = default;
};

struct ProductLayout {
  /// Over (m, k) and (n, k).
  Distribution lhs, rhs;
  /// Over (m, n). Waves that split k each hold their own sum, along an extra first dimension.
  Distribution result;
  /// The instruction's own side tiles: E8M0 scales for each 32 k, or sparse positions.
  Distribution lhsSide, rhsSide;
};

/// `tile` must be a multiple of the instruction times `waves`.
///
/// Which columns one instruction computes is free, so neighbouring instructions are interleaved:
/// each lane then ends up with as many as `columnRun` adjacent columns, and can store them as one
/// vector with no shuffle. Which k it takes is free too: a lane has them in runs that fill one read
/// of LDS, or in runs of `depthRun` if that is more.
ProductLayout layOutProduct(const MatrixInstruction &instruction, MNK tile, MNK waves,
                            int64_t columnRun, int64_t depthRun = 1);

/// Where scales in f32 are needed for the sums in `result`: over (m, blocks of k) for the left
/// operand and (n, blocks of k) for the right.
Distribution layOutScales(const Distribution &result, int resultRank, bool isRhs, int64_t blocks);

} // namespace ck

#endif // CK_TARGET_PRODUCTLAYOUT_H
