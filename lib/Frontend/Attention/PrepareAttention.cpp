// Before:                                   After:
//   ck.attention_backward saved(%o, %lse)     %dots = linalg.generic ins(%o, %do)
//                                             ck.attention_gradients saved(%dots, %lse)
//                                             %dk = linalg.generic ins(%partsOfDk)

#include "Fusable.h"
#include "Nest.h"
#include "Renormalize.h"
#include "Score.h"
#include "TensorMasks.h"

#include "ck/Dialect/Explain.h"
#include "ck/Dialect/Passes.h"
#include "ck/Frontend/Attention.h"

namespace ck {
#define GEN_PASS_DEF_PREPAREATTENTION
#include "ck/Generated/Passes.h.inc"
} // namespace ck

using namespace mlir;
using namespace ck;

namespace {

/// Each row loop but the queries' has workgroups of its own. Where K or V lacks such a loop, its
/// gradient comes in parts along it. Gives the map of those.
AffineMap mapOfParts(const Nest &nest, AffineMap operand) {
  const Attention &attention = nest.attention;
  std::optional<unsigned> queryLoop = findQueryLoop(attention);
  auto loops = llvm::filter_to_vector(attention.rowLoops, [&](unsigned loop) {
    return loop != queryLoop && !operand.isFunctionOfDim(loop) && staticSize(attention, loop) != 1;
  });
  for (unsigned dim = 0; dim < operand.getNumResults(); ++dim)
    loops.push_back(operand.getDimPosition(dim));
  return nest.over(loops);
}

void splitBackward(AttentionBackwardOp op) {
  Attention attention(op);
  Nest nest(attention);
  Indexed dots = nest.rowDots();
  if (Value gradient = op.getSinkGradient())
    gradient.replaceAllUsesWith(nest.sinkGradient(dots));

  std::array wanted{attention.query.map, attention.key.map, attention.value.map};
  std::array given{wanted[0], mapOfParts(nest, wanted[1]), mapOfParts(nest, wanted[2])};
  SmallVector<Type> types(op->getResults().take_front(wanted.size()).getTypes());
  for (auto [type, map, operandMap] : llvm::zip_equal(types, given, wanted))
    if (map != operandMap)
      type = nest.empty(map, nest.builder.getF32Type()).tensor.getType();
  auto gradients = AttentionGradientsOp::create(
      nest.builder, types, op.getQuery(), op.getKey(), op.getValue(), op.getExtras(), op.getSink(),
      op.getStarts(), op.getMaps(), dots.tensor, op.getLogSumExp(), op.getGradient(),
      nest.builder.getAffineMapArrayAttr({dots.map, given[0], given[1], given[2]}));
  gradients->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  gradients.getRegion().takeBody(op.getRegion());

  for (auto [old, parts, map, operandMap] :
       llvm::zip(op->getResults(), gradients->getResults(), given, wanted))
    old.replaceAllUsesWith(
        map == operandMap ? Value(parts) : nest.deliver({parts, map}, operandMap, old.getType()));
  op.erase();
}

LogicalResult prepare(Operation *op) {
  FailureOr<Chip> chip = targetOf(op);
  if (failed(chip))
    return failure();
  Attention attention(op);
  auto backward = dyn_cast<AttentionBackwardOp>(op);
  std::string reason = whyUnfused(*chip, staticSize(attention, attention.headLoops[0]),
                                  staticSize(attention, attention.valueLoops[0]),
                                  matrixInputType(attention, *chip), backward != nullptr);
  // A tile of scores takes its distribution from the product.
  Block &score = op->getRegion(0).front();
  if (reason.empty() && !dependsOn(score.back().getOperand(0), score.getArgument(0)))
    reason = "the score does not depend on the product";
  if (reason.empty()) {
    if (backward)
      splitBackward(backward);
    return success();
  }
  if (attention.pages.tensor || !attention.starts.empty())
    return op->emitOpError() << "is paged or packed, and so needs a fused kernel, but " << reason;
  explain(op->getLoc(), "attention", "attention is not fused: " + reason);
  return decomposeAttention(op);
}

struct PrepareAttention : ck::impl::PrepareAttentionBase<PrepareAttention> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (holdsKernels(function))
        continue;
      llvm::for_each(opsUnder<AttentionBackwardOp>(function), renormalizeHugeRows);
      // They are picked out first, since decomposing one frees the ops of its region.
      for (Operation *op : llvm::filter_to_vector(opsUnder<Operation *>(function),
                                                  llvm::IsaPred<AttentionOp, AttentionBackwardOp>))
        if (failed(prepare(op)))
          return signalPassFailure();
      boundTensorMasks(function);
    }
  }
};

} // namespace
