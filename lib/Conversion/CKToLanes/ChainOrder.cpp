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

double cyclesOf(Operation *matrix) {
  return static_cast<double>(matrix->getAttrOfType<IntegerAttr>(cyclesAttrName).getInt());
}

/// How many matrix instructions cover the latency of a read.
int64_t leadOf(Operation *matrix, const KernelSetup &setup) {
  return static_cast<int64_t>(
      std::ceil(knob("LEAD", setup.chip.isRDNA() ? 64 : 112) / cyclesOf(matrix)));
}

/// Whether `matrix` belongs to one of the first products, which start from zero.
bool givesScores(Operation *matrix) {
  while (isMatrix(matrix))
    matrix = matrix->getOperands().back().getDefiningOp();
  return isa_and_nonnull<arith::ConstantOp>(matrix);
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
    raiseBarriers();
    for (Operation *op : anchors) {
      if (isMatrix(op)) {
        multiply(op);
      } else if (isa<BarrierOp>(op) || !kindOf(op)) {
        synchronize(op);
      } else {
        transfers.push_back(op);
      }
    }
    for (Operation *op : llvm::concat<Operation *const>(transfers, ops))
      emit(op);
  }

private:
  struct Read {
    Operation *op, *barrier;
  };

  static constexpr int64_t never = INT32_MAX;
  int64_t needOf(Operation *op) const { return neededAt.lookup_or(op, never); }

  /// A barrier need not wait for the products whose operands have been read.
  void raiseBarriers() {
    auto tail = static_cast<int64_t>(knob("TAIL", 64) / cyclesOf(matrix.front()));
    for (auto *at = anchors.begin(); at != anchors.end(); ++at)
      if (isa<BarrierOp>(*at))
        for (auto *place = at; at - place < tail && place != anchors.begin() && isMatrix(place[-1]);
             --place)
          std::swap(place[0], place[-1]);
  }

  /// Whatever came before `op` in memory stays before it.
  void synchronize(Operation *op) {
    for (const Read &read : reads)
      if (pending.contains(read.op) && read.op->isBeforeInBlock(op))
        emit(read.op);
    for (Operation *transfer : transfers)
      emit(transfer);
    // The other half multiplies until this barrier, and so all the arithmetic goes before it.
    if (next == 0 && isa<BarrierOp>(op) && inBursts)
      compute(static_cast<size_t>(
          static_cast<double>(queue.size()) *
          knob("BAR", setup.config.schedule == WaveSchedule::PingPong ? 1 : 0.8) *
          knob("SHARE", 1)));
    emit(op);
  }

  void multiply(Operation *op) {
    for (const Read &read : reads)
      if (needOf(read.op) <= next + leadOf(op, setup) && !pending.contains(read.barrier))
        emit(read.op);
    compute(std::max<size_t>(due(), inBursts ? queue.size() * knob("SHARE", 1) : 0));
    for (Value operand : op->getOperands())
      emit(operand.getDefiningOp());
    // A wave that has begun its burst goes before one that would like to, and both go before one
    // that has only arithmetic to do.
    bool isFirst = givesScores(op), isLast = op == matrix.back();
    if (next == 0 || givesScores(matrix[next - 1]) != isFirst)
      setPriority(isFirst ? knob("P1", 3) : knob("P2", 1));
    else if (!isFirst && next == knob("UP", 4))
      setPriority(knob("P3", 2));
    emit(op);
    if (isFirst && (isLast || !givesScores(matrix[next + 1])))
      setPriority(0);
    ++next;
    spread();
    // Writes and loads go one at a time, or at once where they are what the wave waits for.
    int room = !inBursts ? INT_MAX : next % static_cast<int>(knob("EVERY", 1)) == 0;
    for (Operation *transfer : transfers)
      if (pending.contains(transfer) && room-- > 0)
        emit(transfer);
  }

  void setPriority(int priority) {
    OpBuilder builder(end);
    if (inBursts)
      ROCDL::SetPrioOp::create(builder, end->getLoc(), priority);
  }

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
  bool inBursts = setup.config.schedule != WaveSchedule::Intrawave;
  DenseSet<Operation *> pending;
  SmallVector<Operation *> anchors, matrix, queue, transfers;
  SmallVector<Read> reads;
  /// The first matrix instruction that needs an op's result.
  DenseMap<Operation *, int64_t> neededAt;
  /// How many matrix instructions, and how much of the queue, have been emitted.
  int64_t next = 0;
  size_t computed = 0;
};

/// Ends each burst with a barrier too. Accesses that conflict are then two barriers apart, and the
/// halves of the workgroup may be one apart. False if an access lies between a burst and its
/// barrier.
bool doubleBarriers(scf::ForOp loop) {
  SmallVector<std::pair<Operation *, BarrierOp>> pairs;
  Operation *last = nullptr;
  for (Operation &op : *loop.getBody()) {
    if (auto barrier = dyn_cast<BarrierOp>(op))
      pairs.emplace_back(last, barrier);
    last = isMatrix(&op) ? &op : kindOf(&op) && kindOf(&op) != Kind::GlobalLoad ? nullptr : last;
  }
  if (pairs.empty() || llvm::is_contained(llvm::make_first_range(pairs), nullptr))
    return false;
  for (auto [burst, barrier] : pairs) {
    OpBuilder builder(burst->getNextNode());
    builder.clone(*barrier);
    barrier.removeLeavingAttr();
  }
  return true;
}

/// The reads that open a trip are made among the last products of the one before.
void readAcrossTrips(scf::ForOp loop) {
  SmallVector<Operation *> reads;
  auto isInvariant = [&](Value address) {
    auto offset = address.getDefiningOp<LLVM::GEPOp>();
    return llvm::all_of(offset ? ValueRange(offset->getOperands()) : address,
                        [&](Value v) { return loop.isDefinedOutsideOfLoop(v); });
  };
  for (Operation &op : *loop.getBody()) {
    if (kindOf(&op) == Kind::LdsRead && isInvariant(op.getOperand(0)))
      reads.push_back(&op);
    else if (!isArithmeticOnly(&op) && !isa<ROCDL::SetPrioOp>(op))
      break;
  }
  // The last products are those that no access follows.
  SmallVector<Operation *> places;
  for (Operation &op : llvm::reverse(*loop.getBody())) {
    if (kindOf(&op) == Kind::Barrier || kindOf(&op) == Kind::LdsRead || op.getNumRegions() > 0)
      break;
    if (isMatrix(&op))
      places.insert(places.begin(), &op);
  }
  if (reads.empty() || places.empty())
    return;
  IRRewriter rewriter(loop);
  auto repeat = [&](Operation *read) -> Value {
    IRMapping mapping;
    if (auto offset = read->getOperand(0).getDefiningOp<LLVM::GEPOp>())
      rewriter.clone(*offset, mapping);
    return rewriter.clone(*read, mapping)->getResult(0);
  };
  SmallVector<Value> first = llvm::map_to_vector(reads, repeat), next;
  for (auto [i, read] : llvm::enumerate(reads)) {
    rewriter.setInsertionPointAfter(places[i * places.size() / reads.size()]);
    next.push_back(repeat(read));
  }
  DictionaryAttr attributes = loop->getAttrDictionary();
  loop = cast<scf::ForOp>(*loop.replaceWithAdditionalYields(
      rewriter, first, false,
      [&](OpBuilder &, Location, ArrayRef<BlockArgument>) { return next; }));
  loop->setAttrs(attributes);
  for (auto [read, carried] : llvm::zip(reads, loop.getRegionIterArgs().take_back(reads.size())))
    rewriter.replaceOp(read, carried);
}

} // namespace

void ck::orderChain(scf::ForOp loop, const KernelSetup &setup) {
  if (setup.config.schedule == WaveSchedule::PingPong && setup.waves() % 2 == 0 &&
      doubleBarriers(loop))
    staggerHalves(loop, setup);
  SmallVector<Operation *> all(llvm::make_pointer_range(*loop.getBody()));
  for (ArrayRef<Operation *> rest = all; !rest.empty();) {
    ArrayRef<Operation *> ops = rest.take_until([](Operation *op) {
      return isa<scf::YieldOp>(op) || (op->getNumRegions() > 0 && op->getNumResults() > 1);
    });
    Stretch(ops, rest[ops.size()], setup).run();
    rest = rest.drop_front(ops.size() + 1);
  }
  if (setup.config.schedule != WaveSchedule::Intrawave && knob("ACROSS", 1))
    readAcrossTrips(loop);
}
