#include "Lane.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace ck;

LaneTile &Lane::define(Value tile, LaneTile::Producer producer) {
  return *(tiles[tile] = std::make_unique<LaneTile>(
               builder, distributionOf(tile)->count(Holder::Register), std::move(producer)));
}

Coordinates Lane::offsets(const Distribution &distribution, int rank) const {
  Coordinates point = distribution.offsets(Holder::Wave, scalars.wave, rank);
  for (auto [sum, part] : llvm::zip(point, distribution.offsets(Holder::Lane, scalars.lane, rank)))
    sum += part;
  return point;
}

Value Lane::guarded(Value condition, function_ref<Value()> body, Value otherwise) {
  if (!condition || matchPattern(condition, m_One()))
    return body();
  if (matchPattern(condition, m_Zero()))
    return otherwise;
  auto branch =
      scf::IfOp::create(builder, otherwise ? TypeRange(otherwise) : TypeRange(), condition,
                        /*withElseRegion=*/static_cast<bool>(otherwise));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  Value result = body();
  if (!otherwise)
    return {};
  scf::YieldOp::create(builder, result);
  builder.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(builder, otherwise);
  return branch.getResult(0);
}

Value Lane::advance(Value pointer, Value bytes) {
  if (matchPattern(bytes, m_Zero()))
    return pointer;
  return scalars.pure<LLVM::GEPOp>(pointer.getType(), builder.getI8Type(), pointer,
                                   ValueRange(bytes));
}

Value Lane::ldsAddress(const Index &offset) {
  // What fits an instruction's offset is added beside it, where LLVM will fold it in.
  auto near = static_cast<int32_t>(offset.constant() < 0 ? 0 : offset.constant() % 65536);
  Value base = advance(lds, scalars.emit(offset - near));
  if (near == 0)
    return base;
  return LLVM::GEPOp::create(builder, base.getType(), builder.getI8Type(), base, LLVM::GEPArg(near),
                             LLVM::GEPNoWrapFlags::inbounds | LLVM::GEPNoWrapFlags::nuw);
}

/// The registers that `op` fills from global memory. Along a broadcast, many are the same one.
static int64_t wordsRead(Operation *op, IndexAnalysis &analysis) {
  auto load = dyn_cast<LoadOp>(op);
  if (load ? load.getView().getType().getInLds() || isa<IotaOp>(rootOf(load.getView()))
           : !isa<CollectOp>(op))
    return 0;
  Value tile = op->getResult(0);
  const Distribution *distribution = distributionOf(tile);
  if (!distribution)
    return 0;
  int64_t elements = distribution->count(Holder::Register);
  if (load && !load.getOther()) {
    const View &view = analysis.viewOf(load.getView());
    int rank = static_cast<int>(shapeOf(tile).size());
    for (int dim = 0; dim < rank; ++dim)
      if (!view.dependsOn(static_cast<int>(view.shape.size()) - rank + dim, analysis.context))
        elements /= distribution->count(Holder::Register, dim);
  }
  return llvm::divideCeilSigned(elements * bytesOf(getElementTypeOrSelf(tile)), 4);
}

void Lane::defineStreamed(Value tile, SmallVector<Point> vectors,
                          std::function<PendingRead(size_t)> read) {
  // 64 KiB from a workgroup is more than a compute unit can have in flight.
  int64_t registersInFlight = std::min<int64_t>(64, 16384 / setup.threads());
  // The reads share those registers equally, but one that is far smaller leaves them its part.
  auto wordsOf = [&](Operation *op) {
    auto [known, isNew] = readWords.try_emplace(op);
    return isNew ? known->second = wordsRead(op, scalars.analysis) : known->second;
  };
  int64_t own = wordsOf(tile.getDefiningOp());
  int64_t streams = llvm::count_if(*tile.getParentBlock(), [&](Operation &op) {
    return 4 * wordsOf(&op) >= std::max<int64_t>(own, 1);
  });
  bool feedsLoop = llvm::any_of(tile.getUsers(), [&](Operation *user) {
    auto store = dyn_cast<StoreOp>(user);
    return isa<scf::ForOp>(user) ||
           (isa<MmaOp>(user) && user->getBlock() != tile.getParentBlock()) ||
           (store && store.getView().getType().getInLds());
  });
  size_t window =
      readsAtOnce || feedsLoop || own <= 8 || streams * own <= 64
          ? vectors.size()
          : std::max<int64_t>(1, registersInFlight * std::ssize(vectors) / streams / own);

  // Partials this small are collected in batches that are meant to be in flight together.
  if (tile.getDefiningOp<CollectOp>() && vectors.size() <= 4)
    window = vectors.size();
  // Coordinates have no latency to hide.
  if (auto load = tile.getDefiningOp<LoadOp>(); load && isa<IotaOp>(rootOf(load.getView())))
    window = 1;

  SmallVector<size_t, 0> vectorOf(distributionOf(tile)->count(Holder::Register));
  for (auto [index, registers] : llvm::enumerate(vectors))
    for (int64_t reg : registers)
      vectorOf[reg] = index;
  std::vector<PendingRead> issued;
  auto issueFrom = [read = std::move(read), window,
                    count = vectors.size()](std::vector<PendingRead> &issued, size_t first) {
    while (issued.size() < std::min(first + window, count))
      issued.push_back(read(issued.size()));
  };
  issueFrom(issued, 0);
  define(tile, [=](LaneTile &self, ArrayRef<int64_t> wanted) mutable {
    for (int64_t reg : wanted) {
      issueFrom(issued, vectorOf[reg]);
      if (PendingRead pending = std::exchange(issued[vectorOf[reg]], nullptr))
        self.set(vectors[vectorOf[reg]], pending());
    }
  });
  streamed.push_back(tile);
}

void Lane::finishReads(function_ref<bool(Operation *)> which) {
  llvm::erase_if(streamed, [&](Value tile) {
    if (which && !which(tile.getDefiningOp()))
      return false;
    (*this)[tile].fillAll();
    return true;
  });
}
