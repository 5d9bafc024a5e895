// Elements of fewer than 8 bits lie packed in memory, the first in the lowest bits. This restates a
// vector of them as bytes.

#ifndef CK_CONVERSION_CKTOLANES_PACKEDACCESS_H
#define CK_CONVERSION_CKTOLANES_PACKEDACCESS_H

#include "AccessPlan.h"

namespace ck {

class PackedAccess {
public:
  PackedAccess(Lane &lane, const VectorAccess &access, mlir::Type element);

  /// Whether it shares no byte with other elements.
  bool isWhole() const;
  /// The vectors of bytes that hold the elements.
  llvm::SmallVector<VectorAccess, 0> pieces() const;
  /// The elements, given what each piece holds.
  mlir::Value fromPieces(llvm::ArrayRef<mlir::Value> bytes) const;
  /// What each piece of a whole access holds.
  llvm::SmallVector<mlir::Value> toPieces(mlir::Value elements) const;

  /// Writes by atomic operations on aligned words, which leave the neighbours alone.
  void storeBits(mlir::Value elements,
                 llvm::function_ref<mlir::Value(const Index &)> addressOfByte) const;

private:
  /// Where element `index` starts: in which run of `unit` bits, and where within that.
  std::pair<Index, Index> place(int64_t index, int64_t unit) const;
  bool straddles() const { return 8 % bits != 0; }

  Lane &lane;
  VectorAccess access;
  mlir::Type element;
  int64_t bits, count;
};

} // namespace ck

#endif // CK_CONVERSION_CKTOLANES_PACKEDACCESS_H
