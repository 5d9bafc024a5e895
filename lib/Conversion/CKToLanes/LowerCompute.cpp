// The ops that work on registers, besides products: conversions, reductions and broadcasts.

#include "Lane.h"

#include "ck/Dialect/Identity.h"
#include "ck/Layout/Redistribution.h"

using namespace mlir;
using namespace ck;

Value ck::fromLane(Lane &lane, Value value, const Index &source) {
  ImplicitLocOpBuilder &builder = lane.builder;
  Type word = builder.getI32Type(),
       bits = builder.getIntegerType(value.getType().getIntOrFloatBitWidth());
  auto resize = [&](Value integer, Type type) {
    return convertScalarToDtype(builder, builder.getLoc(), integer, type, /*isUnsignedCast=*/true);
  };
  auto permute = [&](Value part) -> Value {
    const Index &own = lane.scalars.lane;
    // Two permutations of four lanes, a mirror of eight and a rotation of sixteen.
    for (auto [flipped, control] : {std::pair{1, 0xB1}, {2, 0x4E}, {7, 0x141}, {8, 0x128}})
      if (source == (own ^ flipped))
        return ROCDL::DPPUpdateOp::create(builder, word, lane.scalars.pure<LLVM::PoisonOp>(word),
                                          part, control, 0xF, 0xF, true);
    // RDNA exchanges the halves of a wave without going to LDS.
    std::optional<int64_t> half = (source - own % 16).asConstant();
    // Copying one half takes a selection too, so LDS does it if one operand leaves it the time.
    if ((half != 0 && half != 16) || lane.setup.config.lhs == Transport::Bypass)
      half.reset();
    if (!lane.setup.chip.capabilities().hasPermlaneX16 || (!half && source != (own ^ 16)))
      return ROCDL::DsBpermuteOp::create(builder, word, lane.scalars.emit(source * 4), part);
    Value other = lane.scalars.pure<ROCDL::PermlaneX16Op>(
        word, lane.scalars.pure<LLVM::PoisonOp>(word), part, lane.scalars.integer(0x76543210),
        lane.scalars.integer(0xFEDCBA98), false, false);
    if (!half)
      return other;
    Value isLow = lane.scalars.compare(arith::CmpIPredicate::ult, own, 16);
    return lane.scalars.select(isLow, *half == 0 ? part : other, *half == 0 ? other : part);
  };
  if (!bits.isInteger(64))
    return bitcast(builder, resize(permute(resize(bitcast(builder, value, bits), word)), bits),
                   value.getType());
  LaneTile halves(builder, 2);
  halves.set({0, 1}, bitcast(builder, value, vectorOf(2, word)));
  for (int64_t half : {0, 1})
    halves.set(half, permute(halves.get(half)));
  return bitcast(builder, halves.get({0, 1}), value.getType());
}

LogicalResult ck::lower(Lane &lane, ConvertOp op) {
  const Distribution &from = *distributionOf(op.getSource()), &to = *distributionOf(op.getResult());
  Redistribution plan = planRedistribution(from, to, shapeOf(op));
  if (plan.route == Redistribution::Route::Lds)
    return op.emitOpError("must go through LDS; run --ck-stage first");
  int rank = static_cast<int>(shapeOf(op).size());
  LaneTile &source = lane[op.getSource()];
  bool isHalf = op.getType().getElementTypeBitWidth() == 16;
  auto produce = [=, &lane, &source, &from, &to](LaneTile &result, ArrayRef<int64_t> registers) {
    // The lane and the register that a new register comes from.
    auto originOf = [&](int64_t reg) {
      Coordinates point = to.offsets(Holder::Lane, lane.scalars.lane, rank);
      for (auto [sum, part] : llvm::zip(point, to.offsets(Holder::Register, reg, rank)))
        sum += part;
      return std::pair(from.locate<Index>(Holder::Lane, point),
                       from.locate<Index>(Holder::Register, point));
    };
    while (!registers.empty()) {
      int64_t reg = registers.consume_front();
      const Point &sources = plan.sources[reg];
      if (plan.route == Redistribution::Route::Registers || sources.empty()) {
        result.share(reg, source, sources.empty() ? 0 : sources.front());
        continue;
      }
      auto [holder, held] = originOf(reg);
      // Two halves of a word travel together.
      if (!registers.empty() && sources.size() == 1 &&
          plan.sources[registers.front()].size() == 1 && isHalf &&
          originOf(registers.front()).first == holder) {
        Value pair = source.get({sources[0], plan.sources[registers.front()][0]});
        Value word = lane.scalars.pure<LLVM::BitcastOp>(lane.builder.getI32Type(), pair);
        result.set({reg, registers.consume_front()},
                   bitcast(lane.builder, fromLane(lane, word, holder), pair.getType()));
        continue;
      }
      Value value;
      for (int64_t candidate : sources) {
        Value moved = fromLane(lane, source.get(candidate), holder);
        value = !value ? moved
                       : lane.scalars.select(
                             lane.scalars.compare(arith::CmpIPredicate::eq, held, candidate), moved,
                             value);
      }
      result.set(reg, value);
    }
  };
  LaneTile &result = lane.define(op, produce);
  if (!lane.isInBackToBackLoop) {
    source.fillAll();
    result.fillAll();
  }
  return success();
}

/// The register of the narrow side of a reduction or broadcast that matches `reg` of the wide side.
static int64_t projected(Value wide, int dim, int64_t reg, Value narrow) {
  Point point =
      distributionOf(wide)->offsets(Holder::Register, reg, static_cast<int>(shapeOf(wide).size()));
  point.erase(point.begin() + dim);
  return distributionOf(narrow)->locate<int64_t>(Holder::Register, point);
}

/// Each term is made only when it is asked for, and so few are held at a time.
static Value combined(Lane &lane, arith::AtomicRMWKind kind, Type element,
                      ArrayRef<int64_t> registers, function_ref<Value(int64_t)> termOf) {
  using enum arith::AtomicRMWKind;
  ImplicitLocOpBuilder &builder = lane.builder;
  // On most chips, a maximum that passes NaN on takes three instructions for one term. One that
  // does not takes two terms at once, and so does a test for NaN.
  bool testsApart = (kind == maximumf || kind == minimumf) && registers.size() > 2 &&
                    bitsOf(element) >= 8 && !lane.setup.chip.capabilities().hasNanPropagatingMinMax;
  if (testsApart)
    kind = kind == maximumf ? maxnumf : minnumf;
  Value total, previous, hasNaN;
  for (auto [i, reg] : llvm::enumerate(registers)) {
    Value term = termOf(reg);
    total = total ? arith::getReductionOp(kind, builder, builder.getLoc(), total, term) : term;
    if (testsApart && (i % 2 == 1 || i + 1 == registers.size())) {
      Value here = arith::CmpFOp::create(builder, arith::CmpFPredicate::UNO, previous, term);
      hasNaN = hasNaN ? arith::OrIOp::create(builder, hasNaN, here) : here;
    }
    previous = term;
  }
  if (!testsApart)
    return total;
  Value nan = lane.scalars.constant(identityOf(kind, element));
  return lane.scalars.select(hasNaN, nan, total);
}

/// Reduces `tile` along `dims`, within each wave. Each list of `registers` gives one total.
static SmallVector<Value> reduced(Lane &lane, arith::AtomicRMWKind kind, Value tile,
                                  ArrayRef<int> dims, ArrayRef<SmallVector<int64_t>> registers) {
  const Distribution &layout = *distributionOf(tile);
  int rank = static_cast<int>(shapeOf(tile).size());
  Type element = getElementTypeOrSelf(tile);
  Value neutral = lane.scalars.constant(identityOf(kind, element));
  LaneTile &source = lane[tile];
  Coordinates start = lane.offsets(layout, rank);
  auto termOf = [&](int64_t reg) {
    Address inside;
    for (int dim : dims)
      inside.require(
          {start[dim] + layout.offsets(Holder::Register, reg, rank)[dim], shapeOf(tile)[dim]});
    return lane.scalars.select(lane.scalars.holds(inside.bounds), source.get(reg), neutral);
  };
  auto totals = llvm::map_to_vector(
      registers, [&](ArrayRef<int64_t> own) { return combined(lane, kind, element, own, termOf); });
  // A butterfly over the lane bits that step along the dimensions leaves the same total in each.
  for (int64_t bit = 1, done = 0; bit < layout.count(Holder::Lane); bit *= 2) {
    Point step = layout.offsets(Holder::Lane, bit, rank);
    if (llvm::all_of(dims, [&](int dim) { return step[dim] == 0; }))
      continue;
    done |= bit;
    Index partner = lane.scalars.lane ^ (done == 7 ? done : bit);
    for (Value &total : totals)
      total = arith::getReductionOp(kind, lane.builder, lane.builder.getLoc(), total,
                                    fromLane(lane, total, partner));
  }
  return totals;
}

LogicalResult ck::lower(Lane &lane, ReduceOp op) {
  int dim = static_cast<int>(op.getDim());
  if (distributionOf(op.getSource())->count(Holder::Wave, dim) != 1)
    return op.emitOpError("reduces across waves; run --ck-distribute first");
  Type element = op.getType().getElementType();
  if (!identityOf(op.getKind(), element))
    return op.emitOpError() << "cannot add in " << element << ", which has no zero";

  LaneTile &result = lane.define(op);
  SmallVector<SmallVector<int64_t>> registers(result.size());
  for (int64_t reg = 0; reg < lane[op.getSource()].size(); ++reg)
    registers[projected(op.getSource(), dim, reg, op)].push_back(reg);
  for (auto [reg, total] :
       llvm::enumerate(reduced(lane, op.getKind(), op.getSource(), dim, registers)))
    result.set(static_cast<int64_t>(reg), total);
  return success();
}

LogicalResult ck::lower(Lane &lane, ReduceAllOp op) {
  Value tile = op.getSource();
  auto dims = llvm::to_vector(llvm::seq(static_cast<int>(shapeOf(tile).size())));
  if (llvm::any_of(dims,
                   [&](int dim) { return distributionOf(tile)->count(Holder::Wave, dim) != 1; }))
    return op.emitOpError("reduces across waves; run --ck-distribute first");
  SmallVector<int64_t> registers = llvm::to_vector(llvm::seq(lane[tile].size()));
  Value total = reduced(lane, op.getKind(), tile, dims, registers).front();
  lane.scalars.define({op}, ROCDL::ReadfirstlaneOp::create(lane.builder, op.getType(), total));
  return success();
}

/// RDNA issues two multiply-adds at once only if their addends lie in different banks. This is
/// whether `op` gives the addends of enough of them to repay a second copy.
static bool needsTwoBanks(Lane &lane, BroadcastOp op) {
  auto user = op->hasOneUse() ? dyn_cast<math::FmaOp>(*op->user_begin()) : nullptr;
  return lane.setup.chip.capabilities().hasDualIssue && user && user.getC() == op &&
         lane.isInBackToBackLoop && getElementTypeOrSelf(user).isF32() &&
         distributionOf(op)->count(Holder::Register, static_cast<int>(op.getDim())) >= 16;
}

void ck::lower(Lane &lane, BroadcastOp op) {
  ImplicitLocOpBuilder &builder = lane.builder;
  LaneTile &result = lane.define(op), &source = lane[op.getSource()];
  LaneTile pairs(builder, 2 * source.size());
  bool isDoubled = needsTwoBanks(lane, op);
  // Empty assembly puts the copies in neighbouring registers, and keeps LLVM from merging them.
  for (int64_t reg = 0; isDoubled && reg < source.size(); ++reg) {
    Value pair = source.get({reg, reg});
    pairs.set({2 * reg, 2 * reg + 1},
              LLVM::InlineAsmOp::create(builder, pair.getType(), pair, "", "=v,0",
                                        /*has_side_effects=*/false, /*is_align_stack=*/false,
                                        LLVM::TailCallKind::None, nullptr, nullptr)
                  .getRes());
  }
  for (int64_t reg = 0; reg < result.size(); ++reg) {
    int64_t from = projected(op, static_cast<int>(op.getDim()), reg, op.getSource());
    result.share(reg, isDoubled ? pairs : source, isDoubled ? 2 * from + reg % 2 : from);
  }
}
