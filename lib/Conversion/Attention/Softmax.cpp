#include "Softmax.h"

#include "Score.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace ck;
using Miss = Softmax::Miss;

static constexpr double infinity = std::numeric_limits<double>::infinity();

template <typename... Ops>
static Operation *as(Value value) {
  Operation *op = uncast(value).getDefiningOp();
  return isa_and_nonnull<Ops...>(op) ? op : nullptr;
}

static Value operandOf(Operation *op, unsigned index) { return uncast(op->getOperand(index)); }

static bool isFinite(Value value) { return std::isfinite(constantOf(value).value_or(infinity)); }

std::optional<Softmax::Reduced> Softmax::alongKeys(Value value) {
  const Trace::Leaf *leaf = trace.leafOf(uncast(value));
  std::optional<Reducer> reducer = leaf ? Reducer::of(leaf->tensor.getDefiningOp()) : std::nullopt;
  if (!reducer || trace.variesAlong(value, keyAxis))
    return std::nullopt;
  OpOperand *init = reducer->op.getDpsInitOperand(0);
  Placement loops = loopsAround(*init, leaf->placement);
  loops[reducer->loop] = {keyAxis};
  return Reduced{reducer->combiner, uncast(trace.scalar(reducer->op, reducer->term, loops)),
                 trace.element(init->get(), leaf->placement)};
}

Miss Softmax::matchTop(Value value) {
  if (std::optional<Reduced> reduced = alongKeys(value);
      reduced && isa<arith::MaximumFOp, arith::MaxNumFOp>(reduced->combiner) &&
      reduced->term == score) {
    maximum = constantOf(reduced->initial) == -infinity ? uncast(value) : Value();
    topIsFinite = isFinite(reduced->initial);
    return {};
  }
  // Raising the maximum, or replacing it in a masked row, changes no weight.
  if (Operation *op = as<arith::MaximumFOp, arith::MaxNumFOp, arith::SelectOp>(value))
    for (unsigned side : {0, 1}) {
      ValueRange sides = op->getOperands().take_back(2);
      if (matchTop(sides[side]) ||
          (isa<arith::SelectOp>(op) && !tellsMaskedRows(op->getOperand(0), side == 1)))
        continue;
      topIsFinite |= isFinite(sides[1 - side]);
      return {};
    }
  return "what is subtracted from the scores is not their maximum along the keys";
}

Miss Softmax::matchNumerator(Value value) {
  Operation *exponential = as<math::ExpOp>(value);
  if (!exponential)
    return "the weights are not exponentials divided by their sum";
  numerator = uncast(value);
  score = operandOf(exponential, 0);
  top = {};
  Operation *difference = as<arith::SubFOp>(score);
  if (!difference || trace.variesAlong(difference->getOperand(1), keyAxis))
    return {};
  score = operandOf(difference, 0);
  top = operandOf(difference, 1);
  return matchTop(top);
}

Miss Softmax::matchTotal(Value value) {
  auto isSum = [&](Value part) {
    std::optional<Reduced> reduced = alongKeys(part);
    sum = trace.leafOf(uncast(part));
    return reduced && isa<arith::AddFOp>(reduced->combiner) && reduced->term == numerator &&
           constantOf(reduced->initial) == 0;
  };
  total = uncast(value);
  sink = {};
  if (isSum(total))
    return {};
  if (Operation *op = as<arith::AddFOp>(total))
    for (unsigned side : {0, 1}) {
      Operation *exponential = as<math::ExpOp>(op->getOperand(1 - side));
      if (!exponential || !isSum(op->getOperand(side)))
        continue;
      sink = operandOf(exponential, 0);
      Operation *difference = as<arith::SubFOp>(sink);
      if (top)
        sink = difference && operandOf(difference, 1) == top ? operandOf(difference, 0) : Value();
      if (sink && !trace.variesAlong(sink, keyAxis))
        return {};
    }
  return "the exponentials are not divided by their sum along the keys";
}

bool Softmax::tellsMaskedRows(Value condition, bool sense) {
  // Whether `test` is `sense` exactly where `value` equals `number`.
  auto compares = [](Value test, bool sense, Value value, double number) {
    auto op = test.getDefiningOp<arith::CmpFOp>();
    return op && value &&
           op.getPredicate() == (sense ? arith::CmpFPredicate::OEQ : arith::CmpFPredicate::UNE) &&
           uncast(op.getLhs()) == value && constantOf(op.getRhs()) == number;
  };
  if (auto flip = condition.getDefiningOp<arith::XOrIOp>();
      flip && matchPattern(flip.getRhs(), m_One()))
    return tellsMaskedRows(flip.getLhs(), !sense);
  if (std::optional<Reduced> reduced = alongKeys(condition))
    return (sense ? isa<arith::AndIOp>(reduced->combiner) && matchPattern(reduced->initial, m_One())
                  : isa<arith::OrIOp>(reduced->combiner) &&
                        matchPattern(reduced->initial, m_Zero())) &&
           compares(reduced->term, sense, score, -infinity);
  return compares(condition, sense, maximum, -infinity) ||
         (topIsFinite && !sink && compares(condition, sense, total, 0));
}

Miss Softmax::matchQuotient(Value value, function_ref<Miss(Value)> accept) {
  isSafe = false;
  if (Operation *select = as<arith::SelectOp>(value))
    for (unsigned zero : {1, 2})
      if (constantOf(select->getOperand(zero)) == 0) {
        if (Miss miss = matchQuotient(select->getOperand(3 - zero), accept))
          return miss;
        isSafe = tellsMaskedRows(select->getOperand(0), zero == 1);
        return isSafe ? Miss() : "some weights are set to zero after the softmax";
      }
  auto match = [&](Value dividend, Value divisor) {
    Miss miss = accept(dividend);
    return miss ? miss : matchTotal(divisor);
  };
  if (Operation *quotient = as<arith::DivFOp>(value))
    return match(quotient->getOperand(0), quotient->getOperand(1));
  if (Operation *product = as<arith::MulFOp>(value))
    for (unsigned side : {0, 1})
      if (Operation *inverse = as<arith::DivFOp>(product->getOperand(side));
          inverse && constantOf(inverse->getOperand(0)) == 1)
        return match(product->getOperand(1 - side), inverse->getOperand(1));
  Operation *last = uncast(value).getDefiningOp();
  return last ? ("the weights end in '" + last->getName().getStringRef() +
                 "', not in a division by their sum")
                    .str()
              : "the weights pass through an op that is neither elementwise nor a reshape of rows";
}

bool Softmax::isLogSumExp(Value value) const {
  auto isLogarithm = [&](Value part) {
    Operation *logarithm = as<math::LogOp>(part);
    return logarithm && operandOf(logarithm, 0) == total;
  };
  // In a row that is wholly masked, this may give minus infinity where the IR says NaN.
  Operation *op = as<arith::AddFOp>(value);
  return top ? op && llvm::any_of(ArrayRef{0U, 1U},
                                  [&](unsigned side) {
                                    return operandOf(op, side) == top &&
                                           isLogarithm(op->getOperand(1 - side));
                                  })
             : isLogarithm(value);
}
