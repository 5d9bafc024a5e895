// A product of tiles, as a sequence of matrix instructions.

#include "Multiply.h"

using namespace mlir;
using namespace ck;

namespace {

/// An operand's registers, in the vectors that instructions take, found by their row and their k.
class Fragments {
public:
  /// The registers of `side` are in the same order, with as many for each fragment.
  Fragments(Lane &lane, const MatrixInstruction &instruction, const Distribution &unit,
            Value operand, Value side, int64_t span)
      : lane(lane), instruction(instruction), operand(operand), side(side) {
    for (Point &registers : lane[operand].runs(unit.count(Holder::Register))) {
      Point at = distributionOf(operand)->offsets(Holder::Register, registers.front(), 2);
      rows.insert(at[0]);
      steps.insert(at[1] * span);
      fragments[{at[0], at[1] * span}].first = std::move(registers);
    }
  }

  Fragment at(int64_t row, int64_t k) {
    auto &[registers, fragment] = fragments[{row, k}];
    if (fragment.value)
      return fragment;
    Value extra;
    if (side)
      extra = instruction.takesScales() ? lane[side].get(registers.front() / std::ssize(registers))
                                        : lane[side].get(registers);
    return fragment = prepareFragment(lane, instruction, lane[operand].get(registers), extra);
  }

  SetVector<int64_t> rows, steps;

private:
  Lane &lane;
  const MatrixInstruction &instruction;
  Value operand, side;
  DenseMap<std::pair<int64_t, int64_t>, std::pair<Point, Fragment>> fragments;
};

} // namespace

LogicalResult ck::lower(Lane &lane, MmaOp op) {
  const MatrixInstruction *instruction =
      findInstruction(lane.setup.chip, op.getInstruction().value_or(""));
  const Distribution &layout = *distributionOf(op.getResult());
  int rank = static_cast<int>(shapeOf(op).size());
  if (!instruction ||
      !instruction->fits(*distributionOf(op.getLhs()), *distributionOf(op.getRhs()), layout, rank))
    return op.emitOpError(
        "has distributions that do not fit its instruction; run --ck-distribute first");

  Fragments lhs(lane, *instruction, instruction->lhs(), op.getLhs(), op.getLhsSide(),
                op.isSparse() ? 2 : 1);
  Fragments rhs(lane, *instruction, instruction->rhs(), op.getRhs(), op.getRhsSide(), 1);
  LaneTile &result = lane.define(op);
  DenseMap<std::pair<int64_t, int64_t>, std::pair<Point, Value>> sums;
  for (Point &registers : result.runs(instruction->result().count(Holder::Register))) {
    Point at = layout.offsets(Holder::Register, registers.front(), rank);
    sums[{at[rank - 2], at[rank - 1]}] = {registers, lane[op.getAccumulator()].get(registers)};
  }

  // A slice is the steps of k that arrive in one read. Within it, the operand with fewer fragments
  // stays in registers while the other streams past, and so the fewest are live at once.
  int64_t slice = std::min(distributionOf(op.getRhs())->run(1),
                           widestVector(getElementTypeOrSelf(op.getRhs())));
  bool lhsStreams = lhs.rows.size() >= rhs.rows.size();
  for (ArrayRef<int64_t> rest = lhs.steps.getArrayRef(); !rest.empty();) {
    ArrayRef<int64_t> steps =
        rest.take_while([&](int64_t k) { return k / slice == rest.front() / slice; });
    rest = rest.drop_front(steps.size());
    for (int64_t outer : (lhsStreams ? lhs : rhs).rows)
      for (int64_t k : steps)
        for (int64_t inner : (lhsStreams ? rhs : lhs).rows) {
          auto [m, n] = lhsStreams ? std::pair(outer, inner) : std::pair(inner, outer);
          Fragment a = lhs.at(m, k), b = rhs.at(n, k);
          Value &sum = sums[{m, n}].second;
          sum = multiplyAdd(lane, *instruction, a, b, sum);
        }
  }
  for (auto &[registers, sum] : llvm::make_second_range(sums))
    result.set(registers, sum);
  return success();
}
