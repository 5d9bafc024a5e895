#include "ck/Dialect/CK.h"

using namespace mlir;
using namespace ck;

static SmallVector<Type> elementTypes(ValueRange views) {
  return llvm::map_to_vector(
      views, [](Value view) { return cast<ViewType>(view.getType()).getElementType(); });
}

static ValueRange yielded(Region &region) { return region.front().back().getOperands(); }

LogicalResult FusionOp::verifyRegions() {
  for (Value view : getOperands().drop_front(4))
    if (auto type = cast<ViewType>(view.getType()); type.getRank() != 3 || type.getInLds())
      return emitOpError("needs global views of rank 3");
  if (isProduct() ? isElementwise() || getCombiner() : isElementwise() == getCombiner().has_value())
    return emitOpError("needs lhs and rhs, lhs and a combiner, or none of them");
  for (Region &region : getOperation()->getRegions())
    if (!region.empty() && !isa<YieldOp>(region.front().back()))
      return emitOpError("needs regions that end in ck.yield");

  for (auto [region, views] : {std::pair(&getLhsBody(), getLhs()), {&getRhsBody(), getRhs()}})
    if (region->empty() ? !views.empty()
                        : !llvm::equal(region->getArgumentTypes(), elementTypes(views)) ||
                              yielded(*region).size() != 1)
      return emitOpError("needs lhs and rhs to take an element of each view and yield one value");
  if (isProduct() && yielded(getLhsBody()).getTypes() != yielded(getRhsBody()).getTypes())
    return emitOpError("needs lhs and rhs to yield one type");

  size_t sums = isElementwise() ? 0 : 1;
  if (getBody().getNumArguments() < sums ||
      !llvm::equal(llvm::drop_begin(getBody().getArgumentTypes(), sums), elementTypes(getIns())))
    return emitOpError("needs its body to take the sum, if any, and an element of each of ins");
  if (!llvm::equal(yielded(getBody()).getTypes(), elementTypes(getOuts())))
    return emitOpError("needs its body to yield an element for each of outs");
  return success();
}

LogicalResult KernelOp::verifyRegions() {
  if (getGrid().empty() || !llvm::equal(getBody()->getArgumentTypes(), getGrid().getTypes()))
    return emitOpError("needs a grid, and an index argument for each of its dimensions");
  if (!getWork().empty() && getWork().size() != 2)
    return emitOpError("states its work as operations and bytes");
  if (getOperation()->getParentOfType<KernelOp>())
    return emitOpError("cannot be inside another kernel");
  return success();
}
