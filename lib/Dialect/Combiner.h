// The checks that several ops make of their scalar code, and of the operation that they combine
// with.

#ifndef CK_DIALECT_COMBINER_H
#define CK_DIALECT_COMBINER_H

#include "ck/Dialect/CK.h"

namespace ck {

inline bool isScalarArithmetic(mlir::Operation *op) {
  return isArithmetic(op) && isComputable(op->getResult(0).getType());
}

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
