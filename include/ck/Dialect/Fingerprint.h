// Tells equal kernels apart from others, so that the layers of a model are compiled once.

#ifndef CK_DIALECT_FINGERPRINT_H
#define CK_DIALECT_FINGERPRINT_H

#include "mlir/IR/BuiltinOps.h"

#include <vector>

namespace ck {

/// An op, with the views and scalars that it uses, down to the function's arguments and
/// allocations. Two are equal if they differ only in their names, their locations, and which
/// arguments, allocations and checks they have. This is the whole structure, and not a hash of it.
class Fingerprint {
public:
  explicit Fingerprint(mlir::Operation *op) { add(op); }

  /// Adds which of the op's values this is.
  void add(mlir::Value value);
  void add(int64_t number) { words.push_back(number); }

  using Key = std::vector<uintptr_t>;
  const Key &key() const { return words; }
  /// Those of two equal fingerprints correspond to each other.
  llvm::ArrayRef<mlir::Value> values() const { return defined; }

private:
  void add(mlir::Operation *op);
  void add(const void *identity) { words.push_back(reinterpret_cast<uintptr_t>(identity)); }
  void define(mlir::Value value);

  Key words;
  llvm::SmallVector<mlir::Value, 0> defined;
  llvm::DenseMap<mlir::Value, int64_t> numbers;
};

/// Makes the module's launch plan, if it has one, launch each kernel under its new name.
void renameKernelsInPlan(mlir::ModuleOp module,
                         const llvm::DenseMap<mlir::StringAttr, mlir::StringAttr> &renaming);

} // namespace ck

#endif // CK_DIALECT_FINGERPRINT_H
