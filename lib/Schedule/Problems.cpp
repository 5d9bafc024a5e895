#include "ck/Schedule/Problems.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace ck;

int64_t ck::elementBytes(Value view) {
  return bytesOf(cast<ViewType>(view.getType()).getElementType());
}

int64_t ck::vectorWidth(Value view, int dim, IndexAnalysis &analysis) {
  const View &chain = analysis.viewOf(view);
  return chain.shape[dim] == 1 ? 1
                               : chain.contiguity(dim, 16 / elementBytes(view), analysis.context);
}

bool ck::hasStaticSizes(FusionOp fusion) {
  return llvm::all_of(fusion->getOperands().take_front(4),
                      [](Value size) { return getConstantIntValue(size).has_value(); });
}

/// Broadcast and computed operands cost no traffic to speak of.
static bool isStreamed(Value view, IndexAnalysis &analysis) {
  const View &chain = analysis.viewOf(view);
  return !isa<IotaOp>(rootOf(view)) && llvm::all_of(ArrayRef{1, 2}, [&](int dim) {
    return chain.shape[dim] == 1 || chain.dependsOn(dim, analysis.context);
  });
}

static Problem::Operand describeOperand(ValueRange views, Region &region, IndexAnalysis &analysis) {
  Problem::Operand operand{.bytes = 0, .width = 1};
  for (Value view : views) {
    if (isa<IotaOp>(rootOf(view)))
      continue;
    operand.bytes += isStreamed(view, analysis) ? elementBytes(view) : 0;
    for (int dim : {2, 1}) {
      int64_t width = vectorWidth(view, dim, analysis);
      if (width <= operand.width)
        continue;
      std::optional<Index> pitch = analysis.viewOf(view).stride(3 - dim, analysis.context);
      std::tie(operand.width, operand.alongK) = std::pair(width, dim == 2);
      operand.alignment = pitch && pitch->asConstant()
                              ? std::gcd(pitch->constant() * elementBytes(view), 128)
                              : 128;
    }
  }
  operand.bytes = std::max<int64_t>(operand.bytes, 1);
  operand.isPlain =
      region.empty() || (views.size() == 1 && region.front().without_terminator().empty());
  return operand;
}

Problem ck::describeProblem(FusionOp fusion, IndexAnalysis &analysis) {
  // Large enough for several rounds of the largest tiles, and a multiple of none of them.
  constexpr int64_t large = 8200, deep = 4096;
  auto likely = [](Value size, int64_t guess) { return getConstantIntValue(size).value_or(guess); };
  Problem problem{.size = {likely(fusion.getM(), large), likely(fusion.getN(), large),
                           likely(fusion.getK(), deep)},
                  .lhs = describeOperand(fusion.getLhs(), fusion.getLhsBody(), analysis),
                  .rhs = describeOperand(fusion.getRhs(), fusion.getRhsBody(), analysis),
                  .epilogueBytes = 0,
                  .epilogueOps = 0};
  problem.batch =
      likely(fusion.getBatch(),
             std::max<int64_t>(1, large * large /
                                      std::max<int64_t>(problem.size.m * problem.size.n, 4096)));
  if (fusion.isProduct())
    problem.input =
        numberOf(fusion.getLhsBody().front().back().getOperand(0).getType()).value_or(Number::F32);
  for (Value view : llvm::concat<Value>(fusion.getIns(), fusion.getOuts()))
    problem.epilogueBytes += isStreamed(view, analysis) ? elementBytes(view) : 0;
  for (Operation &op : fusion.getBody().front().without_terminator())
    problem.epilogueOps +=
        isa<math::MathDialect>(op.getDialect()) ? 20 : !isa<arith::ConstantOp>(op);
  return problem;
}
