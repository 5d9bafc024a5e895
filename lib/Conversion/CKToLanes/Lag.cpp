// Lets a loop's last products run at the top of its next trip. The first trip runs them on zeros,
// and the last trip's are run after the loop.

#include "MainLoop.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace ck;

static bool movesBits(Operation *op) {
  return isa<vector::ShuffleOp, vector::ExtractOp, vector::FromElementsOp, LLVM::BitcastOp,
             arith::BitcastOp, arith::ExtUIOp, arith::ExtSIOp, arith::ExtFOp, arith::MulIOp>(op);
}

static Value accumulatorOf(Operation *matrix) {
  return *llvm::find_if(llvm::reverse(matrix->getOperands()), [&](Value operand) {
    return operand.getType() == matrix->getResult(0).getType();
  });
}

/// All the operands of an op, but for a matrix instruction's accumulator and its flags.
static SmallVector<Value> inputsOf(Operation *op) {
  return llvm::filter_to_vector(op->getOperands(), [&](Value operand) {
    return !isMatrix(op) || (operand != accumulatorOf(op) && !operand.getType().isInteger(1));
  });
}

/// Whether `value` is just bits from LDS reads. Carried into a first trip, those can be zero.
static bool comesFromLds(Value value, Operation *loop) {
  Operation *op = value.getDefiningOp();
  return op && op->getParentOp() == loop &&
         (kindOf(op) == MemoryEvent::Kind::LdsRead ||
          (movesBits(op) &&
           llvm::all_of(op->getOperands(), [&](Value v) { return comesFromLds(v, loop); })));
}

int64_t MainLoop::deferrable() const {
  auto extendsSum = [&](Operation *op) {
    if (!op->hasOneUse() || !accumulatorOf(op).hasOneUse() ||
        !llvm::all_of(inputsOf(op), [&](Value v) { return comesFromLds(v, op->getParentOp()); }))
      return false;
    Operation *user = *op->user_begin();
    return isa<scf::YieldOp>(user) || (isMatrix(user) && accumulatorOf(user) == op->getResult(0));
  };
  return llvm::find_if_not(llvm::reverse(matrix), extendsSum) - matrix.rbegin();
}

void MainLoop::defer(int64_t lag) {
  if (lag == 0)
    return;
  SmallVector<Operation *> late(matrix.end() - lag, matrix.end());
  SetVector<Value> operands;
  SetVector<Operation *> moved;
  auto include = [&](auto &self, Operation *op) -> void {
    for (Value operand : inputsOf(op))
      if (kindOf(operand.getDefiningOp()))
        operands.insert(operand);
      else if (!moved.contains(operand.getDefiningOp()))
        self(self, operand.getDefiningOp());
    moved.insert(op);
  };
  for (Operation *op : late)
    include(include, op);

  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  size_t original = loop.getNumResults();
  auto zeros = llvm::map_to_vector(operands, [&](Value operand) -> Value {
    return arith::ConstantOp::create(builder, builder.getZeroAttr(operand.getType()));
  });
  IRRewriter rewriter(builder);
  loop = cast<scf::ForOp>(
      *loop.replaceWithAdditionalYields(rewriter, zeros, /*replaceInitOperandUsesInLoop=*/false,
                                        [&](OpBuilder &, Location, ArrayRef<BlockArgument>) {
                                          return SmallVector<Value>(operands.getArrayRef());
                                        }));

  // Each sum that a late instruction ends is now yielded as it stood before the first of them.
  Operation *yield = loop.getBody()->getTerminator();
  SmallVector<std::tuple<unsigned, Value, Value>> sums;
  for (OpOperand &use : yield->getOpOperands()) {
    Value unfinished = use.get();
    while (isMatrix(unfinished.getDefiningOp()) && moved.contains(unfinished.getDefiningOp()))
      unfinished = accumulatorOf(unfinished.getDefiningOp());
    if (unfinished != use.get())
      sums.emplace_back(use.getOperandNumber(), unfinished, use.get());
  }
  auto replay = [&](ValueRange state) {
    IRMapping mapping;
    mapping.map(operands, state.drop_front(original));
    for (auto [slot, unfinished, finished] : sums)
      mapping.map(unfinished, state[slot]);
    llvm::SmallPtrSet<Operation *, 32> clones;
    for (Operation *op : moved)
      clones.insert(builder.clone(*op, mapping));
    for (auto [slot, unfinished, finished] : sums)
      state[slot].replaceUsesWithIf(mapping.lookup(finished), [&](OpOperand &use) {
        return !clones.contains(use.getOwner());
      });
    return mapping;
  };
  builder.setInsertionPointAfter(loop);
  replay(loop.getResults());
  for (auto [slot, unfinished, finished] : sums)
    yield->setOperand(slot, unfinished);
  builder.setInsertionPointToStart(loop.getBody());
  IRMapping top = replay(loop.getRegionIterArgs());

  matrix.pop_back_n(lag);
  for (Operation *op : llvm::reverse(late))
    matrix.insert(matrix.begin(), top.lookup(op));
  for (Operation *op : llvm::reverse(late))
    op->erase();
}
