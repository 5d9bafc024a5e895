// Matrix instructions, barriers, writes and global loads keep their order. Each LDS read goes just
// far enough ahead of its product to cover its latency. The arithmetic that a product waits for is
// spread among the products before it, so that the matrix and vector units work together.

#include "ChainOrder.h"

#include "Lane.h"
#include "MainLoop.h"

using namespace mlir;
using namespace ck;
using Kind = MemoryEvent::Kind;

static double knob(const char *name, double otherwise) {
  const char *text = getenv(name);
  return text ? atof(text) : otherwise;
}

namespace {

/// Whether `op` only names registers.
bool isFree(Operation *op) {
  return isa<vector::ExtractOp, vector::FromElementsOp, vector::ShuffleOp, LLVM::BitcastOp,
             LLVM::GEPOp, arith::ConstantOp>(op);
}

/// Upstream gives a call of an intrinsic unknown effects. Those in a lane's loop have none.
bool isArithmeticOnly(Operation *op) {
  return !isMatrix(op) && op->getNumRegions() == 0 &&
         (isPure(op) || isa<LLVM::CallIntrinsicOp, ROCDL::PermlaneX16Op>(op));
}

/// The ops between two branches.
class Stretch {
public:
  Stretch(ArrayRef<Operation *> ops, Operation *end, const KernelSetup &setup)
      : ops(ops), end(end), setup(setup), pending(ops.begin(), ops.end()) {
    Operation *barrier = nullptr;
    for (Operation *op : ops) {
      if (kindOf(op) == Kind::LdsRead)
        reads.push_back({op, barrier});
      else if (!isArithmeticOnly(op))
        anchors.push_back(op);
      barrier = isa<BarrierOp>(op) ? op : barrier;
      if (isMatrix(op)) {
        neededAt[op] = std::ssize(matrix);
        matrix.push_back(op);
      }
    }
    for (Operation *op : llvm::reverse(ops))
      if (kindOf(op) == Kind::LdsRead || isArithmeticOnly(op))
        for (Operation *user : op->getUsers())
          if (needOf(user) < needOf(op))
            neededAt[op] = needOf(user);
    llvm::stable_sort(reads,
                      [&](const Read &a, const Read &b) { return needOf(a.op) < needOf(b.op); });
    queueArithmetic();
  }

  void run() {
    if (matrix.empty())
      return;
    double cycles = matrix.front()->getAttrOfType<IntegerAttr>(cyclesAttrName).getInt();
    auto lead =
        static_cast<int64_t>(std::ceil(knob("LEAD", setup.chip.isRDNA() ? 64 : 112) / cycles));
    OpBuilder builder(end);
    int prio = knob("PRIO", 0);
    auto setPrio = [&](int p) {
      if (prio)
        ROCDL::SetPrioOp::create(builder, end->getLoc(), p);
    };
    for (Operation *op : anchors) {
      if (!isMatrix(op)) {
        // Whatever was read before a barrier or a write stays before it.
        for (const Read &read : reads)
          if (kindOf(op) != Kind::GlobalLoad && pending.contains(read.op) &&
              read.op->isBeforeInBlock(op))
            emit(read.op);
        if (isa<BarrierOp>(op) && next == 0 && knob("EARLY", 0)) {
          setPrio(prio / 1000 % 10);
          compute(due());
        }
        emit(op);
        continue;
      }
      for (const Read &read : reads)
        if (needOf(read.op) <= next + lead && !pending.contains(read.barrier))
          emit(read.op);
      compute(next == 0 && !knob("SPREAD", 1) ? queue.size() : due());
      if (isa<arith::ConstantOp>(op->getOperands().back().getDefiningOp() ?: op))
        setPrio(prio / 100 % 10);
      else if (next == 0)
        setPrio(prio / 10 % 10);
      emit(op);
      if (op == matrix.back() && !isa<scf::YieldOp>(end))
        setPrio(prio % 10);
      ++next;
      spread();
    }
    for (Operation *op : ops)
      emit(op);
  }

private:
  struct Read {
    Operation *op, *barrier;
  };

  static constexpr int64_t never = INT32_MAX;
  int64_t needOf(Operation *op) const { return neededAt.lookup_or(op, never); }

  /// Lists the float arithmetic that follows from the results of the last branch, and so waits for
  /// nothing. Neighbouring scores are skewed, so that no op follows the one that it waits for.
  void queueArithmetic() {
    DenseMap<Operation *, double> times;
    double scores = 0, gap = knob("GAP", setup.chip.isRDNA() ? 3.01 : 1.01);
    for (Operation *op : ops) {
      if (!isArithmeticOnly(op))
        continue;
      double time = -1;
      bool waits = false, isScore = false;
      for (Value operand : op->getOperands()) {
        Operation *source = operand.getDefiningOp();
        time = std::max(time, times.lookup_or(source, -1));
        waits |= pending.contains(source) && !times.contains(source);
        isScore |= isa_and_nonnull<scf::IfOp>(source) && isa<VectorType>(operand.getType());
      }
      if (waits)
        continue;
      if (isFree(op) || (time < 0 && !isScore))
        times[op] = isScore ? 0 : time;
      else if (queue.push_back(op); time == 0)
        times[op] = ++scores;
      else
        times[op] = time + gap;
    }
    llvm::stable_sort(queue, [&](Operation *a, Operation *b) { return times[a] < times[b]; });
  }

  /// How much of the queue the next matrix instruction needs.
  size_t due() const {
    return queue.rend() -
           llvm::find_if(llvm::reverse(queue), [&](Operation *op) { return needOf(op) <= next; });
  }

  void compute(size_t count) {
    for (; computed < count; ++computed)
      emit(queue[computed]);
  }

  /// Works through the queue at the least even pace that meets every need.
  void spread() {
    auto costOf = [&](Operation *op) {
      return !isa<ROCDL::ROCDLExp2>(op) ? 1 : setup.chip.generation == Generation::CDNA4 ? 2 : 4;
    };
    double cost = 0, pace = 0;
    for (Operation *op : ArrayRef(queue).drop_front(computed)) {
      cost += costOf(op);
      int64_t slots = std::min(needOf(op), std::ssize(matrix) - 1) - next;
      pace = std::max(pace, cost / static_cast<double>(std::max<int64_t>(slots, 0) + 1));
    }
    for (; computed < queue.size() && pace > 0; compute(computed + 1))
      pace -= costOf(queue[computed]);
  }

  void emit(Operation *op) {
    if (!pending.erase(op))
      return;
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        emit(operand.getDefiningOp());
    });
    op->moveBefore(end);
  }

  ArrayRef<Operation *> ops;
  Operation *end;
  const KernelSetup &setup;
  DenseSet<Operation *> pending;
  SmallVector<Operation *> anchors, matrix, queue;
  SmallVector<Read> reads;
  /// The first matrix instruction that needs an op's result.
  DenseMap<Operation *, int64_t> neededAt;
  /// How many matrix instructions, and how much of the queue, have been emitted.
  int64_t next = 0;
  size_t computed = 0;
};

} // namespace

void ck::orderChain(scf::ForOp loop, const KernelSetup &setup) {
  SmallVector<Operation *> all(llvm::make_pointer_range(*loop.getBody()));
  for (ArrayRef<Operation *> rest = all; !rest.empty();) {
    ArrayRef<Operation *> ops = rest.take_until([](Operation *op) {
      return isa<scf::YieldOp>(op) || (op->getNumRegions() > 0 && op->getNumResults() > 1);
    });
    Stretch(ops, rest[ops.size()], setup).run();
    rest = rest.drop_front(ops.size() + 1);
  }
}
