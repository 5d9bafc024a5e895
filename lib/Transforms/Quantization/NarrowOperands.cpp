// Front ends dequantise first and multiply wide numbers. This finds the narrow numbers underneath,
// and gives them to the fastest instruction that holds them exactly.
//
// Before:                                  After:
//   lhs { yield sitofp(%a) * %row }          lhs { yield %a }
//   rhs { yield sitofp(%b) * %column }       rhs { yield %b }
//   { ^bb0(%sum: f32): ... }                 { ^bb0(%sum: i32, ...): sitofp(%sum) * %row * %column

#include "Factor.h"

#include "ck/Dialect/Passes.h"
#include "ck/Dialect/Subnormals.h"
#include "ck/Tuning/Problems.h"

#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace ck {
#define GEN_PASS_DEF_NARROWOPERANDS
#include "ck/Generated/Passes.h.inc"
} // namespace ck

using namespace mlir;
using namespace ck;

namespace {

/// The types that two operands are multiplied in.
struct Types {
  Type lhs, rhs;
  /// Multiply-adds per cycle.
  double rate = 0;
};

class Narrower {
public:
  Narrower(FusionOp fusion, const Chip &chip) : fusion(fusion), chip(chip), types(fusion) {}

  void run() {
    Type sum = fusion.getAccumulatorType();
    if ((!sum.isF32() && !sum.isInteger(32)) ||
        fusion.getLhsBody().front().back().getNumOperands() > 1)
      return;
    if (!fusion.getGroupEnds().has_value() && Factor(fusion, true, analysis).compressed() &&
        !Factor(fusion, false, analysis).compressed())
      exchangeOperands();
    Factor lhs(fusion, false, analysis), rhs(fusion, true, analysis);
    if (multiplySparse(lhs, rhs))
      return;
    moveFixedScales(lhs, rhs);
    removeZeroPoints(lhs, rhs, chip);
    if (!scalePartialSums(lhs, rhs)) {
      for (Factor *factor : {&lhs, &rhs})
        subtractZeroAsFloat(*factor);
      Exact a = exactProduct(lhs), b = exactProduct(rhs);
      Types chosen = choose(a, b, {});
      // What only f16 would have held is rounded to bf16, which has the range of f32.
      if (subnormals == Subnormals::Keep && a.fitsIn(types.getF16Type()) &&
          b.fitsIn(types.getF16Type()) && chosen.lhs && chosen.lhs.isF32()) {
        a = inBFloat(lhs, a);
        b = inBFloat(rhs, b);
        chosen = choose(a, b, {});
      }
      finish(lhs, rhs, a, b, chosen);
    }
  }

private:
  /// Whether the matrix unit would lose values of `number` that must be kept.
  bool isFlushed(const Exact &number, Type type) const {
    return losesSmallValues(number.type(), type, chip) ||
           (subnormals != Subnormals::Flush && type.isF16() && number.type().isF16());
  }

  static Exact inBFloat(Factor &factor, const Exact &number) {
    ImplicitLocOpBuilder builder = factor.builder();
    if (number.fitsIn(builder.getBF16Type()))
      return number;
    return {roundToBFloat(builder, number.convert(builder, builder.getF16Type()))};
  }

  /// The fastest that hold `a` and `b`, with an instruction that has the rest of what `needs` says.
  Types choose(const Exact &a, const Exact &b, Problem needs) {
    Types best;
    auto consider = [&](Type lhs, Type rhs) {
      if (!numberOf(lhs) || !numberOf(rhs) || !a.fitsIn(lhs) || !b.fitsIn(rhs) ||
          isFlushed(a, lhs) || isFlushed(b, rhs))
        return;
      std::tie(needs.input, needs.rhsInput) = std::pair(*numberOf(lhs), numberOf(rhs));
      for (const MatrixInstruction *one : needs.instructions(chip))
        if (double rate = static_cast<double>(one->m * one->n * one->k) / one->cycles;
            rate > best.rate)
          best = {lhs, rhs, rate};
    };
    bool sumsFloats = fusion.getAccumulatorType().isF32();
    if (a.type() == b.type() && isa<FloatType>(a.type()))
      consider(a.type(), b.type());
    if (needs.scaleBytes > 1 || canSumBytes(fusion))
      consider(types.getI8Type(), types.getI8Type());
    for (Type lhs : smallTypesFor(a))
      for (Type rhs : smallTypesFor(b))
        if (sumsFloats)
          consider(lhs, rhs);
    if (sumsFloats)
      for (Type type : std::array<Type, 2>{types.getF16Type(), types.getBF16Type()})
        consider(type, type);
    consider(fusion.getAccumulatorType(), fusion.getAccumulatorType());
    return best;
  }

  /// Its own, and those that it can be looked up in.
  SmallVector<Type> smallTypesFor(const Exact &number) {
    SmallVector<Type> found;
    if (isa<FloatType>(number.type()))
      found.push_back(number.type());
    if (bitsOf(number.type()) == 4)
      found.append({types.getType<Float8E4M3FNType>(), types.getType<Float8E4M3FNUZType>()});
    return found;
  }

  /// Code that is added here comes before anything that uses the sum.
  ImplicitLocOpBuilder startOfEpilogue() {
    return ImplicitLocOpBuilder::atBlockBegin(fusion.getLoc(), &fusion.getBody().front());
  }

  void finish(Factor &lhs, Factor &rhs, const Exact &a, const Exact &b, Types chosen,
              Value lhsSide = {}, Value rhsSide = {}) {
    if (!chosen.lhs)
      return;
    for (auto [factor, number, type, side] :
         {std::tuple(&lhs, a, chosen.lhs, lhsSide), {&rhs, b, chosen.rhs, rhsSide}}) {
      ImplicitLocOpBuilder builder = factor->builder();
      SmallVector<Value> values{number.convert(builder, type), side};
      factor->yield(ArrayRef(values).drop_back(!side));
    }
    if (Value sum = fusion.getBody().getArgument(0);
        chosen.lhs.isInteger() && sum.getType().isF32() && !rhsSide) {
      ImplicitLocOpBuilder builder = startOfEpilogue();
      sum.setType(builder.getI32Type());
      auto real = arith::SIToFPOp::create(builder, builder.getF32Type(), sum);
      sum.replaceAllUsesExcept(real, real);
    }
  }

  /// Only the left operand of an instruction can be sparse.
  void exchangeOperands() {
    SmallVector<Value> lhs = fusion.getLhs(), rhs = fusion.getRhs();
    fusion.getLhsMutable().assign(rhs);
    fusion.getRhsMutable().assign(lhs);
    fusion.getLhsBody().getBlocks().splice(fusion.getLhsBody().begin(),
                                           fusion.getRhsBody().getBlocks());
    fusion.getLhsBody().back().moveBefore(&fusion.getRhsBody(), fusion.getRhsBody().end());
    Value m = fusion.getM();
    fusion.getMMutable().assign(fusion.getN());
    fusion.getNMutable().assign(m);
    for (MutableOperandRange views : {fusion.getInsMutable(), fusion.getOutsMutable()})
      for (OpOperand &view : views)
        view.set(overResult(
            fusion, view.get(),
            {types.getAffineDimExpr(0), types.getAffineDimExpr(2), types.getAffineDimExpr(1)}));
  }

  bool multiplySparse(Factor &lhs, Factor &rhs) {
    std::optional<Compressed> sparse = lhs.compressed();
    if (!sparse)
      return false;
    Exact dense = Exact::of(rhs.whole());
    Types chosen = choose(sparse->value, dense, {.isSparse = true});
    finish(lhs, rhs, sparse->value, dense, chosen, sparse->position);
    return chosen.lhs != nullptr;
  }

  /// In f32.
  static Value productOf(ImplicitLocOpBuilder &builder, ArrayRef<Value> factors) {
    Value product;
    for (Value factor : factors) {
      factor = Exact{factor}.convert(builder, builder.getF32Type());
      product = product ? arith::MulFOp::create(builder, product, factor) : factor;
    }
    return product ? product : arith::ConstantOp::create(builder, builder.getF32FloatAttr(1));
  }

  /// The scales meet each other before the sum does, since a huge one may make up for a tiny one.
  void moveFixedScales(Factor &lhs, Factor &rhs) {
    Value sum = fusion.getBody().getArgument(0);
    auto uses = llvm::to_vector(llvm::make_pointer_range(sum.getUses()));
    ImplicitLocOpBuilder epilogue = startOfEpilogue();
    SmallVector<Value> scales;
    for (Factor *factor : {&lhs, &rhs}) {
      Scaled parts = factor->scaled();
      if (parts.fixed.empty())
        continue;
      for (Value scale : parts.fixed)
        scales.push_back(factor->inEpilogue(scale, epilogue));
      ImplicitLocOpBuilder own = factor->builder();
      parts.varying.insert(parts.varying.begin(), parts.core.convert(own, own.getF32Type()));
      factor->yield(productOf(own, parts.varying));
    }
    if (scales.empty())
      return;
    scales.push_back(sum);
    Value scaled = productOf(epilogue, scales);
    // A sum of no terms never meets its scales, which may be NaN.
    if (getConstantIntValue(fusion.getK()).value_or(0) == 0) {
      Value k = arith::IndexCastOp::create(epilogue, epilogue.getI32Type(), fusion.getK());
      Value isEmpty = arith::CmpIOp::create(epilogue, arith::CmpIPredicate::eq, k,
                                            arith::ConstantIntOp::create(epilogue, 0, 32));
      scaled = arith::SelectOp::create(epilogue, isEmpty, productOf(epilogue, sum), scaled);
    }
    for (OpOperand *use : uses)
      use->set(scaled);
  }

  /// Null unless the only scale is an E8M0.
  static Value powerOfTwo(const Scaled &parts) {
    Value scale = parts.varying.size() == 1 ? Exact::of(parts.varying.front()).value : Value();
    return scale && isa<Float8E8M0FNUType>(scale.getType()) ? scale : Value();
  }

  /// Nibbles become floats several at a time, but only before any arithmetic on them.
  static void subtractZeroAsFloat(Factor &factor) {
    Scaled parts = factor.scaled();
    auto difference = parts.core.value.getDefiningOp<arith::SubIOp>();
    APInt zero;
    if (parts.varying.empty() || !difference || bitsOf(difference.getType()) < 8 ||
        !matchPattern(difference.getRhs(), m_ConstantInt(&zero)) || zero.ugt(16))
      return;
    Exact nibble = Exact::of(difference.getLhs());
    for (Operation *user : llvm::to_vector(difference->getUsers())) {
      Type type = user->getNumResults() ? user->getResult(0).getType() : Type();
      if (bitsOf(nibble.type()) != 4 || !isa<arith::SIToFPOp>(user) || bitsOf(type) < 16)
        continue;
      ImplicitLocOpBuilder builder(user->getLoc(), user);
      Value number = nibble.convert(builder, type);
      auto offset = builder.getFloatAttr(type, zero.roundToDouble());
      user->getResult(0).replaceAllUsesWith(
          arith::SubFOp::create(builder, number, arith::ConstantOp::create(builder, offset)));
    }
  }

  /// The arithmetic that dequantises to bf16, and what it starts from.
  struct Dequantization {
    /// In f32. No chip has arithmetic in bf16, and rounding after each op would cost more than the
    /// op.
    Value unrounded(ImplicitLocOpBuilder &builder, Value value, int depth = 3) {
      Exact number = Exact::of(value);
      Operation *op = uncast(value).getDefiningOp();
      Type single = builder.getF32Type();
      if (depth == 0 || !isa_and_nonnull<arith::AddFOp, arith::SubFOp, arith::MulFOp>(op) ||
          !llvm::is_contained({16, 32}, bitsOf(op->getResult(0).getType()))) {
        hasSmallNumber |= bitsOf(number.type()) <= 8;
        hasWideNumber |= bitsOf(number.type()) > 16 && !matchPattern(number.value, m_Constant());
        return number.convert(builder, single);
      }
      std::array operands{unrounded(builder, op->getOperand(0), depth - 1),
                          unrounded(builder, op->getOperand(1), depth - 1)};
      return builder.create(op->getLoc(), op->getName().getIdentifier(), operands, single)
          ->getResult(0);
    }

    /// Without its conversions between bf16 and f32.
    static Value uncast(Value value) {
      while (isa_and_nonnull<arith::ExtFOp, arith::TruncFOp>(value.getDefiningOp()) &&
             isa<BFloat16Type, Float32Type>(value.getDefiningOp()->getOperand(0).getType()))
        value = value.getDefiningOp()->getOperand(0);
      return value;
    }

    bool hasSmallNumber = false, hasWideNumber = false;
  };

  /// A small number times a power of two loses nothing in bf16, which has f32's range.
  Exact exactProduct(Factor &factor) {
    Scaled parts = factor.scaled();
    Exact whole = Exact::of(factor.whole());
    if (!powerOfTwo(parts) && whole.type().isBF16()) {
      ImplicitLocOpBuilder builder = factor.builder();
      Dequantization code;
      auto rounded =
          arith::TruncFOp::create(builder, whole.type(), code.unrounded(builder, whole.value));
      // Ties may then round away from zero, which would lose only an f32's NaN.
      if (!code.hasWideNumber)
        rounded.setFastmath(arith::FastMathFlags::afn);
      if (code.hasSmallNumber)
        return {rounded};
    }
    if (!powerOfTwo(parts) || !whole.type().isF32() || !parts.core.fitsIn(types.getBF16Type()))
      return whole;
    ImplicitLocOpBuilder builder = factor.builder();
    Value core = parts.core.convert(builder, builder.getBF16Type());
    return {arith::MulFOp::create(builder, core,
                                  Exact{powerOfTwo(parts)}.convert(builder, core.getType()))};
  }

  bool scalePartialSums(Factor &lhs, Factor &rhs) {
    Scaled a = lhs.scaled(), b = rhs.scaled();
    int64_t block = std::min(a.block, b.block);
    if (a.varying.empty() && b.varying.empty())
      return false;
    auto isMx = [](const Scaled &parts) { return parts.varying.empty() || powerOfTwo(parts); };
    Types chosen;
    if (isMx(a) && isMx(b) && block % mxBlock == 0)
      chosen = choose(a.core, b.core, {.scaleBlock = mxBlock, .scaleBytes = 1});
    bool isNative = chosen.lhs != nullptr;
    if (!isNative) {
      // The vector unit's share is worth its while only for a faster instruction, in long blocks.
      chosen = choose(a.core, b.core, {.scaleBlock = block, .scaleBytes = 4});
      double plain = choose(exactProduct(lhs), exactProduct(rhs), {}).rate;
      constexpr int64_t longBlock = 128;
      if (chosen.rate <= plain * (block < longBlock ? 2 : 1))
        return false;
    }
    auto scaleOf = [&](Factor &factor, const Scaled &parts) -> Value {
      ImplicitLocOpBuilder builder = factor.builder();
      if (!isNative)
        return productOf(builder, parts.varying);
      return parts.varying.empty() ? arith::ConstantOp::create(
                                         builder, builder.getFloatAttr(builder.getF8E8M0Type(), 1))
                                   : powerOfTwo(parts);
    };
    Value left = scaleOf(lhs, a), right = scaleOf(rhs, b);
    fusion.setScaleRowsAttr(types.getDenseI64ArrayAttr(
        {std::min(lhs.runOf(left, 1), longestRun), std::min(rhs.runOf(right, 1), longestRun)}));
    finish(lhs, rhs, a.core, b.core, chosen, left, right);
    fusion.setScaleBlockAttr(types.getI64IntegerAttr(isNative ? mxBlock : block));
    transposeScales(fusion, chip, analysis);
    return true;
  }

  FusionOp fusion;
  const Chip &chip;
  Subnormals subnormals = subnormalsOf(fusion, chip);
  Builder types;
  IndexAnalysis analysis;
};

struct NarrowOperands : ck::impl::NarrowOperandsBase<NarrowOperands> {
  void runOnOperation() override {
    FailureOr<Chip> chip = targetOf(getOperation());
    if (failed(chip))
      return signalPassFailure();
    if (llvm::any_of(opsUnder<Operation *>(getOperation()),
                     llvm::IsaPred<arith::ScalingExtFOp, arith::ScalingTruncFOp>)) {
      RewritePatternSet patterns(&getContext());
      arith::populateExpandScalingExtTruncPatterns(patterns);
      walkAndApplyPatterns(getOperation(), std::move(patterns));
    }
    for (FusionOp fusion : opsUnder<FusionOp>(getOperation()))
      if (fusion.isProduct())
        Narrower(fusion, *chip).run();
  }
};

} // namespace
