// Completes the config of each kernel, and adds its variants for dynamic sizes.

#include "Addressing.h"
#include "Request.h"

#include "ck/Dialect/Explain.h"
#include "ck/Dialect/Fallback.h"
#include "ck/Dialect/Fingerprint.h"
#include "ck/Dialect/Passes.h"
#include "ck/Tuning/SavedConfigs.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/Support/DebugLog.h"

#include <map>

#define DEBUG_TYPE "ck-choose"

namespace ck {
#define GEN_PASS_DEF_CHOOSE
#include "ck/Generated/Passes.h.inc"
} // namespace ck

using namespace mlir;
using namespace ck;
using Key = Config::Key;
using SharedKeys = TunableKernel::SharedKeys;

namespace {

/// What was chosen for a kernel, which holds for any that is equal to it.
struct Choice {
  /// Those of the kernel's fingerprint.
  SmallVector<Value, 0> values;
  /// The condition of each variant, and its config.
  SmallVector<std::pair<Value, Config>, 0> variants;
  Config config;
  /// Each follows the kernel's name.
  SmallVector<std::string, 0> explanations;
};

/// Computes `value` again, from the values that `mapping` gives for its sources.
Value copyScalar(OpBuilder &builder, Value value, IRMapping &mapping) {
  if (!mapping.contains(value) && value.getDefiningOp()) {
    for (Value operand : value.getDefiningOp()->getOperands())
      copyScalar(builder, operand, mapping);
    builder.clone(*value.getDefiningOp(), mapping);
  }
  return mapping.lookupOrDefault(value);
}

class Chooser {
public:
  Chooser(Operation *op, const TunableKernel &kernel, const Chip &chip)
      : op(op), kernel(kernel), chip(chip), builder(op->getLoc(), op) {}

  /// `isBesideGemms` if other kernels take all the `shared` keys.
  LogicalResult run(const Config &shared, bool isBesideGemms) {
    if (failed(formRequest(shared, isBesideGemms)))
      return failure();
    bool isSaved = addSavedConfig(shared);
    FailureOr<Config> config = choose(kernel, request, isSaved ? ", as saved" : "");
    if (failed(config) || failed(checkKeysAreKept(op, binding, *config)) ||
        failed(chooseAddressing(*config)))
      return failure();
    for (const TunableKernel::Variant &variant : kernel.variants(*config, request)) {
      FailureOr<Config> other = choose(*variant.kernel, request, " when " + variant.when);
      if (failed(other))
        return failure();
      if (other->tile != config->tile || other->waves != config->waves ||
          other->partition != config->partition)
        addVariant(variant.condition(builder), *other);
    }
    setConfig(op, *config);
    choice.config = *config;
    return success();
  }

  /// `values` are those of this kernel's fingerprint.
  void repeat(const Choice &earlier, ArrayRef<Value> values) {
    IRMapping mapping;
    mapping.map(earlier.values, values);
    for (const auto &[condition, config] : earlier.variants)
      addVariant(copyScalar(builder, condition, mapping), config);
    setConfig(op, earlier.config);
    for (const std::string &text : earlier.explanations)
      explainChoice(text);
  }

  Choice choice;

private:
  void explainChoice(const std::string &text) {
    explain(op->getLoc(), "config",
            "kernel '" + op->getAttrOfType<StringAttr>("name").getValue() + "' " + text);
    choice.explanations.push_back(text);
  }

  LogicalResult formRequest(const Config &shared, bool isBesideGemms) {
    FailureOr<Config> own = requestFor(op, kernel, {});
    if (failed(own))
      return failure();
    // It holds for whichever config is chosen.
    spareRegisters = own->spareRegisters;
    request = binding = *own;
    if (kernel.sharedKeys() != SharedKeys::Never && !shared.empty()) {
      FailureOr<Config> all = requestFor(op, kernel, shared);
      if (failed(all))
        return failure();
      spareRegisters = all->spareRegisters;
      takeSharedKeys(*all, shared, isBesideGemms);
    }
    request.unmark(Key::SpareRegisters);
    request.spareRegisters = 0;
    return success();
  }

  void takeSharedKeys(const Config &all, const Config &shared, bool isBesideGemms) {
    if (kernel.sharedKeys() == SharedKeys::Always) {
      request = binding = all;
    } else if (!llvm::errorToBool(kernel.rank(all, 1).takeError())) {
      request = all;
      binding = isBesideGemms ? binding : all;
    } else if (isBesideGemms) {
      explainChoice("cannot take " + shared.str());
    } else {
      warnOfFallback(op, shared.str(), "its default config");
    }
  }

  /// A saved config is used where no key is given, but for those that give up precision.
  bool addSavedConfig(const Config &shared) {
    auto saved =
        op->getParentOfType<ModuleOp>()->getAttrOfType<DictionaryAttr>(savedConfigsAttrName);
    const Config &given = kernel.keyCoversOwnConfig() ? shared : request;
    if (!saved || given.str() != libertiesOf(given) || !kernel.hasStaticSizes())
      return false;
    auto tuned = saved.getAs<ConfigAttr>(savedConfigKey(kernel.problemKey(), request));
    if (!tuned)
      return false;
    request.merge(tuned.getValue());
    binding = request;
    return true;
  }

  FailureOr<Config> choose(const TunableKernel &likely, const Config &wanted, const Twine &when) {
    Config cautious = wanted;
    cautious.spareRegisters = std::max(spareRegisters, wanted.spareRegisters);
    llvm::Expected<std::vector<Candidate>> ranked = likely.rank(cautious, 1);
    while (!ranked && cautious.spareRegisters > 0) {
      LDBG() << "nothing fits with " << cautious.spareRegisters << " spare registers";
      consumeError(ranked.takeError());
      cautious.spareRegisters = cautious.spareRegisters * 3 / 4;
      ranked = likely.rank(cautious, 1);
    }
    if (!ranked)
      return emitError(op->getLoc()) << toString(ranked.takeError());
    auto &[config, prediction] = ranked->front();
    config.spareRegisters = std::max(spareRegisters, wanted.spareRegisters);
    if (config.spareRegisters > 0)
      config.mark({Key::SpareRegisters});

    std::string text = llvm::formatv("takes {0}{1}", config.str(), when.str());
    if (prediction.resident > 0)
      text += llvm::formatv("\n  The cost model finds nothing faster for {0}: {1:f1} us, paced by "
                            "{2}, with about {3} VGPRs, "
                            "{4} bytes of LDS and {5} workgroups on a {6}",
                            StringRef(likely.problemKey()).split(' ').first,
                            prediction.microseconds, prediction.limit, prediction.registers,
                            prediction.ldsBytes, prediction.resident, chip.wgpName());
    explainChoice(text);
    return config;
  }

  /// Adds a variant with 64-bit addresses if only some sizes need them.
  LogicalResult chooseAddressing(Config &config) {
    if (!kernel.allows64BitAddresses())
      config.mark({Key::Addressing});
    IndexAnalysis analysis;
    Value overflows = overflowsDescriptors(builder, analysis, kernel.tiledViews(config, request));
    FailureOr<Value> needs64Bits = settleAddressing(builder, overflows, config);
    if (failed(needs64Bits))
      return failure();
    // The other variants have to reach as far.
    if (config.addressing == 64)
      use64BitAddresses(request);
    if (!*needs64Bits)
      return success();
    FailureOr<Config> small =
        choose(kernel, kernel.smallRequest(config), " when a tile spans 2 GiB or more");
    if (failed(small))
      return failure();
    use64BitAddresses(*small);
    addVariant(*needs64Bits, *small);
    return success();
  }

  /// Runs `config` where `condition` holds. Later variants, and the op itself, get what is left.
  void addVariant(Value condition, const Config &config) {
    choice.variants.emplace_back(condition, config);
    auto branch = scf::IfOp::create(builder, condition, /*withElseRegion=*/true);
    builder.setInsertionPoint(branch.thenYield());
    setConfig(builder.clone(*op), config);
    op->moveBefore(branch.elseYield());
    builder.setInsertionPoint(op);
  }

  Operation *op;
  const TunableKernel &kernel;
  const Chip &chip;
  ImplicitLocOpBuilder builder;
  /// The keys to search with, and those of them that the user must be told of if they are not kept.
  Config request, binding;
  int64_t spareRegisters = 0;
};

using Kernels = SmallVector<std::pair<Operation *, std::unique_ptr<TunableKernel>>>;

void warnOfUnusedKeys(ModuleOp module, const Kernels &kernels, const Config &shared) {
  for (Key key : shared.keys()) {
    bool isUsed = llvm::any_of(llvm::make_second_range(kernels), [&](const auto &kernel) {
      return kernel->sharedKeys() != SharedKeys::Never && kernel->hasKey(key);
    });
    // A framework gives `subnormals` to every part of a graph.
    if (!isUsed && !kernels.empty() && key != Key::Subnormals)
      emitWarning(module.getLoc())
          << "the config's " << shared.str(key)
          << " has no effect: it is for matrix products, and there is none";
  }
}

struct Choose : ck::impl::ChooseBase<Choose> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<Chip> chip = targetOf(module);
    if (failed(chip))
      return signalPassFailure();
    Config shared;
    if (llvm::Error error = shared.parse(config)) {
      emitError(module.getLoc()) << toString(std::move(error));
      return signalPassFailure();
    }
    Kernels kernels;
    for (Operation *op :
         llvm::filter_to_vector(opsUnder<Operation *>(module), TunableKernel::isKernel))
      kernels.emplace_back(op, TunableKernel::of(op, *chip));
    warnOfUnusedKeys(module, kernels, shared);
    bool hasGemms =
        llvm::any_of(opsUnder<FusionOp>(module), [](FusionOp op) { return op.isProduct(); });
    std::map<Fingerprint::Key, Choice> choices;
    for (const auto &[op, kernel] : kernels) {
      Fingerprint fingerprint(op);
      Chooser chooser(op, *kernel, *chip);
      if (auto earlier = choices.find(fingerprint.key()); earlier != choices.end()) {
        chooser.repeat(earlier->second, fingerprint.values());
        continue;
      }
      if (failed(chooser.run(shared, hasGemms)))
        return signalPassFailure();
      llvm::append_range(chooser.choice.values, fingerprint.values());
      choices[fingerprint.key()] = std::move(chooser.choice);
    }
  }
};

} // namespace
