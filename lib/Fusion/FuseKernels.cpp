// Whether two neighbouring kernels should be fused depends on the chip, and on the types that a
// product's operands were narrowed to. So this is decided on the built kernels, by the cost model.

#include "ColumnSums.h"
#include "FreeConfig.h"
#include "KernelPair.h"
#include "Neighbours.h"

#include "ck/Dialect/Explain.h"
#include "ck/Dialect/Fingerprint.h"
#include "ck/Dialect/Passes.h"
#include "ck/Tuning/TunableKernel.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <map>

namespace ck {
#define GEN_PASS_DEF_FUSEKERNELS
#include "ck/Generated/Passes.h.inc"
} // namespace ck

using namespace mlir;
using namespace ck;

namespace {

/// Adds the kernels that would replace two, if there are any, and gives them in their order.
using Fuse = function_ref<SmallVector<FusionOp>(FusionOp, FusionOp)>;

SmallVector<FusionOp> listOf(FusionOp op) { return op ? SmallVector{op} : SmallVector<FusionOp>(); }

class Fuser {
public:
  Fuser(const Chip &chip, const Config &shared) : chip(chip), shared(shared) {}

  void run(Block &block, Fuse fuse) {
    FusionOp previous;
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
      if (auto kernel = dyn_cast<FusionOp>(op))
        previous = previous ? fuseIfFaster(previous, kernel, fuse) : kernel;
      else if (!isMemoryEffectFree(op) && !isa<memref::AllocOp, cf::AssertOp>(op))
        previous = nullptr;
    }
  }

private:
  /// Infinite if no config fits.
  double microsecondsOf(FusionOp op) {
    auto [known, isNew] = predictions.try_emplace(Fingerprint(op).key());
    if (isNew)
      known->second = predict(op);
    return known->second;
  }

  double predict(FusionOp op) const {
    Config request = op.isProduct() ? shared : Config();
    request.merge(configOf(op));
    llvm::Expected<std::vector<Candidate>> ranked = TunableKernel::of(op, chip)->rank(request, 1);
    if (ranked)
      return ranked->front().prediction.microseconds;
    consumeError(ranked.takeError());
    return std::numeric_limits<double>::infinity();
  }

  /// Gives the kernel that now does the work of `second`.
  FusionOp fuseIfFaster(FusionOp first, FusionOp second, Fuse fuse) {
    Config given = configOf(first), other = configOf(second);
    bool areFree =
        leavesFree(given) && leavesFree(other) &&
        (first.isProduct() && second.isProduct() ? given == other : given.empty() || other.empty());
    SmallVector<FusionOp> fused = areFree ? fuse(first, second) : listOf(nullptr);
    if (fused.empty())
      return second;
    double together = 0, apart = microsecondsOf(first) + microsecondsOf(second);
    for (FusionOp op : fused)
      together += microsecondsOf(op);
    // Independent kernels could have shared a launch, which two that replace them cannot.
    if (fused.size() == 2 && !meets(second.getIns(), first.getOuts()))
      apart -= chip.latencies().launchMicroseconds;
    bool gains = together < apart;
    explain(second.getLoc(), "fusion",
            llvm::formatv("kernel '{0}' {1} '{2}': the cost model gives {3:f1} us together, and "
                          "{4:f1} us apart",
                          second.getName(), gains ? "joins" : "does not join", first.getName(),
                          together, apart));
    if (!gains) {
      for (FusionOp op : fused)
        op.erase();
      return second;
    }
    first.erase();
    second.erase();
    return fused.back();
  }

  const Chip &chip;
  const Config &shared;
  std::map<Fingerprint::Key, double> predictions;
};

struct FuseKernels : ck::impl::FuseKernelsBase<FuseKernels> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Chip> chip = targetOf(getOperation());
    if (failed(chip))
      return signalPassFailure();
    // ck-choose reports a bad config.
    Config shared;
    if (llvm::errorToBool(shared.parse(config)) || !leavesFree(shared))
      return;
    Fuser fuser(*chip, shared);
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      // A norm joins only once all the products that read it are one kernel.
      auto pairs = [](FusionOp a, FusionOp b) { return listOf(fusePair(a, b)); };
      auto norms = [](FusionOp a, FusionOp b) { return listOf(fuseNorm(a, b)); };
      auto columns = [&](FusionOp a, FusionOp b) { return fuseColumnSums(a, b, *chip); };
      for (Fuse fuse : {Fuse(pairs), Fuse(norms), Fuse(columns)})
        for (Block &block : function.getBody())
          fuser.run(block, fuse);
      eraseDeadOps(function);
    }
  }
};

} // namespace
