#include "Sums.h"

using namespace mlir;

bool ck::onlySums(scf::ForOp loop) {
  for (auto [argument, yielded] : llvm::zip(loop.getRegionIterArgs(), loop.getYieldedValues())) {
    Value sum = yielded;
    for (; sum.hasOneUse() && sum.getDefiningOp<MmaOp>();)
      sum = sum.getDefiningOp<MmaOp>().getAccumulator();
    if (sum != argument || !sum.hasOneUse())
      return false;
  }
  auto isOwnBuffer = [&](Value view) {
    return view.getDefiningOp<SharedOp>() && !loop.isDefinedOutsideOfLoop(view);
  };
  return loop.getNumResults() > 0 && llvm::all_of(*loop.getBody(), [&](Operation &op) {
           if (auto store = dyn_cast<StoreOp>(op))
             return isOwnBuffer(store.getView());
           if (auto copy = dyn_cast<CopyOp>(op))
             return isOwnBuffer(copy.getBuffer());
           return op.getNumRegions() == 0 && (isa<LoadOp, SharedOp>(op) || isMemoryEffectFree(&op));
         });
}

Value ck::zeroTile(ImplicitLocOpBuilder &builder, Type type) {
  return arith::ConstantOp::create(builder, builder.getZeroAttr(type));
}

Value ck::addSums(ImplicitLocOpBuilder &builder, Value a, Value b) {
  if (isa<FloatType>(getElementTypeOrSelf(a)))
    return arith::AddFOp::create(builder, a, b);
  return arith::AddIOp::create(builder, a, b);
}
