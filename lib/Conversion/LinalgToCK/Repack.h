// A step of a convolution takes many channels of one tap. In channels-first weights those lie a
// whole window apart, so a large convolution first copies its weights into the order that it reads.

#ifndef CK_CONVERSION_LINALGTOCK_REPACK_H
#define CK_CONVERSION_LINALGTOCK_REPACK_H

#include "ScalarRegion.h"

namespace ck {

struct Repack {
  mlir::Value tensor;
  /// Its dimensions as they should lie in memory, outermost first.
  llvm::SmallVector<int64_t> order;
};

/// The operand of `op` that is worth a kernel of its own. Its tensor is null if there is none.
mlir::FailureOr<Repack> findRepack(Host &host, mlir::linalg::LinalgOp op);

} // namespace ck

#endif // CK_CONVERSION_LINALGTOCK_REPACK_H
