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
          if (auto found = neededAt.find(user); found != neededAt.end()) {
            int64_t at = found->second;
            int64_t &own = neededAt.try_emplace(op, at).first->second;
            own = std::min(own, at);
          }
    llvm::stable_sort(reads,
                      [&](const Read &a, const Read &b) { return needOf(a.op) < needOf(b.op); });
    for (Operation *op : ops)
      if (isArithmeticOnly(op) && !isFree(op) && neededAt.contains(op) && !feedsRead(op))
        arithmetic.push_back(op);
    llvm::stable_sort(arithmetic,
                      [&](Operation *a, Operation *b) { return needOf(a) < needOf(b); });
  }

  void run() {
    if (matrix.empty())
      return;
    double cycles = matrix.front()->getAttrOfType<IntegerAttr>(cyclesAttrName).getInt();
    auto lead =
        static_cast<int64_t>(std::ceil(knob("LEAD", setup.chip.isRDNA() ? 64 : 112) / cycles));
    int64_t next = 0;
    bool spreads = knob("SPREAD", 1);
    OpBuilder builder(end);
    for (Operation *op : anchors) {
      if (!isMatrix(op)) {
        // Whatever was read before a barrier or a write stays before it.
        for (const Read &read : reads)
          if (kindOf(op) != Kind::GlobalLoad && pending.contains(read.op) &&
              read.op->isBeforeInBlock(op))
            emit(read.op);
        emit(op);
        continue;
      }
      for (const Read &read : reads)
        if (needOf(read.op) <= next + lead && !pending.contains(read.barrier))
          emit(read.op);
      if (!spreads && !arithmetic.empty() && needOf(arithmetic.front()) == next)
        for (Operation *a : arithmetic) {
          emit(a);
          for (Operation *u : a->getUsers())
            finishIfReady(u);
        }
      for (Value operand : op->getOperands())
        emit(operand.getDefiningOp());
      if (int p = knob("PRIO", 0); p && next == 0)
        ROCDL::SetPrioOp::create(builder, end->getLoc(),
                                 isa<scf::YieldOp>(end) ? knob("P2", 1) : knob("P1", 2));
      emit(op);
      if (int p = knob("PRIO", 0); p && op == matrix.back() && !isa<scf::YieldOp>(end))
        ROCDL::SetPrioOp::create(builder, end->getLoc(), knob("P0", 0));
      spread(++next);
    }
    for (Operation *op : ops)
      emit(op);
  }

private:
  struct Read {
    Operation *op, *barrier;
  };

  int64_t needOf(Operation *op) const { return neededAt.lookup_or(op, INT32_MAX); }

  static bool feedsRead(Operation *op) {
    return llvm::any_of(op->getUsers(), [](Operation *user) {
      return kindOf(user) == Kind::LdsRead || (isa<LLVM::GEPOp>(user) && feedsRead(user));
    });
  }

  /// Whether `op` waits for nothing but other arithmetic.
  bool isReady(Operation *op, bool mayCompute) const {
    return llvm::all_of(op->getOperands(), [&](Value operand) {
      Operation *source = operand.getDefiningOp();
      if (!pending.contains(source))
        return !isMatrix(source) || source->getBlock() != end->getBlock() ||
               !neededAt.contains(source) || needOf(source) + 3 < issued;
      return isArithmeticOnly(source) && (mayCompute || isFree(source)) &&
             isReady(source, /*mayCompute=*/false);
    });
  }

  /// Emits this slot's share of the arithmetic that the products from `next` on need.
  void spread(int64_t next) {
    issued = next;
    llvm::erase_if(arithmetic, [&](Operation *op) { return !pending.contains(op); });
    if (arithmetic.empty())
      return;
    // A result is given two slots in which to reach the matrix unit.
    int64_t due = needOf(arithmetic.front());
    auto count = llvm::count_if(arithmetic, [&](Operation *op) { return needOf(op) == due; });
    int64_t share = llvm::divideCeilSigned(count, std::max<int64_t>(due - next, 1));
    for (Operation *op : ArrayRef(arithmetic).take_front(share))
      if (isReady(op, /*mayCompute=*/false))
        emit(op);
  }

  /// What no product needs, such as a sum of weights, goes as early as it can, to free registers.
  void finishIfReady(Operation *op) {
    if (pending.contains(op) && isa<arith::AddFOp>(op) && !neededAt.contains(op) &&
        isReady(op, false)) {
      emit(op);
      for (Operation *user : llvm::to_vector(op->getUsers()))
        finishIfReady(user);
    }
  }

  void emit(Operation *op) {
    if (!pending.erase(op))
      return;
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        emit(operand.getDefiningOp());
    });
    op->moveBefore(end);
    // One op late, since a transcendental's result cannot be used at once.
    if (!isFree(op) && isArithmeticOnly(op))
      if (Operation *earlier = std::exchange(previous, op))
        for (Operation *user : llvm::to_vector(earlier->getUsers()))
          finishIfReady(user);
  }

  ArrayRef<Operation *> ops;
  Operation *end, *previous = nullptr;
  const KernelSetup &setup;
  DenseSet<Operation *> pending;
  SmallVector<Operation *> anchors, matrix, arithmetic;
  SmallVector<Read> reads;
  /// The first matrix instruction that needs an op's result.
  DenseMap<Operation *, int64_t> neededAt;
  int64_t issued = 0;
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
