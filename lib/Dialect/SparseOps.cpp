#include "ck/Dialect/CK.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace ck;

LogicalResult DecompressOp::verify() {
  SmallVector<int64_t> dense(shapeOf(getValues()));
  if (ShapedType::isDynamic(dense.back()) || dense.back() % 2 != 0)
    return emitOpError("needs a static, even number of values along the last dimension");
  dense.back() *= 2;
  if (shapeOf(getPositions()) != shapeOf(getValues()) || shapeOf(getResult()) != ArrayRef(dense))
    return emitOpError("needs a position for each value, and a result twice as long");
  return getType().getElementType().isSignlessIntOrFloat()
             ? success()
             : emitOpError("needs floats or signless integers");
}

namespace {

/// The last dimension becomes three loops: the group of four, its half, and the place in that half.
/// A half's own value comes first and the other half's second, so that the first alone goes through
/// all the values in order.
struct Decomposition : linalg::AggregatedOpInterface::ExternalModel<Decomposition, DecompressOp> {
  FailureOr<SmallVector<Value>> decomposeOperation(Operation *operation, OpBuilder &outer) const {
    auto op = cast<DecompressOp>(operation);
    ImplicitLocOpBuilder builder(op.getLoc(), outer);
    int64_t last = op.getType().getRank() - 1;
    Type element = op.getType().getElementType();
    auto groups = llvm::map_to_vector(llvm::seq(last + 1),
                                      [](int64_t dim) { return ReassociationIndices{dim}; });
    groups.back().push_back(last + 1);
    SmallVector<int64_t> shape(shapeOf(op.getValues()));
    shape.back() /= 2;
    shape.push_back(2);
    auto inPairs = [&](Value tensor) -> Value {
      return tensor::ExpandShapeOp::create(
          builder, cast<RankedTensorType>(tensor.getType()).clone(shape), tensor, groups);
    };
    Value values = inPairs(op.getValues()), positions = inPairs(op.getPositions());
    SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(builder, op.getLoc(), values);
    sizes.push_back(builder.getIndexAttr(2));

    AffineMap all = builder.getMultiDimIdentityMap(last + 3), own = all.getMajorSubMap(last + 2);
    AffineMap other =
        own.dropResult(last + 1).insertResult(1 - builder.getAffineDimExpr(last + 1), last + 1);
    Value empty = tensor::EmptyOp::create(builder, sizes, element);
    auto dense = linalg::GenericOp::create(
        builder, empty.getType(), ValueRange{values, positions, values, positions}, empty,
        ArrayRef{own, own, other, other, all},
        SmallVector<utils::IteratorType>(last + 3, utils::IteratorType::parallel),
        [&](OpBuilder &inner, Location loc, ValueRange x) {
          ImplicitLocOpBuilder body(loc, inner);
          Value half = linalg::IndexOp::create(body, last + 1);
          Value place = arith::AddIOp::create(body, arith::AddIOp::create(body, half, half),
                                              linalg::IndexOp::create(body, last + 2));
          place = arith::IndexCastUIOp::create(body, x[1].getType(), place);
          auto pick = [&](size_t value, Value otherwise) {
            Value isHere =
                arith::CmpIOp::create(body, arith::CmpIPredicate::eq, x[value + 1], place);
            return arith::SelectOp::create(body, isHere, x[value], otherwise);
          };
          auto result =
              pick(0, pick(2, arith::ConstantOp::create(body, body.getZeroAttr(element))));
          result->setAttr(decompressesAttrName, body.getUnitAttr());
          linalg::YieldOp::create(body, result.getResult());
        });
    groups.back().push_back(last + 2);
    return SmallVector<Value>{
        tensor::CollapseShapeOp::create(builder, op.getType(), dense.getResult(0), groups)};
  }
};

} // namespace

void DecompressOp::attachDecomposition(MLIRContext &context) {
  attachInterface<Decomposition>(context);
}
