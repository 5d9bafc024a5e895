// Runs the scalar code of a region on tiles, or on scalars.

#ifndef CK_TRANSFORMS_TILECODE_H
#define CK_TRANSFORMS_TILECODE_H

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace ck {

/// Emits only what is asked for. What does not depend on a tile stays scalar.
class TileCode {
public:
  /// `argument` gives the tile or the scalar that an argument of the region stands for.
  TileCode(mlir::ImplicitLocOpBuilder &builder, mlir::Region &region, llvm::ArrayRef<int64_t> shape,
           std::function<mlir::Value(unsigned)> argument)
      : builder(builder), region(region), shape(shape), argument(std::move(argument)) {}

  mlir::Value of(mlir::Value original);
  /// A tile even if it need not be, unless the shape is empty.
  mlir::Value tileOf(mlir::Value original) { return spread(of(original)); }
  mlir::Value spread(mlir::Value value);

private:
  mlir::ImplicitLocOpBuilder &builder;
  mlir::Region &region;
  llvm::SmallVector<int64_t, 2> shape;
  std::function<mlir::Value(unsigned)> argument;
  mlir::IRMapping mapping;
};

} // namespace ck

#endif // CK_TRANSFORMS_TILECODE_H
