#include "ck/Dialect/CK.h"

using namespace mlir;
using namespace ck;

LogicalResult PickRowsOp::verify() {
  ArrayRef<int64_t> all = shapeOf(getSource());
  if (ShapedType::isDynamic(all[0]) || all[0] == 0 || shapeOf(getEnds())[0] != all[0])
    return emitOpError("needs a static number of groups, at least one, and an end for each");
  if (shapeOf(getResult()) != all.drop_front())
    return emitOpError("needs a result in the shape of one group's matrix");
  return success();
}
