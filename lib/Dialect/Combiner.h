// The check that `ck.reduce` and `ck.fusion` both make of the operation that they combine with.

#ifndef CK_DIALECT_COMBINER_H
#define CK_DIALECT_COMBINER_H

#include "ck/Dialect/CK.h"

namespace ck {

inline mlir::LogicalResult verifyCombiner(mlir::Operation *op, mlir::arith::AtomicRMWKind kind,
                                          mlir::Type element) {
  using enum mlir::arith::AtomicRMWKind;
  bool ofFloats = llvm::is_contained({addf, mulf, maximumf, minimumf, maxnumf, minnumf}, kind);
  if (kind == assign || ofFloats != mlir::isa<mlir::FloatType>(element))
    return op->emitOpError() << "cannot combine " << element << " with " << stringifyEnum(kind);
  return mlir::success();
}

} // namespace ck

#endif // CK_DIALECT_COMBINER_H
