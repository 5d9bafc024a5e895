// The structure of a tile program: its loops, branches and elementwise ops.

#include "BFloat.h"

#include "ck/Dialect/BackToBack.h"

#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace ck;

namespace {

bool isTile(Value value) { return isa<RankedTensorType>(value.getType()); }

/// How values cross the edge of a region: each tile as a list of vectors.
class Crossing {
public:
  explicit Crossing(Lane &lane) : lane(lane) {}

  /// `produced` is a value on the near side, which says how the registers are best grouped.
  void add(Value value, Value produced = {}) {
    SmallVector<Point> &vectors = groups.emplace_back();
    if (!isTile(value)) {
      types.push_back(laneTypeOf(value.getType()));
      return;
    }
    int64_t registers = distributionOf(value)->count(Holder::Register);
    vectors = produced && produced.getDefiningOp<LoadOp>()
                  ? lane[produced].pieces()
                  : LaneTile(lane.builder, registers).runs(std::gcd(registers, widthFor(value)));
    for (const Point &vector : vectors)
      types.push_back(asWords(vectorOf(std::ssize(vector), getElementTypeOrSelf(value))));
  }

  SmallVector<Value> pack(ValueRange values) {
    SmallVector<Value> packed;
    for (auto [value, vectors] : llvm::zip(values, groups)) {
      if (!isTile(value))
        packed.push_back(lane.scalars.of(value));
      for (const Point &vector : vectors)
        packed.push_back(bitcast(lane.builder, lane[value].get(vector), types[packed.size()]));
    }
    return packed;
  }

  void unpack(ValueRange values, ValueRange packed) {
    auto next = packed.begin();
    for (auto [value, vectors] : llvm::zip(values, groups)) {
      if (!isTile(value)) {
        lane.scalars.define({value}, *next++);
        continue;
      }
      LaneTile &tile = lane.define(value);
      for (const Point &vector : vectors)
        tile.set(vector, bitcast(lane.builder, *next++,
                                 vectorOf(std::ssize(vector), getElementTypeOrSelf(value))));
    }
  }

  SmallVector<Type> types;

private:
  /// An accumulator crosses in the vectors that its instructions write.
  int64_t widthFor(Value tile) const {
    int64_t width = getElementTypeOrSelf(tile).isInteger(1) ? 1 : 4;
    tile.getParentRegion()->getParentOfType<KernelOp>().walk([&](MmaOp mma) {
      if (const MatrixInstruction *instruction =
              findInstruction(lane.setup.chip, mma.getInstruction().value_or(""));
          instruction && mma.getType() == tile.getType())
        width = instruction->result().count(Holder::Register);
    });
    return width;
  }

  Lane &lane;
  SmallVector<SmallVector<Point>> groups;
};

/// What is filled on demand must not be filled inside a region and then used after it.
void prepareRegions(Lane &lane, Operation *op) {
  lane.finishReads();
  visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *use) {
    if (isTile(use->get()))
      lane[use->get()].fillAll();
  });
}

LogicalResult lowerRegion(Lane &lane, Block &block, Crossing &crossing) {
  if (failed(lowerBody(lane, block)))
    return failure();
  SmallVector<Value> yielded = crossing.pack(block.getTerminator()->getOperands());
  lane.finishReads();
  if (!yielded.empty())
    scf::YieldOp::create(lane.builder, yielded);
  return success();
}

/// Whether the vector unit adds to several accumulators in `loop`, as for a window's taps.
bool hasManySums(scf::ForOp loop) {
  constexpr size_t leastSums = 4;
  return loop.getNumResults() >= leastSums && opsUnder<MmaOp>(loop).empty() &&
         opsUnder<CollectOp>(loop).empty();
}

LogicalResult lowerLoop(Lane &lane, scf::ForOp loop) {
  prepareRegions(lane, loop);
  Crossing crossing(lane);
  for (Value initial : loop.getInitArgs())
    crossing.add(initial, initial);
  SmallVector<Value> initial = crossing.pack(loop.getInitArgs());
  auto bounds = llvm::map_to_vector(loop->getOperands().take_front(3),
                                    [&](Value bound) { return lane.scalars.of(bound); });
  auto lowered = scf::ForOp::create(lane.builder, bounds[0], bounds[1], bounds[2], initial, nullptr,
                                    loop.getUnsignedCmp());
  Coordinates ends = lane.scalars.analysis.of(loop->getOperands().take_front(2));
  if ((ends[1] - ends[0]).range().min > 0)
    lowered->setAttr(runsAttrName, lane.builder.getUnitAttr());
  bool isInnermost = opsUnder<scf::ForOp>(loop).size() == 1;
  {
    OpBuilder::InsertionGuard guard(lane.builder);
    llvm::SaveAndRestore atOnce(lane.readsAtOnce, isInnermost && !loop.getOps<MmaOp>().empty());
    llvm::SaveAndRestore inOrder(lane.keepsOrder, isInnermost && hasManySums(loop));
    llvm::SaveAndRestore backToBack(lane.isInBackToBackLoop, isBackToBack(loop));
    lane.builder.setInsertionPointToStart(lowered.getBody());
    lane.scalars.define({loop.getInductionVar()}, lowered.getInductionVar());
    crossing.unpack(loop.getRegionIterArgs(), lowered.getRegionIterArgs());
    if (isInnermost)
      lane.scalars.hoistFrom(lowered);
    if (failed(lowerRegion(lane, *loop.getBody(), crossing)))
      return failure();
    lane.scalars.hoistFrom(nullptr);
  }
  crossing.unpack(loop.getResults(), lowered.getResults());
  return success();
}

LogicalResult lowerBranch(Lane &lane, scf::IfOp branch) {
  prepareRegions(lane, branch);
  Crossing crossing(lane);
  for (Value result : branch.getResults())
    crossing.add(result);
  auto lowered =
      scf::IfOp::create(lane.builder, crossing.types, lane.scalars.of(branch.getCondition()),
                        /*withElseRegion=*/branch.elseBlock() != nullptr);
  for (auto [from, to] : llvm::zip(branch->getRegions(), lowered->getRegions())) {
    if (from.empty())
      continue;
    OpBuilder::InsertionGuard guard(lane.builder);
    lane.builder.setInsertionPointToStart(&to.front());
    if (failed(lowerRegion(lane, from.front(), crossing)))
      return failure();
  }
  crossing.unpack(branch.getResults(), lowered.getResults());
  return success();
}

void lowerSplat(Lane &lane, Value tile, Value scalar) {
  LaneTile &lowered = lane.define(tile);
  lowered.set(lowered.runs(lowered.size()).front(), scalar);
}

/// The bare instruction flushes denormal results, which LLVM spends four more on avoiding.
bool isRoughExponential(Operation *op) {
  auto power = dyn_cast<math::Exp2Op>(op);
  return power && getElementTypeOrSelf(power).isF32() &&
         bitEnumContainsAll(power.getFastmath(), arith::FastMathFlags::afn);
}

void lowerElementwise(Lane &lane, Operation *op) {
  Type element = getElementTypeOrSelf(op->getResult(0));
  auto compute = [&lane, op, element, rounding = bfloatRoundingOf(op, lane.setup.chip)](
                     ArrayRef<int64_t> registers) -> Value {
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return isTile(operand) ? lane[operand].get(registers) : lane.scalars.of(operand);
    });
    if (rounding && registers.size() % 2 == 0)
      return rounding(lane, operands.front());
    if (isRoughExponential(op))
      return ROCDL::ROCDLExp2::create(lane.builder, element, operands.front());
    // LLVM would take a vector of small elements apart to combine its bits.
    Type type = vectorOf(std::ssize(registers), element), computed = type;
    if (isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op) &&
        (element.isInteger(8) || element.isInteger(16)))
      for (Value &operand : operands)
        operand = bitcast(lane.builder, operand, computed = asWords(type));
    return bitcast(lane.builder, clone(lane.builder, op, computed, operands)->getResult(0), type);
  };
  // Beside matrix instructions, the work is cut as finely as it can be, to be spread among them.
  size_t most = isRoughExponential(op)     ? 1
                : !lane.isInBackToBackLoop ? SIZE_MAX
                : isa<arith::TruncFOp>(op) ? 2
                                           : 1;
  LaneTile &result = lane.define(op->getResult(0), [=](LaneTile &self,
                                                       ArrayRef<int64_t> registers) {
    for (; !registers.empty(); registers = registers.drop_front(std::min(most, registers.size())))
      self.set(registers.take_front(most), compute(registers.take_front(most)));
  });
  constexpr int64_t smallTile = 4;
  if (lane.keepsOrder && result.size() <= smallTile)
    result.fill(result.runs(result.size()).front());
}

LogicalResult lowerOther(Lane &lane, Operation *op) {
  if (op->getNumResults() == 1 && isa<arith::ArithDialect, math::MathDialect>(op->getDialect())) {
    // A scalar is emitted where it is first needed.
    if (!isTile(op->getResult(0)))
      return success();
    if (op->hasTrait<OpTrait::Elementwise>()) {
      lowerElementwise(lane, op);
      return success();
    }
    if (SplatElementsAttr splat; matchPattern(op, m_Constant(&splat))) {
      lowerSplat(lane, op->getResult(0), lane.scalars.constant(splat.getSplatValue<TypedAttr>()));
      return success();
    }
  }
  if (isa<ReductionOp>(op))
    return op->emitOpError("is still to be pipelined; run --ck-prefetch first");
  if (isa<scf::YieldOp, memref::DimOp, tensor::DimOp, BufferOp, IotaOp, SharedOp, EmbedOp, PadOp,
          MergeOp, GatherOp>(op))
    return success();
  return op->emitError() << "unsupported op '" << op->getName()
                         << "'; a kernel may hold ck ops, scf.for, scf.if, tensor.splat, and arith "
                            "and math on scalars and tiles, with constant tiles of one value";
}

} // namespace

LogicalResult ck::lowerBody(Lane &lane, Block &body) {
  for (Operation &op : body) {
    lane.builder.setLoc(op.getLoc());
    if (llvm::any_of(op.getResults(), [](Value v) { return isTile(v) && !distributionOf(v); }))
      return op.emitOpError("has no distribution; run --ck-distribute first");
    auto always = [&](auto op) {
      lower(lane, op);
      return success();
    };
    LogicalResult result =
        llvm::TypeSwitch<Operation *, LogicalResult>(&op)
            .Case<LoadOp, StoreOp, CopyOp, BroadcastOp, PublishOp, CollectOp, ArriveOp, ElementOp,
                  FenceOp>(always)
            .Case<MmaOp, ConvertOp, ReduceOp, ReduceAllOp, ScanOp, CompareExchangeOp, FoldOp,
                  AnyOp>([&](auto op) { return lower(lane, op); })
            .Case([&](scf::ForOp loop) { return lowerLoop(lane, loop); })
            .Case([&](scf::IfOp branch) { return lowerBranch(lane, branch); })
            .Case([&](BarrierOp barrier) {
              lane.builder.clone(*barrier);
              return success();
            })
            .Case([&](tensor::SplatOp splat) {
              lowerSplat(lane, splat, lane.scalars.of(splat.getInput()));
              return success();
            })
            .Default([&](Operation *other) { return lowerOther(lane, other); });
    if (failed(result))
      return failure();
  }
  return success();
}
