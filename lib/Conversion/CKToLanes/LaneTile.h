// One lane's share of a tile: a value for each register of its distribution.

#ifndef CK_CONVERSION_CKTOLANES_LANETILE_H
#define CK_CONVERSION_CKTOLANES_LANETILE_H

#include "Scalars.h"

namespace ck {

/// Registers may be filled on demand. A chain of elementwise ops is then emitted vector by vector
/// as its store asks for them, and only a few intermediate values are live at a time.
class LaneTile {
public:
  /// Must `set` at least the registers that it is given.
  using Producer = std::function<void(LaneTile &, llvm::ArrayRef<int64_t>)>;

  LaneTile(mlir::ImplicitLocOpBuilder &builder, int64_t registers, Producer producer = nullptr)
      : builder(builder), elements(registers), producer(std::move(producer)) {}

  int64_t size() const { return static_cast<int64_t>(elements.size()); }

  /// `value` is a vector with an element for each register, or a scalar for them all.
  void set(llvm::ArrayRef<int64_t> registers, mlir::Value value);
  /// Makes `reg` another name for a register of `source`.
  void share(int64_t reg, LaneTile &source, int64_t sourceRegister);
  /// A vector, or a scalar if there is one register.
  mlir::Value get(llvm::ArrayRef<int64_t> registers);

  void fill(llvm::ArrayRef<int64_t> registers);
  void fillAll();
  /// The registers, grouped by the value that they are in.
  llvm::SmallVector<Point> pieces();
  /// The registers in runs of `width`, which must divide their number.
  llvm::SmallVector<Point> runs(int64_t width) const;

private:
  struct Element {
    mlir::Value value;
    /// Within `value`, if that is a vector.
    int64_t index = 0;
    bool operator==(const Element &) const = default;
  };

  mlir::ImplicitLocOpBuilder &builder;
  llvm::SmallVector<Element, 0> elements;
  Producer producer;
};

/// `element` if `width` is one, else a vector of it.
mlir::Type vectorOf(int64_t width, mlir::Type element);
int64_t bytesIn(mlir::Type scalarOrVector);
/// Reinterprets the bits of a scalar or a vector.
mlir::Value bitcast(mlir::ImplicitLocOpBuilder &builder, mlir::Value value, mlir::Type type);
mlir::Value withoutBitcasts(mlir::Value value);
/// A vector's first elements, or a scalar if `count` is one.
mlir::Value firstOf(mlir::ImplicitLocOpBuilder &builder, mlir::Value vector, int64_t count);
/// The same bits as 32-bit words, if `type` is a whole number of them. LLVM keeps those in one run
/// of registers, where it would split up a vector of bytes.
mlir::Type asWords(mlir::Type type);

} // namespace ck

#endif // CK_CONVERSION_CKTOLANES_LANETILE_H
