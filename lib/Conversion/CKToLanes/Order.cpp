// Puts each main loop in its final order. The back end runs no scheduler, so this is the order in
// which the instructions issue.

#include "Lane.h"
#include "Timeline.h"

#include "ck/Schedule/CostModel.h"
#include "ck/Schedule/SavedConfigs.h"
#include "ck/Target/Lds.h"

#include "mlir/IR/IRMapping.h"

namespace ck {
#define GEN_PASS_DEF_ORDER
#include "ck/Generated/Passes.h.inc"
} // namespace ck

using namespace mlir;
using namespace ck;
using Kind = MemoryEvent::Kind;

namespace {

bool isMatrix(Operation *op) { return op && op->hasAttr(cyclesAttrName); }
/// Arithmetic that simply goes before the first op that needs it.
bool isGlue(Operation *op) { return !isMatrix(op) && op->getNumRegions() == 0 && isPure(op); }
bool movesBits(Operation *op) {
  return isa<vector::ShuffleOp, vector::ExtractOp, vector::FromElementsOp, LLVM::BitcastOp, arith::MulIOp>(op);
}
Value accumulatorOf(Operation *matrix) { return matrix->getOperands().back(); }

std::optional<Kind> kindOf(Operation *op) {
  auto inLds = [](Value pointer) {
    return cast<LLVM::LLVMPointerType>(pointer.getType()).getAddressSpace() == ldsAddressSpace;
  };
  if (isa<LLVM::LoadOp, ROCDL::ds_read_tr16_b64>(op) && inLds(op->getOperand(0)))
    return Kind::LdsRead;
  if (auto store = dyn_cast<LLVM::StoreOp>(op); store && inLds(store.getAddr()))
    return Kind::LdsWrite;
  // A write that some lanes skip.
  if (auto branch = dyn_cast<scf::IfOp>(op); branch && !branch.elseBlock() &&
      llvm::all_of(*branch.thenBlock(), [](Operation &inner) { return isGlue(&inner) || kindOf(&inner) == Kind::LdsWrite; }))
    return Kind::LdsWrite;
  if (isa<ROCDL::RawPtrBufferLoadLdsOp>(op))
    return Kind::Copy;
  if (isa<ROCDL::RawPtrBufferLoadOp>(op))
    return Kind::GlobalLoad;
  return isa<BarrierOp>(op) ? std::optional(Kind::Barrier) : std::nullopt;
}

/// The ops that use `value`, directly or through glue.
void collectUsers(Value value, SetVector<Operation *> &users) {
  for (Operation *nested : value.getUsers()) {
    Operation *user = value.getParentBlock()->findAncestorOpInBlock(*nested);
    if (users.insert(user) && isGlue(user) && user->getNumResults() == 1)
      collectUsers(user->getResult(0), users);
  }
}

constexpr int64_t scalarsPerSlot = 2;

class LoopOrder {
public:
  LoopOrder(scf::ForOp loop, const KernelSetup &setup) : loop(loop), setup(setup), builder(loop.getLoc(), loop) {}

  void run() {
    if (!survey())
      return;
    Pace pace = paceOf();
    describeEvents();
    int64_t lag = fitRegisters(pace);
    if (pace.alternates && !phasesAreApart(pace, lag)) {
      pace.alternates = false;
      lag = planTimeline(events, pace);
    }
    defer(lag);
    arrange(pace, lag);
  }

private:
  /// False if the loop has no product, or has an op whose place cannot be reasoned about.
  bool survey() {
    for (Operation &op : loop.getBody()->without_terminator()) {
      if (std::optional<Kind> kind = kindOf(&op)) {
        numbers[&op] = memory.size();
        memory.push_back(&op);
        events.push_back({*kind});
      } else if (isMatrix(&op)) {
        numbers[&op] = matrix.size();
        matrix.push_back(&op);
      } else if (!isGlue(&op)) {
        return false;
      }
    }
    return !matrix.empty();
  }

  double cycles() const {
    return static_cast<double>(matrix.front()->getAttrOfType<IntegerAttr>(cyclesAttrName).getInt());
  }
  /// The cycles in which the workgroup's waves each issue one matrix instruction.
  double beat() const {
    return cycles() * static_cast<double>(llvm::divideCeilSigned(setup.waves(), Chip::simdsPerProcessor));
  }

  /// Whether `value` is just bits from LDS reads. Carried into a first trip, those can be zero.
  bool comesFromLds(Value value) const {
    Operation *op = value.getDefiningOp();
    return op && op->getParentOp() == loop &&
           (kindOf(op) == Kind::LdsRead ||
            (movesBits(op) && llvm::all_of(op->getOperands(), [&](Value v) { return comesFromLds(v); })));
  }

  /// How many of the last matrix instructions do nothing but extend a sum that the loop carries.
  int64_t deferrable() const {
    auto extendsSum = [&](Operation *op) {
      if (!op->hasOneUse() || !accumulatorOf(op).hasOneUse() ||
          !llvm::all_of(op->getOperands().drop_back(), [&](Value v) { return comesFromLds(v); }))
        return false;
      Operation *user = *op->user_begin();
      return isa<scf::YieldOp>(user) || (isMatrix(user) && accumulatorOf(user) == op->getResult(0));
    };
    return llvm::find_if_not(llvm::reverse(matrix), extendsSum) - matrix.rbegin();
  }

  Pace paceOf() const {
    const Config &config = setup.config;
    auto length = std::ssize(matrix);
    int64_t steps = length % config.unroll() == 0 ? config.unroll() : 1;
    // A wave that is behind its neighbours has the matrix unit to itself, and must hide latency alone.
    Pace pace{length, steps, 104 / cycles(), 56 / cycles(), std::min(deferrable(), length / steps * 2 / 3)};
    pace.copyWindow = config.buffers > 2 ? 1 : 0.5;
    if (config.schedule != WaveSchedule::Intrawave) {
      pace.burst = length / steps / std::gcd(length / steps, 4);
      pace.alternates = config.schedule == WaveSchedule::PingPong && setup.waves() % 2 == 0 &&
                        pace.mostLag >= pace.burst && pace.burst * 4 * steps == length;
    }
    return pace;
  }

  /// The registers left for operands, if the kernel is to keep the occupancy that it has with `least`.
  int64_t operandBudget(int64_t least) {
    // Also for the gaps that are left between long runs of registers.
    int64_t temporaries = setup.chip.isRDNA() ? 18 : 10;
    auto wordsOf = [](Value value) { return llvm::divideCeilSigned(bytesIn(value.getType()), 4); };
    int64_t others = temporaries + llvm::sum_of(llvm::map_range(loop.getRegionIterArgs(), wordsOf));
    SetVector<Value> addresses;
    loop.walk([&](Operation *op) {
      if (!kindOf(op) || isa<scf::IfOp, BarrierOp>(op))
        return;
      Value address = op->getOperand(isa<ROCDL::RawPtrBufferLoadLdsOp>(op) ? 3 : kindOf(op) != Kind::LdsRead);
      Operation *offset = address.getDefiningOp();
      addresses.insert(loop.isDefinedOutsideOfLoop(address) || !offset ? address : offset->getOperand(0));
    });
    others += std::ssize(addresses);

    int ldsBytes = 0;
    loop->getParentOfType<LLVM::LLVMFuncOp>().walk([&](LLVM::AddressOfOp address) {
      auto global = SymbolTable::lookupNearestSymbolFrom<LLVM::GlobalOp>(address, address.getGlobalNameAttr());
      if (global.getAddrSpace() == ldsAddressSpace)
        ldsBytes = static_cast<int>(cast<LLVM::LLVMArrayType>(global.getType()).getNumElements());
    });
    auto headroom = loop->getParentOfType<ModuleOp>()->getAttrOfType<IntegerAttr>(headroomAttrName);
    return registerCeiling(setup.chip, setup.waves(), others + least, ldsBytes) - others -
           (headroom ? headroom.getInt() : 0);
  }

  /// Plans the timeline, with as much slack as the registers allow.
  int64_t fitRegisters(Pace &pace) {
    Pace roomy = pace;
    auto plan = [&](double tightness) {
      pace.stretch = std::lerp(roomy.stretch, 0.8, std::min(2 * tightness, 1.0));
      pace.readLatency = roomy.readLatency * std::lerp(1.0, 0.4, tightness);
      if (pace.burst == 0)
        pace.mostLag = std::llround(static_cast<double>(roomy.mostLag) * std::lerp(1.0, 0.1, tightness));
      return planTimeline(events, pace);
    };
    constexpr int levels = 8;
    plan(1);
    int64_t budget = operandBudget(operandRegisters(events, pace.length));
    for (int level = 0;; ++level)
      if (int64_t lag = plan(double(level) / levels); level == levels || operandRegisters(events, pace.length) <= budget)
        return lag;
  }

  /// Lists the arithmetic that `op` needs and that waits for neither memory nor a product.
  bool collectScalarWork(Operation *op) {
    if (!op || op->getBlock() != loop.getBody() || scalarWork.contains(op))
      return true;
    bool isFree = isGlue(op);
    for (Value operand : op->getOperands())
      isFree &= isa<BlockArgument>(operand) ? !llvm::is_contained(loop.getRegionIterArgs(), operand)
                                            : collectScalarWork(operand.getDefiningOp());
    // An offset that an instruction absorbs costs nothing, and has to stay beside it.
    if (isFree && !llvm::all_of(op->getOperands(), [&](Value v) { return loop.isDefinedOutsideOfLoop(v); }))
      scalarWork.insert(op);
    return isFree;
  }

  void describeEvents() {
    // Each load refills the registers of the one that was issued a full rotation before it.
    SmallVector<Value> earlier, loads;
    for (Operation *op : memory)
      if (kindOf(op) == Kind::GlobalLoad) {
        loads.push_back(op->getResult(0));
        SetVector<Operation *> users;
        collectUsers(loads.back(), users);
        for (OpOperand &use : loop.getBody()->getTerminator()->getOpOperands())
          if (use.get() == loads.back() || (use.get().getDefiningOp<LLVM::BitcastOp>() && users.contains(use.get().getDefiningOp())))
            earlier.push_back(loop.getRegionIterArg(use.getOperandNumber()));
      }
    earlier.append(loads);
    const Value *replaced = earlier.begin();

    // On RDNA, each half of a processor has LDS banks of its own.
    double waves = static_cast<double>(setup.waves()) / setup.chip.computeUnitsPerProcessor();
    for (auto [op, event] : llvm::zip(memory, events)) {
      if (event.kind == Kind::LdsRead) {
        event.cost = waves * ldsReadCycles(setup.chip, bytesIn(op->getResult(0).getType())) / beat();
        event.registers = llvm::divideCeilSigned(bytesIn(op->getResult(0).getType()), 4);
      }
      op->walk([&](LLVM::StoreOp store) {
        event.cost += waves * ldsWriteCycles(setup.chip, bytesIn(store.getValue().getType())) / beat();
      });
      if (event.kind == Kind::GlobalLoad || event.kind == Kind::Copy) {
        collectScalarWork(op);
        scalarsFor[op] = scalarWork.size();
        event.addressAt = static_cast<double>(scalarWork.size()) / scalarsPerSlot + 2;
      }
      SetVector<Operation *> users, lastUsers;
      for (Value result : op->getResults())
        collectUsers(result, users);
      for (Operation *user : llvm::make_filter_range(users, isMatrix)) {
        event.neededAt = std::min(event.neededAt, static_cast<double>(numbers[user]));
        event.neededUntil = std::max(event.neededUntil, static_cast<double>(numbers[user]));
      }
      if (event.kind != Kind::GlobalLoad || *replaced++ == op->getResult(0))
        continue;
      collectUsers(replaced[-1], lastUsers);
      for (Operation *user : lastUsers) {
        if (isMatrix(user))
          event.freeAt = std::max(event.freeAt, static_cast<double>(numbers[user]));
        else if (kindOf(user) && user->isBeforeInBlock(op))
          event.after.push_back(numbers[user]);
      }
    }
  }

  /// Whether a burst lies between every two LDS accesses that a barrier separates.
  bool phasesAreApart(const Pace &pace, int64_t lag) const {
    int64_t latest = -1, opening = 0;
    for (const MemoryEvent &event : events) {
      int64_t phase = static_cast<int64_t>(event.time + static_cast<double>(lag)) / pace.burst;
      if (event.kind == Kind::GlobalLoad)
        continue;
      if (phase < (event.kind == Kind::Barrier ? latest + 1 : opening) ||
          event.neededAt + static_cast<double>(lag) < static_cast<double>(phase * pace.burst))
        return false;
      latest = std::max(latest, phase);
      opening = event.kind == Kind::Barrier ? phase : opening;
    }
    return !events.empty() && events.front().kind == Kind::Barrier &&
           events.front().time + static_cast<double>(lag) < static_cast<double>(pace.burst);
  }

  /// Moves the last `lag` matrix instructions to the top of the next trip, and after the loop.
  void defer(int64_t lag) {
    if (lag == 0)
      return;
    SmallVector<Operation *> late(matrix.end() - lag, matrix.end());
    SetVector<Value> operands;
    SetVector<Operation *> moved;
    auto include = [&](auto &self, Operation *op) -> void {
      for (Value operand : op->getOperands().drop_back(isMatrix(op)))
        if (kindOf(operand.getDefiningOp()))
          operands.insert(operand);
        else if (!moved.contains(operand.getDefiningOp()))
          self(self, operand.getDefiningOp());
      moved.insert(op);
    };
    for (Operation *op : late)
      include(include, op);

    size_t original = loop.getNumResults();
    auto zeros = llvm::map_to_vector(operands, [&](Value operand) -> Value {
      return arith::ConstantOp::create(builder, builder.getZeroAttr(operand.getType()));
    });
    IRRewriter rewriter(builder);
    loop = cast<scf::ForOp>(*loop.replaceWithAdditionalYields(
        rewriter, zeros, /*replaceInitOperandUsesInLoop=*/false,
        [&](OpBuilder &, Location, ArrayRef<BlockArgument>) { return SmallVector<Value>(operands.getArrayRef()); }));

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
        state[slot].replaceUsesWithIf(mapping.lookup(finished),
                                      [&](OpOperand &use) { return !clones.contains(use.getOwner()); });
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

  /// Moves `op` to the end of the body, after whatever it still needs.
  void emit(Operation *op) {
    if (op->getBlock() != loop.getBody() || emitted.contains(op))
      return;
    // An LDS access stays in its segment, and so follows everything before its barrier.
    if (std::optional<Kind> kind = kindOf(op); kind && kind != Kind::GlobalLoad)
      for (size_t i = settled; i < numbers[op]; ++i)
        if (events[i].kind == Kind::Barrier || (kind == Kind::Barrier && events[i].kind != Kind::GlobalLoad))
          emit(memory[i]);
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        if (Operation *definition = operand.getDefiningOp())
          emit(definition);
    });
    op->moveBefore(loop.getBody()->getTerminator());
    emitted.insert(op);
    if (isa<BarrierOp>(op))
      settled = numbers[op];
  }

  /// The two halves of the workgroup pass one barrier apart, so that one multiplies while the other
  /// is at the LDS.
  void staggerHalves() {
    builder.setInsertionPoint(loop);
    Type word = builder.getI32Type();
    Value thread = ROCDL::ReadfirstlaneOp::create(builder, word, ROCDL::ThreadIdXOp::create(builder, word));
    Value half = arith::ConstantIntOp::create(builder, setup.threads() / 2, 32);
    for (auto predicate : {arith::CmpIPredicate::uge, arith::CmpIPredicate::ult}) {
      auto branch = scf::IfOp::create(builder, arith::CmpIOp::create(builder, predicate, thread, half));
      builder.setInsertionPointToStart(branch.thenBlock());
      BarrierOp::create(builder, nullptr);
      builder.setInsertionPointAfter(loop);
    }
  }

  void arrange(const Pace &pace, int64_t lag) {
    auto order = llvm::to_vector(llvm::seq(memory.size()));
    int64_t stride = std::max<int64_t>(pace.burst, 1);
    // When halves alternate, a barrier's place is the one that closes the phase before its own.
    auto slotOf = [&](size_t i) {
      double time = events[i].time + static_cast<double>(lag);
      return static_cast<int64_t>(time) / stride - (pace.alternates && events[i].kind == Kind::Barrier);
    };
    auto key = [&](size_t i) {
      bool closes = pace.alternates && events[i].kind == Kind::Barrier;
      return std::tuple(slotOf(i), closes, events[i].time, events[i].kind == Kind::LdsRead ? events[i].neededAt : -1);
    };
    llvm::stable_sort(order, [&](size_t a, size_t b) { return key(a) < key(b); });

    ArrayRef<size_t> rest = order;
    ArrayRef<Operation *> scalars = scalarWork.getArrayRef();
    BarrierOp wrapping;
    if (!rest.empty() && slotOf(rest.front()) < 0) {
      wrapping = cast<BarrierOp>(memory[rest.consume_front()]);
      emitted.insert(wrapping);
      wrapping->moveBefore(loop);
    }
    if (pace.alternates)
      staggerHalves();

    builder.setInsertionPoint(loop.getBody()->getTerminator());
    for (int64_t slot = 0; slot * stride < pace.length; ++slot) {
      bool isClosed = false;
      int issued = 0;
      size_t needed = 0;
      for (size_t i : rest.take_while([&](size_t i) { return slotOf(i) <= slot + 12; }))
        needed = std::max(needed, scalarsFor.lookup(memory[i]));
      for (; !rest.empty() && slotOf(rest.front()) <= slot; rest = rest.drop_front(), ++issued) {
        emit(memory[rest.front()]);
        isClosed = events[rest.front()].kind == Kind::Barrier;
      }
      // Addresses are worked out a little at a time, where the matrix instruction leaves room.
      for (int64_t room = isClosed || slot == 0 ? 0 : (scalarsPerSlot - (issued > 1)) * stride;
           room > 0 && !scalars.empty() && (scalarWork.size() - scalars.size() < needed); scalars = scalars.drop_front()) {
        room -= !emitted.contains(scalars.front());
        emit(scalars.front());
      }
      if (wrapping && (slot + 1) * stride == pace.length)
        builder.clone(*wrapping);
      else if (pace.alternates && !isClosed)
        BarrierOp::create(builder, nullptr);
      if (pace.burst)
        ROCDL::SetPrioOp::create(builder, 1);
      for (Operation *op : ArrayRef(matrix).slice(slot * stride, stride))
        emit(op);
      if (pace.burst)
        ROCDL::SetPrioOp::create(builder, 0);
      if (pace.alternates)
        BarrierOp::create(builder, nullptr);
    }
    for (size_t i : rest)
      emit(memory[i]);
    for (Value operand : loop.getYieldedValues())
      if (Operation *definition = operand.getDefiningOp())
        emit(definition);
  }

  scf::ForOp loop;
  const KernelSetup &setup;
  ImplicitLocOpBuilder builder;
  SmallVector<Operation *> matrix, memory;
  SmallVector<MemoryEvent, 0> events;
  /// An op's place in `matrix` or in `memory`.
  DenseMap<Operation *, size_t> numbers;
  SetVector<Operation *> scalarWork;
  /// How much of that each load needs.
  DenseMap<Operation *, size_t> scalarsFor;
  DenseSet<Operation *> emitted;
  size_t settled = 0;
};

struct Order : ck::impl::OrderBase<Order> {
  void runOnOperation() override {
    if (failed(forEachKernel<LLVM::LLVMFuncOp>(getOperation(), [](auto function, const KernelSetup &setup) {
          for (scf::ForOp loop : opsUnder<scf::ForOp>(function))
            LoopOrder(loop, setup).run();
          eraseDeadOps(function);
          return success();
        })))
      signalPassFailure();
  }
};

} // namespace
