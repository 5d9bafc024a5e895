#include "TileCode.h"

using namespace mlir;
using namespace ck;

static bool isTile(Value value) { return isa<TensorType>(value.getType()); }

Value TileCode::spread(Value value) {
  return isTile(value) || shape.empty() ? value : tensor::SplatOp::create(builder, value, shape);
}

Value TileCode::of(Value original) {
  if (original.getParentRegion() != &region)
    return original;
  if (Value known = mapping.lookupOrNull(original))
    return known;
  Value result;
  if (Operation *op = original.getDefiningOp()) {
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value v) { return of(v); });
    Type type = original.getType();
    if (llvm::any_of(operands, isTile)) {
      type = RankedTensorType::get(shape, type);
      for (Value &operand : operands)
        operand = spread(operand);
    }
    Operation *copy = clone(builder, op, type, operands);
    SmallVector<Value> folded;
    bool folds = shape.empty() && succeeded(builder.tryFold(copy, folded)) && !folded.empty();
    result = folds ? folded.front() : copy->getResult(0);
  } else {
    result = argument(cast<BlockArgument>(original).getArgNumber());
  }
  mapping.map(original, result);
  return result;
}
