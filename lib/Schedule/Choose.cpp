// Reads each `ck.fusion` as a problem for the cost model, and writes the answer into its config.

#include "ck/Dialect/Indexing.h"
#include "ck/Schedule/CostModel.h"
#include "ck/Schedule/KernelSetup.h"

#include "mlir/IR/Matchers.h"

namespace ck {
#define GEN_PASS_DEF_CHOOSE
#include "ck/Generated/Passes.h.inc"
} // namespace ck

using namespace mlir;
using namespace ck;
using Key = Config::Key;

namespace {

/// What a dynamic size is taken to be, in the variant for large problems.
constexpr int64_t largeSize = 4096;

class Chooser {
public:
  Chooser(FusionOp fusion, const Chip &chip, Config request, bool explain)
      : fusion(fusion), chip(chip), request(std::move(request)), explain(explain), builder(fusion.getLoc(), fusion) {}

  LogicalResult run() {
    Problem problem = describe();
    FailureOr<Config> config = choose(problem, request, "");
    if (failed(config))
      return failure();
    // A tile whose elements lie too far apart for a descriptor needs 64-bit addresses.
    Value isNear = request.has(Key::Addressing) ? Value() : fitsDescriptors(config->tile);
    if (isNear && !matchPattern(isNear, m_One())) {
      Config far = request;
      if (matchPattern(isNear, m_Zero())) {
        far = *config;
      } else {
        // This variant is seldom run, so it is kept small for the sake of compile time.
        problem.size = {std::min<int64_t>(problem.size.m, 16), std::min<int64_t>(problem.size.n, 16), 16};
        FailureOr<Config> small = choose(problem, {}, " when a tile spans 2 GiB or more");
        if (failed(small))
          return failure();
        far = *small;
      }
      far.addressing = 64;
      far.mark({Key::Addressing});
      if (matchPattern(isNear, m_Zero()))
        config = far;
      else
        addVariant(arith::XOrIOp::create(builder, isNear, arith::ConstantIntOp::create(builder, 1, 1)), far);
    }
    fusion.setConfig(config->str());
    return success();
  }

private:
  /// Runs `config` where `condition` holds. Later variants, and the op itself, get what is left.
  void addVariant(Value condition, const Config &config) {
    auto branch = scf::IfOp::create(builder, condition, /*withElseRegion=*/true);
    builder.setInsertionPoint(branch.thenYield());
    cast<FusionOp>(builder.clone(*fusion)).setConfig(config.str());
    fusion->moveBefore(branch.elseYield());
    builder.setInsertionPoint(fusion);
  }

  static int64_t elementBytes(Value view) { return bytesOf(cast<ViewType>(view.getType()).getElementType()); }

  int64_t contiguity(Value view, int dim) {
    const View &chain = analysis.viewOf(view);
    return chain.shape[dim] == 1 ? 1 : chain.contiguity(dim, 16 / elementBytes(view), analysis.context);
  }

  /// Broadcast and computed operands cost no traffic to speak of.
  bool isStreamed(Value view) {
    return !isa<IotaOp>(rootOf(view)) && llvm::all_of(ArrayRef{1, 2}, [&](int dim) {
      const View &chain = analysis.viewOf(view);
      return chain.shape[dim] == 1 || chain.dependsOn(dim, analysis.context);
    });
  }

  Problem::Operand describe(ValueRange views, Region &region) {
    Problem::Operand operand{.bytes = 0, .width = 1};
    for (Value view : views) {
      if (isa<IotaOp>(rootOf(view)))
        continue;
      operand.bytes += elementBytes(view);
      for (int dim : {2, 1})
        if (int64_t width = contiguity(view, dim); width > operand.width)
          std::tie(operand.width, operand.alongK) = std::pair(width, dim == 2);
    }
    if (!views.empty())
      if (std::optional<Index> pitch = analysis.viewOf(views.front()).stride(operand.alongK ? 1 : 2, analysis.context);
          pitch && pitch->asConstant())
        operand.alignment = std::gcd(pitch->constant() * elementBytes(views.front()), 128);
    operand.bytes = std::max<int64_t>(operand.bytes, 1);
    operand.isPlain = region.empty() || (views.size() == 1 && region.front().without_terminator().empty());
    return operand;
  }

  Problem describe() {
    auto likely = [](Value size, int64_t guess) { return getConstantIntValue(size).value_or(guess); };
    Problem problem{.batch = likely(fusion.getBatch(), 8),
                    .size = {likely(fusion.getM(), largeSize), likely(fusion.getN(), largeSize), likely(fusion.getK(), largeSize)},
                    .lhs = describe(fusion.getLhs(), fusion.getLhsBody()),
                    .rhs = describe(fusion.getRhs(), fusion.getRhsBody()),
                    .epilogueBytes = 0,
                    .epilogueOps = 0};
    if (fusion.isProduct())
      problem.input = numberOf(fusion.getLhsBody().front().back().getOperand(0).getType()).value_or(Number::F32);
    for (Value view : llvm::concat<Value>(fusion.getIns(), fusion.getOuts()))
      problem.epilogueBytes += isStreamed(view) ? elementBytes(view) : 0;
    for (Operation &op : fusion.getBody().front().without_terminator())
      problem.epilogueOps += isa<math::MathDialect>(op.getDialect()) ? 20 : !isa<arith::ConstantOp>(op);
    return problem;
  }

  /// Without a product, a kernel is bound by memory. Its tile is a few vectors for each lane, laid
  /// along the rows unless some view runs across them.
  Config chooseStreaming(const Problem &problem, Config config) {
    bool reduces = !fusion.isElementwise();
    int64_t rows = problem.size.m, columns = reduces ? problem.size.k : problem.size.n;
    bool isTransposed = llvm::any_of(reduces ? fusion.getLhs() : fusion.getIns(),
                                     [&](Value view) { return contiguity(view, 1) > contiguity(view, 2); });
    auto upTo = [](int64_t size, int64_t most) { return std::min(static_cast<int64_t>(llvm::PowerOf2Ceil(std::max<int64_t>(size, 1))), most); };
    int64_t elements = 4096, height = isTransposed ? upTo(rows, 64) : 1;
    int64_t width = upTo(columns, elements / height);
    height = upTo(rows, elements / width);
    if (!config.has(Key::Tile))
      config.tile = reduces ? MNK{height, 1, width} : MNK{height, width, 1};
    if (!config.has(Key::Waves))
      config.waves = {std::clamp<int64_t>(config.tile.volume() / 4 / chip.waveSize(), 1, 256 / chip.waveSize()), 1, 1};
    config.mark({Key::Tile, Key::Waves});
    return config;
  }

  FailureOr<Config> choose(const Problem &problem, const Config &wanted, StringRef when) {
    if (!fusion.isProduct())
      return chooseStreaming(problem, wanted);
    llvm::Expected<std::vector<Candidate>> ranked = rankConfigs(problem, chip, wanted);
    if (!ranked)
      return emitError(fusion.getLoc()) << toString(ranked.takeError());
    auto &[config, prediction] = ranked->front();
    if (explain)
      emitRemark(fusion.getLoc()) << llvm::formatv(
          "kernel '{0}' takes {1}{2}\n  The cost model finds nothing faster for {3} x {4}x{5}x{6}: {7:f1} us, paced by "
          "{8}, with about {9} registers, {10} bytes of LDS and {11} workgroups on a processor",
          fusion.getName(), config.str(), when, problem.batch, problem.size.m, problem.size.n, problem.size.k,
          prediction.microseconds, prediction.limit, prediction.registers, prediction.ldsBytes, prediction.resident);
    return config;
  }

  /// Whether the elements of every tile lie within 2 GiB of each other.
  Value fitsDescriptors(MNK tile) {
    Scalar widest(builder, 0);
    for (auto [views, rows, columns] : {std::tuple(fusion.getLhs(), tile.m, tile.k), {fusion.getRhs(), tile.n, tile.k},
                                        {fusion.getIns(), tile.m, tile.n}, {fusion.getOuts(), tile.m, tile.n}})
      for (Value view : views) {
        Index extent = analysis.extentOf(view) * elementBytes(view);
        if (isa<IotaOp>(rootOf(view)) || extent.range().max < INT32_MAX)
          continue;
        const View &chain = analysis.viewOf(view);
        std::optional<Index> down = chain.stride(1, analysis.context), across = chain.stride(2, analysis.context);
        Scalar span = analysis.materialize(builder, extent);
        if (down && across && down->range().min >= 0 && across->range().min >= 0)
          span = span.min(analysis.materialize(builder, (*down * rows + *across * columns) * elementBytes(view)));
        widest = widest.max(span);
      }
    return widest.lessThan(INT32_MAX);
  }

  FusionOp fusion;
  const Chip &chip;
  Config request;
  bool explain;
  ImplicitLocOpBuilder builder;
  IndexAnalysis analysis;
};

/// A tile program has its tile already. It gets as many waves as divide its products, up to four.
Config completeTileProgram(KernelOp kernel, const Chip &chip, Config config) {
  if (!config.has(Key::Waves)) {
    config.waves = {2, 2, 1};
    kernel.walk([&](MmaOp mma) {
      config.waves.m = std::gcd(config.waves.m, llvm::divideCeilSigned(shapeOf(mma.getLhs())[0], 16));
      config.waves.n = std::gcd(config.waves.n, llvm::divideCeilSigned(shapeOf(mma.getRhs())[0], 16));
    });
  }
  if (!config.has(Key::Workgroups))
    config.workgroups = llvm::divideCeilSigned(chip.computeUnits, chip.computeUnitsPerProcessor());
  config.mark({Key::Waves, Key::Workgroups});
  return config;
}

struct Choose : ck::impl::ChooseBase<Choose> {
  using Base::Base;

  FailureOr<Config> requestFor(Operation *op, bool isShared, std::optional<StringRef> own) {
    Config request;
    for (StringRef text : {isShared ? StringRef(config) : "", own.value_or("")})
      if (llvm::Error error = request.parse(text))
        return emitError(op->getLoc()) << toString(std::move(error));
    return request;
  }

  void runOnOperation() override {
    FailureOr<Chip> chip = targetOf(getOperation());
    if (failed(chip) || failed(requestFor(getOperation(), true, {})))
      return signalPassFailure();
    for (KernelOp kernel : opsUnder<KernelOp>(getOperation())) {
      FailureOr<Config> request = requestFor(kernel, true, kernel.getConfig());
      if (failed(request))
        return signalPassFailure();
      kernel.setConfig(completeTileProgram(kernel, *chip, *request).str());
    }
    for (FusionOp fusion : opsUnder<FusionOp>(getOperation())) {
      FailureOr<Config> request = requestFor(fusion, fusion.isProduct(), fusion.getConfig());
      if (failed(request) || failed(Chooser(fusion, *chip, *request, explain).run()))
        return signalPassFailure();
    }
  }
};

} // namespace
