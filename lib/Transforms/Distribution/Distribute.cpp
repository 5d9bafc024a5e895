// Tiles that meet in an elementwise op, or across a loop or a branch, form a family with a single
// distribution. Products decide first, then reductions and broadcasts pass their choice on, and the
// families that are left take the raked pattern that suits their memory accesses.

#include "BackToBackLayout.h"
#include "Instructions.h"

#include "ck/Dialect/BackToBack.h"
#include "ck/Dialect/Indexing.h"
#include "ck/Dialect/KernelSetup.h"
#include "ck/Layout/Raked.h"
#include "ck/Target/Lds.h"
#include "ck/Tuning/CostModel.h"

#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/TypeSwitch.h"

namespace ck {
#define GEN_PASS_DEF_DISTRIBUTE
#include "ck/Generated/Passes.h.inc"
} // namespace ck

using namespace mlir;
using namespace ck;

namespace {

bool isTile(Value value) { return isa<RankedTensorType>(value.getType()); }
int rankOf(Value tile) { return static_cast<int>(shapeOf(tile).size()); }

class Distributor {
public:
  Distributor(KernelOp kernel, const KernelSetup &setup) : kernel(kernel), setup(setup) {}

  LogicalResult run() {
    copySplats();
    if (failed(formFamilies()))
      return failure();
    for (MmaOp mma : opsUnder<MmaOp>(kernel))
      if (failed(layOut(mma)))
        return failure();
    llvm::stable_sort(tiles, [](Value a, Value b) { return rankOf(a) > rankOf(b); });
    project();
    for (ReduceAllOp reduce : opsUnder<ReduceAllOp>(kernel))
      assign(reduce.getSource(), inEveryWave(reduce.getSource()));
    for (Value tile : tiles)
      if (!lookup(tile)) {
        assign(tile, rake(tile));
        project();
      }
    for (Value tile : tiles)
      retype(tile, *lookup(tile));
    return reconcile();
  }

private:
  /// The direction in which a tile is contiguous in global memory.
  struct Grain {
    int dim;
    int64_t width, elementBits, lanes = 64;
    /// Whether the view repeats along a dimension, as a bias does.
    bool isBroadcast = false;
  };

  const Distribution *lookup(Value tile) {
    auto found = chosen.find(families.getLeaderValue(tile).getAsOpaquePointer());
    return found == chosen.end() ? nullptr : &found->second;
  }
  bool assign(Value tile, const Distribution &distribution) {
    return chosen.try_emplace(families.getLeaderValue(tile).getAsOpaquePointer(), distribution)
        .second;
  }

  /// A tile of one constant is the same in any distribution, so it must not tie its users'
  /// together.
  void copySplats() {
    for (auto constant : opsUnder<arith::ConstantOp>(kernel)) {
      if (!isTile(constant) || !isa<SplatElementsAttr>(constant.getValue()))
        continue;
      OpBuilder builder(constant);
      while (constant.getResult().hasNUsesOrMore(2))
        constant->use_begin()->set(builder.clone(*constant)->getResult(0));
    }
  }

  LogicalResult formFamilies() {
    auto join = [&](auto... ranges) {
      for (auto values : llvm::zip(ranges...))
        std::apply(
            [&](Value first, auto... others) {
              if (isTile(first))
                (families.unionSets(first, others), ...);
            },
            values);
    };
    kernel.walk<WalkOrder::PreOrder>([&](Operation *op) {
      llvm::copy_if(op->getResults(), std::back_inserter(tiles), isTile);
      if (auto loop = dyn_cast<LoopLikeOpInterface>(op)) {
        llvm::copy_if(loop.getRegionIterArgs(), std::back_inserter(tiles), isTile);
        join(op->getResults(), loop.getInits(), loop.getRegionIterArgs(), loop.getYieldedValues());
      } else if (auto branch = dyn_cast<scf::IfOp>(op); branch && op->getNumResults() > 0) {
        join(branch.getResults(), branch.thenYield().getOperands(),
             branch.elseYield().getOperands());
      } else if (auto mma = dyn_cast<MmaOp>(op)) {
        families.unionSets(mma, mma.getAccumulator());
      } else if (auto scan = dyn_cast<ScanOp>(op)) {
        join(scan.getSources(), scan.getPrefixes());
        join(scan.getSources(), scan.getSources().drop_front());
        join(scan.getTotals(), scan.getTotals().drop_front());
      } else if (op->hasTrait<OpTrait::Elementwise>() || isa<LoadOp, CompareExchangeOp>(op)) {
        for (Value operand : llvm::make_filter_range(op->getOperands(), isTile))
          for (Value result : op->getResults())
            families.unionSets(result, operand);
      }
    });
    // A partial is read back in the distribution that it was published in.
    for (PublishOp publish : opsUnder<PublishOp>(kernel))
      for (CollectOp collect : opsUnder<CollectOp>(kernel))
        if (publish.getSlots() == collect.getSlots())
          families.unionSets(publish.getTile(), collect);

    for (Value tile : tiles) {
      families.insert(tile);
      auto type = cast<RankedTensorType>(tile.getType());
      if (!type.hasStaticShape() || type.getRank() == 0 || type.getNumElements() == 0 ||
          type.getNumElements() > mostElementsPerLane * setup.threads() ||
          !type.getElementType().isIntOrFloat())
        return emitError(tile.getLoc()) << "a tile needs a static shape and from 1 to "
                                        << mostElementsPerLane << " numbers for each of the "
                                        << setup.threads() << " lanes, but this is a " << type;
      if (const Distribution *given = distributionOf(tile))
        assign(tile, *given);
    }
    bool isClosed = true;
    kernel.walk([&](Operation *op) {
      for (Value operand : llvm::make_filter_range(op->getOperands(), isTile))
        if (isClosed && !kernel.getRegion().isAncestor(operand.getParentRegion())) {
          op->emitOpError("uses a tensor from outside its kernel; read it through a view");
          isClosed = false;
        }
    });
    return success(isClosed);
  }

  std::optional<Grain> grainOf(Value view, Value tile) {
    auto type = cast<ViewType>(view.getType());
    if (type.getInLds() || isa<IotaOp>(rootOf(view)))
      return std::nullopt;
    Type element = type.getElementType();
    int leading = type.getRank() - rankOf(tile);
    auto [dim, width, lanes] =
        analysis.viewOf(view).grain(leading, widestVector(element), analysis.context);
    bool isBroadcast = llvm::any_of(llvm::seq(rankOf(tile)), [&](int own) {
      return shapeOf(tile)[own] > 1 &&
             !analysis.viewOf(view).dependsOn(leading + own, analysis.context);
    });
    return Grain{dim - leading, width, bitsOf(element), lanes, isBroadcast};
  }

  /// The grain of the family's widest access that has an element for each of its own.
  std::optional<Grain> grainOf(Value tile) {
    std::optional<Grain> best;
    auto consider = [&](Value view, Value member) {
      std::optional<Grain> grain = grainOf(view, member);
      auto merit = [](Grain g) {
        return std::tuple(!g.isBroadcast, g.width * g.elementBits, g.width);
      };
      if (grain && (!best || merit(*grain) > merit(*best)))
        best = grain;
    };
    for (Value member : tiles)
      if (families.isEquivalent(member, tile))
        for (Operation *op : llvm::concat<Operation *>(SmallVector{member.getDefiningOp()},
                                                       llvm::to_vector(member.getUsers()))) {
          if (auto load = dyn_cast_or_null<LoadOp>(op))
            consider(load.getView(), member);
          else if (auto store = dyn_cast_or_null<StoreOp>(op))
            consider(store.getView(), member);
        }
    return best;
  }

  Distribution rake(ArrayRef<int64_t> shape, Grain grain, bool readsTransposed = false) const {
    int last = static_cast<int>(shape.size()) - 1;
    RakedPattern pattern{Rake::Block, setup.waves(), setup.chip.waveSize(),
                         grain.dim,   grain.width,   grain.lanes};
    // A tile that lies across its rows is transposed in registers, unless LDS can do it. Each lane
    // then wants a block of it, and only a cache line's worth of lanes go side by side.
    if (grain.dim != last && (!readsTransposed || grain.width == 1)) {
      pattern.rake = Rake::Thread;
      if (grain.width > 1)
        pattern.rowLanes = 1024 / llvm::PowerOf2Ceil(grain.width * grain.elementBits);
    }
    return pattern.distribute(shape);
  }

  Distribution rake(Value tile) {
    bool readsTransposed = llvm::any_of(products, [&](auto &entry) {
      auto &[mma, layout] = entry;
      return llvm::any_of(llvm::zip(mma->getOperands(), std::array{&layout.lhs, &layout.rhs}),
                          [&](auto side) {
                            auto [operand, distribution] = side;
                            return families.isEquivalent(operand, tile) &&
                                   canReadTransposed(setup.chip, *distribution, 0,
                                                     bytesOf(getElementTypeOrSelf(operand)));
                          });
    });
    return rake(shapeOf(tile), grainOf(tile).value_or(Grain{rankOf(tile) - 1, 4, 32}),
                readsTransposed);
  }

  /// Null unless `mma` is one of the products of a back-to-back GEMM, and suits its layout.
  std::optional<ProductLayout> layOutBackToBack(MmaOp mma, const MatrixInstruction &instruction,
                                                MNK tile) const {
    DenseSet<Operation *> seconds = secondProductsOf(mma->getParentOp());
    bool isLaidOut = distributionOf(mma.getResult()) != nullptr;
    if (seconds.empty() || isLaidOut || !mma.getSides().empty() || rankOf(mma) != 2 ||
        bitsOf(instruction.input) < 16)
      return std::nullopt;
    if (seconds.contains(mma))
      return layOutSecondProduct(instruction, tile, setup.config.waves);
    if (llvm::is_contained(mma->getBlock()->back().getOperands(), mma.getResult()))
      return std::nullopt;
    return layOutFirstProduct(instruction, tile, setup.config.waves);
  }

  LogicalResult layOut(MmaOp mma) {
    const Config &config = setup.config;
    const MatrixInstruction *instruction = instructionFor(mma, setup);
    if (!instruction)
      return failure();
    mma.setInstruction(instruction->name);

    MNK tile{shapeOf(mma.getLhs())[0], shapeOf(mma.getRhs())[0], shapeOf(mma.getRhs())[1]};
    MNK waves = config.waves;
    if (std::optional<ProductLayout> layout = layOutBackToBack(mma, *instruction, tile))
      return adopt(mma, *layout);
    if (tile.m % (instruction->m * waves.m) || tile.n % (instruction->n * waves.n) ||
        tile.k % (instruction->k * waves.k) || (rankOf(mma) == 3 ? shapeOf(mma)[0] : 1) != waves.k)
      return emitError(mma.getLoc()) << llvm::formatv(
                 "a {0}x{1}x{2} product does not divide among {3}x{4}x{5} waves of {6}", tile.m,
                 tile.n, tile.k, waves.m, waves.n, waves.k, instruction->name);

    std::optional<Grain> stored = grainOf(mma);
    int64_t run = !stored ? 4 : stored->dim == 1 ? stored->width : 1;
    // An operand that is widened on its way to the instruction is still loaded in whole vectors.
    int64_t depth = 1;
    for (auto [operand, transport] :
         {std::pair(mma.getLhs(), config.lhs), {mma.getRhs(), config.rhs}})
      if (std::optional<Grain> loaded = grainOf(operand);
          loaded && loaded->dim == 1 && transport == Transport::Bypass && mma.getSides().empty() &&
          instruction->unit != MatrixInstruction::Unit::WMMA)
        depth = std::max(depth, loaded->width);
    ProductLayout layout =
        layOutProduct(*instruction, tile, waves, std::min(run, config.columns), depth);
    if (failed(layOutSides(mma, *instruction, layout)))
      return failure();
    for (auto [side, wanted] :
         llvm::zip(mma.getSides(), std::array{&layout.lhsSide, &layout.rhsSide}))
      if (isa_and_nonnull<arith::ConstantOp, tensor::SplatOp>(side.getDefiningOp()))
        assign(side, *wanted);
    if (mma.getSides().empty() && distributionOf(mma.getLhs()) && distributionOf(mma.getRhs()) &&
        distributionOf(mma.getResult()) &&
        instruction->fits(*distributionOf(mma.getLhs()), *distributionOf(mma.getRhs()),
                          *distributionOf(mma.getResult()), rankOf(mma)))
      return success();
    return adopt(mma, layout);
  }

  LogicalResult adopt(MmaOp mma, const ProductLayout &layout) {
    assign(mma, layout.result);
    if (setup.config.lhs == Transport::Bypass)
      assign(mma.getLhs(), layout.lhs);
    if (setup.config.rhs == Transport::Bypass)
      assign(mma.getRhs(), layout.rhs);
    products[mma] = layout;
    return success();
  }

  /// A distribution like `from`, in which no two waves differ along `dim`.
  Distribution withinWaves(const Distribution &from, ArrayRef<int64_t> shape, int dim) const {
    if (from.count(Holder::Wave, dim) == 1)
      return from;
    int rank = static_cast<int>(shape.size());
    if (dim < rank - 2)
      return rake(shape, {rank - 1, 4, 32});
    int other = dim == rank - 1 ? rank - 2 : rank - 1;
    SmallVector<int64_t> share(shape);
    share[other] = llvm::divideCeilSigned(shape[other], setup.waves());
    Distribution one =
        RakedPattern{Rake::Block, 1, setup.chip.waveSize(), rank - 1, 4}.distribute(share);
    return {Digit{other, setup.waves(), one.extent(other)}, one.digits(Holder::Lane),
            one.digits(Holder::Register)};
  }

  Distribution inEveryWave(Value tile) const {
    Distribution one =
        RakedPattern{Rake::Block, 1, setup.chip.waveSize(), rankOf(tile) - 1, 1}.distribute(
            shapeOf(tile));
    return {Digit::copies(setup.waves()), one.digits(Holder::Lane), one.digits(Holder::Register)};
  }

  /// Each holder of a share of a row keeps one column.
  static Distribution folded(const Distribution &from) {
    std::array<Digits, 2> lists{Digits(from.digits(Holder::Wave)),
                                Digits(from.digits(Holder::Lane))};
    int64_t columns = 1;
    for (Digits &list : llvm::reverse(lists))
      for (Digit &digit : llvm::reverse(list))
        if (digit.dim == 1)
          digit.stride = std::exchange(columns, columns * digit.size);
    return {lists[0], lists[1], from.withoutDim(1).digits(Holder::Register)};
  }

  void project() {
    kernel.walk([&](Operation *op) {
      if (auto reduce = dyn_cast<ReduceOp>(op); reduce && lookup(reduce.getSource())) {
        int dim = static_cast<int>(reduce.getDim());
        assign(reduce, withinWaves(*lookup(reduce.getSource()), shapeOf(reduce.getSource()), dim)
                           .withoutDim(dim));
      } else if (auto scan = dyn_cast<ScanOp>(op); scan && lookup(scan.getSources().front())) {
        Value source = scan.getSources().front();
        int dim = static_cast<int>(scan.getDim());
        assign(scan.getTotals().front(),
               withinWaves(*lookup(source), shapeOf(source), dim).withoutDim(dim));
      } else if (auto fold = dyn_cast<FoldOp>(op); fold && lookup(fold.getSource())) {
        assign(fold, folded(*lookup(fold.getSource())));
      } else if (auto broadcast = dyn_cast<BroadcastOp>(op); broadcast && lookup(broadcast)) {
        assign(broadcast.getSource(),
               lookup(broadcast)->withoutDim(static_cast<int>(broadcast.getDim())));
      }
    });
  }

  static void retype(Value tile, const Distribution &distribution) {
    RankedTensorType type = withDistribution(tile.getType(), distribution);
    tile.setType(type);
    if (auto constant = tile.getDefiningOp<arith::ConstantOp>())
      if (auto dense = dyn_cast<DenseElementsAttr>(constant.getValue()))
        constant.setValueAttr(dense.reshape(type));
  }

  static void require(OpOperand &operand, const Distribution &wanted) {
    if (*distributionOf(operand.get()) == wanted)
      return;
    OpBuilder builder(operand.getOwner());
    // Q is converted once, before the loop.
    Operation *loop = operand.getOwner()->getParentOp();
    if (isa<MmaOp>(operand.getOwner()) && operand.get().getParentBlock() != builder.getBlock() &&
        isBackToBack(loop))
      builder.setInsertionPoint(loop);
    // Products that share an operand share its way through LDS.
    for (Operation *user : operand.get().getUsers())
      if (auto convert = dyn_cast<ConvertOp>(user);
          convert && isa<MmaOp>(operand.getOwner()) && !isBackToBack(loop) &&
          user->getBlock() == builder.getBlock() && user->isBeforeInBlock(operand.getOwner()) &&
          *distributionOf(convert.getType()) == wanted)
        return operand.set(convert);
    operand.set(ConvertOp::create(builder, operand.getOwner()->getLoc(),
                                  withDistribution(operand.get().getType(), wanted),
                                  operand.get()));
  }

  /// Makes `result` come in `natural`, and converts it to what its users expect.
  static void deliver(Value result, const Distribution &natural) {
    if (*distributionOf(result) == natural)
      return;
    OpBuilder builder(result.getContext());
    builder.setInsertionPointAfterValue(result);
    auto convert = ConvertOp::create(builder, result.getLoc(), result.getType(), result);
    result.replaceAllUsesExcept(convert, convert);
    retype(result, natural);
  }

  /// CK's CShuffle: a big tile that would go out in narrow pieces is first raked through LDS.
  void coalesce(StoreOp store) {
    const Distribution &held = *distributionOf(store.getTile());
    std::optional<Grain> grain = grainOf(store.getView(), store.getTile());
    if (!grain || held.count(Holder::Register) < 32)
      return;
    Distribution raked = rake(shapeOf(store.getTile()), *grain);
    int64_t width = std::gcd(held.run(grain->dim), grain->width);
    bool lanesAdjoin = held.digits(Holder::Lane).back().dim == grain->dim;
    if (!lanesAdjoin || (width * grain->elementBits < 32 && raked.run(grain->dim) > width))
      require(store.getTileMutable(), raked);
  }

  LogicalResult reconcile() {
    for (Value tile : tiles) {
      const Distribution &held = *distributionOf(tile);
      if (held.count(Holder::Wave) != setup.waves() ||
          held.count(Holder::Lane) != setup.chip.waveSize())
        return emitError(tile.getLoc())
               << "the tile is distributed over " << held.count(Holder::Wave) << " waves of "
               << held.count(Holder::Lane) << " lanes, but the kernel has " << setup.waves()
               << " of " << setup.chip.waveSize();
    }
    for (Operation *op : opsUnder<Operation *>(kernel))
      llvm::TypeSwitch<Operation *>(op)
          .Case([&](MmaOp mma) {
            if (auto found = products.find(mma); found != products.end()) {
              require(mma.getLhsMutable(), found->second.lhs);
              require(mma.getRhsMutable(), found->second.rhs);
              for (auto [side, wanted] :
                   llvm::zip(mma.getSidesMutable(),
                             std::array{&found->second.lhsSide, &found->second.rhsSide}))
                require(side, *wanted);
              require(mma.getAccumulatorMutable(), found->second.result);
              deliver(mma, found->second.result);
            }
          })
          .Case([&](ReduceOp reduce) {
            int dim = static_cast<int>(reduce.getDim());
            Distribution local =
                withinWaves(*distributionOf(reduce.getSource()), shapeOf(reduce.getSource()), dim);
            require(reduce.getSourceMutable(), local);
            deliver(reduce, local.withoutDim(dim));
          })
          .Case([&](ReduceAllOp reduce) {
            require(reduce.getSourceMutable(), inEveryWave(reduce.getSource()));
          })
          .Case([&](ScanOp scan) {
            int dim = static_cast<int>(scan.getDim());
            Value first = scan.getSources().front();
            Distribution local = withinWaves(*distributionOf(first), shapeOf(first), dim);
            for (auto [source, prefixes, total] :
                 llvm::zip(scan.getSourcesMutable(), scan.getPrefixes(), scan.getTotals())) {
              require(source, local);
              if (prefixes.use_empty())
                retype(prefixes, local);
              deliver(prefixes, local);
              deliver(total, local.withoutDim(dim));
            }
          })
          .Case([&](BroadcastOp broadcast) {
            require(broadcast.getSourceMutable(),
                    distributionOf(broadcast.getResult())
                        ->withoutDim(static_cast<int>(broadcast.getDim())));
          })
          .Case([&](StoreOp store) { coalesce(store); });
    return success();
  }

  KernelOp kernel;
  const KernelSetup &setup;
  IndexAnalysis analysis;
  SmallVector<Value> tiles;
  llvm::EquivalenceClasses<Value> families;
  std::map<const void *, Distribution> chosen;
  DenseMap<Operation *, ProductLayout> products;
};

struct Distribute : ck::impl::DistributeBase<Distribute> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), [](KernelOp kernel, const KernelSetup &setup) {
          return Distributor(kernel, setup).run();
        })))
      signalPassFailure();
  }
};

} // namespace
