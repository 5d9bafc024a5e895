// The sum of (a - x)(b - y) over k is
//
//   sum(a b) - y sum(a) - x (sum(b) - k y)
//
// and only the first term needs the full product. An unsigned byte is a signed one plus 128.

#include "Factor.h"

#include "ck/Dialect/Fusion.h"
#include "ck/Dialect/Passes.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace ck;

/// The multiply-adds on each compute unit that repay the launches.
static constexpr double leastWork = 1e6;

/// A kernel before the fusion multiplies the operand by ones. Gives an element of its result.
static Value sumOfRow(const Factor &factor) {
  FusionOp fusion = factor.fusion;
  ImplicitLocOpBuilder host(fusion.getLoc(), fusion);
  Type word = host.getI32Type();
  Value rows = Scalar(host, resultSizesOf(fusion)[1 + factor.isRhs]), one = Scalar(host, 1);
  auto [shape, dynamic] =
      decomposeMixedValues(getAsOpFoldResult(ValueRange{fusion.getBatch(), rows, one}));
  Value buffer = memref::AllocOp::create(host, MemRefType::get(shape, word), dynamic);
  Value view = BufferOp::create(
      host, ViewType::get(host.getContext(), shape, word, /*inLds=*/false), buffer, dynamic);
  auto sums = FusionOp::create(
      host, (fusion.getName() + (factor.isRhs ? "_columns" : "_rows")).str(), fusion.getBatch(),
      rows, one, fusion.getK(), factor.isRhs ? fusion.getRhs() : fusion.getLhs(), ValueRange(),
      ValueRange(), view, nullptr);
  IRMapping mapping;
  fusion->getRegion(factor.isRhs).cloneInto(&sums.getLhsBody(), mapping);
  host.createBlock(&sums.getRhsBody());
  YieldOp::create(host, arith::ConstantIntOp::create(host, 1, 8).getResult());
  YieldOp::create(host,
                  host.createBlock(&sums.getBody(), {}, word, fusion.getLoc())->getArguments());
  return addRowInput(fusion, view, factor.isRhs);
}

/// Whether anything is left to subtract from the operand once it is a signed byte.
static bool leavesOffset(const Shifted &side) {
  bool flips = !side.core.fitsIn(IntegerType::get(side.core.value.getContext(), 8));
  if (!side.zero)
    return flips;
  Exact zero = Exact::of(side.zero);
  APInt constant;
  return !matchPattern(zero.value, m_ConstantInt(&constant)) || !zero.isSigned ||
         constant.getSExtValue() != (flips ? 128 : 0);
}

void ck::removeZeroPoints(Factor &lhs, Factor &rhs, const Chip &chip) {
  FusionOp fusion = lhs.fusion;
  std::array factors{&lhs, &rhs};
  std::array sides{Shifted::of(lhs.whole()), Shifted::of(rhs.whole())};
  // Phases skip inserted zeros, which must then stay zero.
  if (!canSumBytes(fusion) || !phasesOf(fusion).empty())
    return;
  for (auto [factor, side] : llvm::zip(factors, sides))
    if (!side || (side->zero && !factor->isFixed(side->zero)) ||
        (leavesOffset(*side) && !isLarge(fusion, chip, leastWork)))
      return;

  Value sum = fusion.getBody().getArgument(0);
  Type type = sum.getType();
  auto uses = llvm::to_vector(llvm::make_pointer_range(sum.getUses()));
  auto epilogue = ImplicitLocOpBuilder::atBlockBegin(fusion.getLoc(), &fusion.getBody().front());
  ArithBuilder math(epilogue, fusion.getLoc());
  auto widened = [&](Value value) { return Exact{value}.convert(epilogue, type); };
  std::array<Value, 2> zeros;
  for (auto [factor, side, zero] : llvm::zip(factors, sides, zeros)) {
    ImplicitLocOpBuilder own = factor->builder();
    Value byte = side->core.convert(own, own.getI8Type());
    bool flips = !side->core.fitsIn(own.getI8Type());
    if (leavesOffset(*side))
      zero = math.sub(widened(side->zero ? factor->inEpilogue(side->zero, epilogue)
                                         : arith::ConstantIntOp::create(epilogue, 0, 32)),
                      widened(arith::ConstantIntOp::create(epilogue, flips ? 128 : 0, 32)));
    factor->yield(flips
                      ? arith::XOrIOp::create(own, byte, arith::ConstantIntOp::create(own, -128, 8))
                      : byte);
  }

  auto [x, y] = zeros;
  if (y)
    sum = math.sub(sum, math.mul(y, widened(sumOfRow(lhs))));
  if (x) {
    Value rest = widened(sumOfRow(rhs));
    if (y)
      rest = math.sub(rest, math.mul(y, widened(arith::IndexCastOp::create(
                                            epilogue, epilogue.getI32Type(), fusion.getK()))));
    sum = math.sub(sum, math.mul(x, rest));
  }
  for (OpOperand *use : uses)
    use->set(sum);
}
