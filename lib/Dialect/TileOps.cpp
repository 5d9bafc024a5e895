#include "Combiner.h"

#include "ck/Dialect/Indexing.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace ck;

static LogicalResult verifyAccess(Operation *op, ViewType view, ValueRange origin, Type element,
                                  size_t rank) {
  if (static_cast<int>(origin.size()) != view.getRank())
    return op->emitOpError() << "needs " << view.getRank() << " coordinates, but has "
                             << origin.size();
  if (rank == 0 || rank > origin.size())
    return op->emitOpError("needs a tile of at least one dimension and no more than the view's");
  if (!isa<StoreOp>(op) && isa<CheckOp>(rootOf(op->getOperand(0))))
    return op->emitOpError("cannot read a ck.check");
  if (element != view.getElementType())
    return op->emitOpError() << "moves " << element << " through a view of "
                             << view.getElementType();
  return success();
}

template <typename Op>
static LogicalResult verifyRead(Op op, Type element, size_t rank) {
  ViewType view = op.getView().getType();
  for (ArrayRef<int64_t> dims : {op.getInterior(), op.getUnpadded()})
    for (int64_t dim : dims)
      if (dim < 0 || dim >= view.getRank())
        return op.emitOpError() << "names dimension " << dim << ", which the view lacks";
  return verifyAccess(op, view, op.getOrigin(), element, rank);
}

LogicalResult LoadOp::verify() {
  return verifyRead(*this, getType().getElementType(), getType().getRank());
}

LogicalResult StoreOp::verify() {
  return verifyAccess(*this, getView().getType(), getOrigin(), getElementTypeOrSelf(getTile()),
                      shapeOf(getTile()).size());
}

LogicalResult CopyOp::verify() {
  auto buffer = getBuffer().getDefiningOp<SharedOp>();
  if (getView().getType().getInLds() || !buffer)
    return emitOpError("copies from global memory to a whole ck.shared");
  if (buffer.getLayoutOrDefault().contiguity() % getWidth() != 0)
    return emitOpError("is wider than the buffer's layout keeps together");
  return verifyRead(*this, buffer.getType().getElementType(), buffer.getType().getRank());
}

bool ck::canMultiply(Type lhs, Type rhs) {
  auto isSmall = [](Type type) { return isa<FloatType>(type) && bitsOf(type) <= 8; };
  return lhs == rhs || (isSmall(lhs) && isSmall(rhs));
}

LogicalResult MmaOp::verify() {
  ArrayRef<int64_t> a = shapeOf(getLhs()), b = shapeOf(getRhs()), c = shapeOf(getResult());
  if (a.size() != 2 || b.size() != 2 || c.size() < 2 || c.size() > 3 ||
      a[1] * (isSparse() ? 2 : 1) != b[1] || c.take_back(2) != ArrayRef{a[0], b[0]})
    return emitOpError("needs tiles of shapes (m, k), (n, k) and (m, n)");
  if (!canMultiply(getElementTypeOrSelf(getLhs()), getElementTypeOrSelf(getRhs())))
    return emitOpError("needs operands of one element type, or two floats of at most 8 bits");
  if (getSides().empty())
    return success();
  Type side = getElementTypeOrSelf(getLhsSide());
  if (isSparse())
    return side.isInteger(2) && shapeOf(getLhsSide()) == a
               ? success()
               : emitOpError("needs positions of i2, in the shape of its left operand");
  int64_t blocks = shapeOf(getLhsSide()).empty() ? 0 : shapeOf(getLhsSide()).back();
  if (getSides().size() != 2 || !isa<Float8E8M0FNUType, Float32Type>(side) ||
      getElementTypeOrSelf(getRhsSide()) != side || blocks == 0 || a[1] % blocks != 0 ||
      shapeOf(getLhsSide()) != ArrayRef{a[0], blocks} ||
      shapeOf(getRhsSide()) != ArrayRef{b[0], blocks})
    return emitOpError("needs two tiles of scales, f8E8M0FNU or f32, that divide k equally");
  return success();
}

LogicalResult ConvertOp::verify() {
  const Distribution *from = distributionOf(getSource()), *to = distributionOf(getType());
  if (from && to &&
      (from->count(Holder::Wave) != to->count(Holder::Wave) ||
       from->count(Holder::Lane) != to->count(Holder::Lane)))
    return emitOpError("cannot change the number of waves or lanes");
  return success();
}

/// Checks that `narrow` is `wide` without dimension `dim`.
static LogicalResult verifyProjection(Operation *op, Value wide, Value narrow, uint32_t dim) {
  SmallVector<int64_t> shape(shapeOf(wide));
  if (dim >= shape.size() || shape.size() < 2)
    return op->emitOpError() << "needs a tile with dimension " << dim << " and one more";
  shape.erase(shape.begin() + dim);
  if (ArrayRef(shape) != shapeOf(narrow))
    return op->emitOpError() << "needs shapes that differ by dimension " << dim << " alone";
  const Distribution *full = distributionOf(wide), *projected = distributionOf(narrow);
  if (full && projected && full->withoutDim(static_cast<int>(dim)) != *projected)
    return op->emitOpError() << "needs distributions that differ by dimension " << dim << " alone";
  return success();
}

LogicalResult ReduceOp::verify() {
  if (failed(verifyCombiner(*this, getKind(), getType().getElementType())))
    return failure();
  return verifyProjection(*this, getSource(), getResult(), getDim());
}

LogicalResult ReduceAllOp::verify() { return verifyCombiner(*this, getKind(), getType()); }

LogicalResult ScanOp::verifyRegions() {
  if (getSources().size() != getTotals().size())
    return emitOpError("needs a total for each source");
  SmallVector<Type> elements;
  for (auto [source, total] : llvm::zip_equal(getSources(), getTotals())) {
    elements.push_back(getElementTypeOrSelf(source));
    if (shapeOf(source) != shapeOf(getSources().front()) ||
        getElementTypeOrSelf(total) != elements.back())
      return emitOpError("needs sources of one shape, and totals of their element types");
    if (failed(verifyProjection(*this, source, total, getDim())))
      return failure();
  }
  return verifyCombiner(getCombiner(), getIdentity(), elements);
}

LogicalResult FoldOp::verify() {
  ArrayRef<int64_t> from = shapeOf(getSource()), to = shapeOf(getResult());
  if (from.size() != 2 || to.size() != 2 || from[0] != to[0] || from[1] < to[1])
    return emitOpError("needs tiles of two dimensions, with the same rows and no more columns");
  return verifyCombiner(*this, getKind(), getType().getElementType());
}

LogicalResult ElementOp::verify() {
  if (getView().getType().getInLds())
    return emitOpError("needs a view of global memory");
  return verifyAccess(*this, getView().getType(), getPoint(), getType(), 1);
}

LogicalResult BroadcastOp::verify() {
  return verifyProjection(*this, getResult(), getSource(), getDim());
}

static LogicalResult verifyPartial(Operation *op, Value tile, MemRefType slots) {
  Type element = slots.getElementType();
  if (getElementTypeOrSelf(tile) != element || !isStorable(element) || bytesOf(element) < 4)
    return op->emitOpError("needs a tile and slots of one type, of 32 or 64 bits");
  if (!slots.getLayout().isIdentity())
    return op->emitOpError("needs contiguous slots");
  return success();
}

LogicalResult PublishOp::verify() { return verifyPartial(*this, getTile(), getSlots().getType()); }
LogicalResult CollectOp::verify() {
  return verifyPartial(*this, getResult(), getSlots().getType());
}

LogicalResult ArriveOp::verify() {
  if (!getScratch().getDefiningOp<SharedOp>() ||
      !getScratch().getType().getElementType().isInteger(32))
    return emitOpError("needs a ck.shared of i32 as scratch");
  return success();
}
