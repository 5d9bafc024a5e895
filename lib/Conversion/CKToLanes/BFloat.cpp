#include "BFloat.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace ck;

static bool isScalarOrConstant(Value tile) {
  return isa_and_nonnull<tensor::SplatOp, arith::ConstantOp>(tile.getDefiningOp());
}

/// Arithmetic gives only quiet NaNs, and those are still NaN without their low half.
static bool isResultOfArithmetic(Value tile) {
  Operation *op = tile.getDefiningOp();
  if (isa_and_nonnull<scf::ForOp, scf::IfOp>(op)) {
    unsigned number = cast<OpResult>(tile).getResultNumber();
    auto loop = dyn_cast<scf::ForOp>(op);
    return (!loop || matchPattern(loop.getInitArgs()[number], m_AnyZeroFloat())) &&
           llvm::all_of(op->getRegions(), [&](Region &region) {
             return isResultOfArithmetic(region.front().getTerminator()->getOperand(number));
           });
  }
  if (auto reduce = dyn_cast_or_null<ReduceOp>(op))
    return reduce.getKind() == arith::AtomicRMWKind::addf &&
           shapeOf(reduce.getSource())[reduce.getDim()] > 1;
  // LLVM drops an operation with a neutral constant, and whatever the other operand is stays so.
  if (isa_and_nonnull<arith::AddFOp, arith::SubFOp, arith::MulFOp>(op))
    return llvm::none_of(op->getOperands(), isScalarOrConstant) ||
           llvm::any_of(op->getOperands(), [&](Value operand) {
             return !isScalarOrConstant(operand) && isResultOfArithmetic(operand);
           });
  return isa_and_nonnull<MmaOp>(op);
}

/// Bytes 0 to 3 are those of `low`. Spelled as a shuffle, this would be taken apart again.
static Value permuteBytes(Lane &lane, Value high, Value low, int64_t bytes) {
  return LLVM::CallIntrinsicOp::create(lane.builder, high.getType(),
                                       lane.builder.getStringAttr("llvm.amdgcn.perm"),
                                       ValueRange{high, low, lane.scalars.integer(bytes)})
      .getResult(0);
}

/// Ties go away from zero, and a NaN with its whole payload set wraps.
static Value roundRoughly(Lane &lane, Value floats) {
  ImplicitLocOpBuilder &builder = lane.builder;
  int64_t width = cast<VectorType>(floats.getType()).getNumElements();
  LaneTile source(builder, width), pairs(builder, width / 2);
  if (auto parts = floats.getDefiningOp<vector::FromElementsOp>())
    for (auto [reg, part] : llvm::enumerate(parts.getElements()))
      source.set(static_cast<int64_t>(reg), part);
  else
    source.set(source.runs(width).front(), floats);
  auto raised = [&](int64_t reg) -> Value {
    return arith::AddIOp::create(builder, bitcast(builder, source.get(reg), builder.getI32Type()),
                                 lane.scalars.integer(0x8000));
  };
  for (int64_t pair = 0; pair < width / 2; ++pair) {
    Value low = raised(2 * pair);
    pairs.set(pair, permuteBytes(lane, raised(2 * pair + 1), low, 0x07060302));
  }
  return bitcast(builder, pairs.get(pairs.runs(width / 2).front()),
                 vectorOf(width, builder.getBF16Type()));
}

/// To nearest even. There must be no signalling NaN.
static Value roundToEven(Lane &lane, Value floats) {
  ImplicitLocOpBuilder &builder = lane.builder;
  int64_t width = cast<VectorType>(floats.getType()).getNumElements();
  auto type = VectorType::get(width, builder.getI16Type());
  auto splat = [&](uint16_t value) {
    return lane.scalars.constant(DenseElementsAttr::get(type, value));
  };
  Type word = builder.getI32Type();
  LaneTile source(builder, width), highs(builder, width / 2), lows(builder, width / 2);
  source.set(source.runs(width).front(), bitcast(builder, floats, vectorOf(width, word)));
  auto pick = [&](int64_t pair, int64_t bytes) {
    return permuteBytes(lane, source.get(2 * pair + 1), source.get(2 * pair), bytes);
  };
  // The high half goes up if the low one is over 0x8000, or equal to it and the high half is odd.
  for (int64_t pair = 0; pair < width / 2; ++pair) {
    highs.set(pair, pick(pair, 0x07060302));
    Value odd = arith::AndIOp::create(builder, highs.get(pair), lane.scalars.integer(0x00010001));
    lows.set(pair, arith::OrIOp::create(builder, pick(pair, 0x05040100), odd));
  }
  Point all = highs.runs(width / 2).front();
  Value high = bitcast(builder, highs.get(all), type), low = bitcast(builder, lows.get(all), type);
  Value carry =
      arith::ShRUIOp::create(builder, LLVM::USubSat::create(builder, low, splat(1)), splat(15));
  // Saturating as unsigned and then as signed keeps a NaN of either sign from wrapping.
  Value rounded =
      arith::MaxSIOp::create(builder, LLVM::UAddSat::create(builder, high, carry), high);
  return bitcast(builder, rounded, type.clone(builder.getBF16Type()));
}

BFloatRounding ck::bfloatRoundingOf(Operation *op, const Chip &chip) {
  auto truncation = dyn_cast<arith::TruncFOp>(op);
  if (!truncation || truncation.getRoundingmode() || chip.generation == Generation::CDNA4 ||
      !getElementTypeOrSelf(truncation.getIn()).isF32() ||
      !getElementTypeOrSelf(truncation.getOut()).isBF16())
    return nullptr;
  if (truncation.getFastmath() == arith::FastMathFlags::afn)
    return roundRoughly;
  return isResultOfArithmetic(truncation.getIn()) ? roundToEven : nullptr;
}
