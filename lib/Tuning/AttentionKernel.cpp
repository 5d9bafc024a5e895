// A `ck.fused_attention`.

#include "AttentionModel.h"
#include "Kinds.h"

#include "ck/Dialect/Attention.h"
#include "ck/Dialect/Passes.h"
#include "ck/Dialect/Scalar.h"
#include "ck/Tuning/Problems.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace ck;
using Key = Config::Key;

namespace {

/// No tile has more queries or keys, and no head is larger.
constexpr int64_t largestSide = 512;
/// A dynamic number of queries of at most this is decoding, and has a variant of its own.
constexpr int64_t decodeRows = 16, likelyDecodeBatch = 8;

/// The keys of one page, if `view` is of a paged cache: a gather, under a merge that makes one
/// dimension of two, the page and the slot. Other gathers have no pages.
std::optional<int64_t> pageSizeOf(Value view) {
  MergeOp split;
  for (Operation *op = view.getDefiningOp(); op != rootOf(view);
       op = op->getOperand(0).getDefiningOp()) {
    if (auto merge = dyn_cast<MergeOp>(op))
      split = merge;
    if (!isa<GatherOp>(op) || !split)
      continue;
    ArrayRef<int64_t> groups = split.getGroups();
    const int64_t *pair = llvm::find(groups, 2);
    if (pair == groups.end() || llvm::count(groups, 1) != std::ssize(groups) - 1)
      return std::nullopt;
    return split.getSource().getType().getShape()[pair - groups.begin() + 1];
  }
  return std::nullopt;
}

AttentionProblem describe(FusedAttentionOp op) {
  AttentionRegions regions(op);
  IndexAnalysis analysis;
  auto likely = [](Value size, int64_t guess) {
    return std::max<int64_t>(getConstantIntValue(size).value_or(guess), 1);
  };
  AttentionProblem problem{.rows = likely(op.getM(), 4096),
                           .columns = likely(op.getN(), 8192),
                           .qkDims = llvm::to_vector<2>(op.getQkDims()),
                           .vDims = llvm::to_vector<2>(op.getVDims()),
                           .input = *numberOf(regions.inputType()),
                           .hasSoftmax = op.getSoftmax()};
  problem.batch = likely(op.getBatch(), problem.rows <= 64 ? 8 : 64);
  auto varies = [&](Value view, int dim) {
    return analysis.viewOf(view).shape[dim] != 1 &&
           analysis.viewOf(view).dependsOn(dim, analysis.context);
  };
  bool hasMask = !matchPattern(regions.score.yielded()[0], m_One());
  SmallVector<arith::SelectOp, 1> optionalTerms = regions.optionalTerms(analysis);
  for (Value view : regions.score.views) {
    bool isIota = isa<IotaOp>(rootOf(view));
    bool isInteger = cast<ViewType>(view.getType()).getElementType().isInteger();
    // A mask in memory is taken to have no holes, and so not to be read.
    if (!isIota && varies(view, 2) && optionalTerms.empty())
      problem.scoreBytes += elementBytes(view);
    problem.isCausal |= hasMask && varies(view, 1) && (isIota || (isInteger && !varies(view, 2)));
    problem.isRagged |= !isIota && !varies(view, 1) && !varies(view, 2) && isInteger;
  }
  problem.isRagged &= optionalTerms.empty();
  for (Operation &inner : regions.score.region->front().without_terminator())
    if (isa<FloatType>(inner.getResult(0).getType()) && !isa<arith::ConstantOp>(inner))
      problem.scoreOps += isa<math::Exp2Op, arith::DivFOp>(inner) ? 4 : 1;
  problem.scoreOps = std::max<int64_t>(problem.scoreOps - 1, 0);
  for (auto [parts, along] : {std::pair(&regions.columnFactors, 2), {&regions.values, 1}})
    for (const AttentionRegions::Part &part : *parts) {
      problem.isPlain &=
          part.views.size() == 1 && part.yielded()[0] == part.elements()[0] &&
          vectorWidth(part.views[0], along, analysis) * elementBytes(part.views[0]) == 16;
      problem.isAligned &=
          problem.isPlain &&
          hasAlignedVectors(part.views[0], along, 16 / elementBytes(part.views[0]), analysis);
      // A tile within one page has one address, which scalar instructions look up.
      for (Value view : part.views)
        if (std::optional<int64_t> size = pageSizeOf(view); size > 0 && *size % 16 == 0)
          problem.pageSize = *size;
    }
  return problem;
}

class AttentionKernel : public TunableKernel {
public:
  AttentionKernel(FusedAttentionOp op, const Chip &chip, AttentionProblem problem)
      : op(op), chip(chip), problem(std::move(problem)) {}

  StringRef kind() const override { return "attention"; }
  bool hasKey(Key key) const override {
    return !llvm::is_contained(
        {Key::Columns, Key::Sharing, Key::Persistent, Key::Precision, Key::Preshuffle}, key);
  }
  SharedKeys sharedKeys() const override { return SharedKeys::IfTheyFit; }

  /// Tiles differ in their keys, so their steps cannot be laid end to end.
  void normalize(Config &request) const override {
    if (request.partition == PartitionKind::StreamK)
      request.partition = PartitionKind::SplitK;
  }

  bool hasStaticSizes() const override { return hasStaticGrid() && getConstantIntValue(op.getN()); }

  std::string problemKey() const override {
    auto listed = [](ArrayRef<int64_t> dims) {
      return llvm::formatv("{0:$[+]}", llvm::make_range(dims.begin(), dims.end())).str();
    };
    return llvm::formatv("{0}x{1}x{2} attention{3} {4} {5}/{6}{7} {8} ops {9}B{10} page {11}",
                         problem.batch, problem.rows, problem.columns,
                         problem.hasSoftmax ? "" : " gradient", nameOf(problem.input),
                         listed(problem.qkDims), listed(problem.vDims),
                         problem.isCausal   ? " causal"
                         : problem.isRagged ? " ragged"
                                            : "",
                         problem.scoreOps, problem.scoreBytes,
                         problem.isAligned ? ""
                         : problem.isPlain ? " unaligned"
                                           : " computed",
                         problem.pageSize);
  }

  llvm::Expected<std::vector<Candidate>> rank(const Config &request, size_t count) const override {
    // The other keys were meant for matrix products, and so were these ways to add up.
    Config own = request;
    for (Key key : request.keys())
      if (!hasKey(key) || (key == Key::Reduction && (request.reduction == Reduction::Atomic ||
                                                     request.reduction == Reduction::Kernel)))
        own.unmark(key);
    Config wanted;
    wanted.merge(own);
    wanted.spareRegisters = request.spareRegisters;
    llvm::Expected<std::vector<Candidate>> ranked = rankConfigs(problem, chip, wanted, count);
    if (!ranked || hasStaticGrid())
      return ranked;
    // The most that a batch could be split is planned for, and is cut down at launch.
    for (auto &[config, prediction] : *ranked)
      if (config.partition == PartitionKind::SplitK) {
        config.sharing = Sharing::Remainder;
        config.mark({Key::Sharing});
      }
    return ranked;
  }

  std::optional<KernelCost> cost(const Config &config,
                                 const CostConstants &constants) const override {
    const MatrixInstruction *instruction = findInstruction(chip, config.instruction);
    if (!instruction)
      return std::nullopt;
    return costOf(problem, chip, *instruction, config, constants);
  }

  SmallVector<TiledView> tiledViews(const Config &config, const Config &) const override {
    SmallVector<TiledView> views;
    for (Value view : llvm::concat<Value>(op.getIns(), op.getOuts())) {
      TiledView &tiled = views.emplace_back(TiledView{.view = view, .isAligned = true});
      for (int64_t size : cast<ViewType>(view.getType()).getShape().drop_front()) {
        bool isHead = size > 0 && size <= largestSide;
        tiled.tile.push_back(isHead ? size : pageSizeOf(view) ? config.tile.n : largestSide);
      }
    }
    return views;
  }

  Config smallRequest(const Config &chosen) const override {
    Config small;
    cantFail(small.parse("tile=16x16,partition=data-parallel,rhs=registers"));
    return llvm::errorToBool(rank(small, 1).takeError()) ? chosen : small;
  }

  std::vector<Variant> variants(const Config &, const Config &request) const override {
    std::vector<Variant> found;
    if (!op.getSoftmax() || getConstantIntValue(op.getM()) || request.has(Key::Tile) ||
        !op.getStarts().empty())
      return found;
    AttentionProblem decoding = problem;
    decoding.rows = decodeRows;
    decoding.batch =
        std::max<int64_t>(getConstantIntValue(op.getBatch()).value_or(likelyDecodeBatch), 1);
    auto hasFewQueries = [queries = op.getM()](ImplicitLocOpBuilder &builder) {
      return Scalar(builder, queries).lessThan(decodeRows + 1);
    };
    found.push_back({std::make_unique<AttentionKernel>(op, chip, decoding),
                     llvm::formatv("there are at most {0} queries", decodeRows), hasFewQueries});
    return found;
  }

private:
  bool hasStaticGrid() const {
    bool hasStaticStarts =
        op.getStarts().empty() ||
        ShapedType::isStaticShape(cast<ViewType>(op.getStarts()[0].getType()).getShape());
    return getConstantIntValue(op.getBatch()) && getConstantIntValue(op.getM()) && hasStaticStarts;
  }

  mutable FusedAttentionOp op;
  Chip chip;
  AttentionProblem problem;
};

} // namespace

std::unique_ptr<TunableKernel> ck::tunableAttention(FusedAttentionOp op, const Chip &chip) {
  return std::make_unique<AttentionKernel>(op, chip, describe(op));
}
