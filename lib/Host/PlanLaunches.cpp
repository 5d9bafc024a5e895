// Reads the host side of each function, its sizes, checks and launches, into a launch plan.

#include "HostScalars.h"
#include "Workspace.h"

#include "ck/Dialect/KernelSetup.h"
#include "ck/Tuning/Problems.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/TypeSwitch.h"

namespace ck {
#define GEN_PASS_DEF_PLANLAUNCHES
#include "ck/Generated/Passes.h.inc"
} // namespace ck

using namespace mlir;
using namespace ck;

namespace {

using enum Expr::Kind;

Expr number(int64_t value) { return Expr::constant(value); }

std::string elementOf(Value value) { return llvm::formatv("{0}", getElementTypeOrSelf(value)); }

class Planner {
public:
  Planner(func::FuncOp function, llvm::StringSet<> &symbols)
      : function(function), symbols(symbols) {}

  FailureOr<FunctionPlan> run() {
    if (!function.getBody().hasOneBlock())
      return function.emitOpError("has branches, which are unsupported");
    plan.name = function.getName();
    for (BlockArgument argument : function.getArguments()) {
      if (failed(checkType(argument.getLoc(), argument.getType())))
        return failure();
      plan.arguments.push_back(describeArgument(argument));
    }
    for (CheckOp check : function.getOps<CheckOp>()) {
      checkNumbers[check] = std::ssize(plan.checks);
      plan.checks.push_back(check.getMessage().str());
    }
    if (failed(checkBuffers()) || failed(describeResults()) || !scalars.isValid() ||
        failed(layOutWorkspace()) || failed(visit(function.front(), number(1))) ||
        !scalars.isValid())
      return failure();
    llvm::append_range(plan.requirements, scalars.requirements());
    // Only the first that fails is reported, and each layer of a model repeats the same ones.
    llvm::StringSet<> seen;
    std::vector<Requirement> distinct;
    for (Requirement &requirement : plan.requirements)
      if (seen.insert(printExpr(requirement.holds)).second)
        distinct.push_back(std::move(requirement));
    plan.requirements = std::move(distinct);
    plan.shared = scalars.sharedExpressions();
    return plan;
  }

private:
  LogicalResult describeResults() {
    DenseSet<Operation *> returned;
    for (Value result : function.front().getTerminator()->getOperands()) {
      auto tensor = result.getDefiningOp<bufferization::ToTensorOp>();
      if (BlockArgument donor = tensor ? argumentOf(tensor.getBuffer()) : nullptr;
          donor && donatedResultOf(donor) == plan.results.size()) {
        Parameter &argument = plan.arguments[donor.getArgNumber()];
        argument.written = true;
        plan.results.push_back(
            {.element = argument.element, .shape = argument.shape, .donor = donor.getArgNumber()});
        continue;
      }
      auto buffer = (tensor ? tensor.getBuffer() : result).getDefiningOp<memref::AllocOp>();
      if (!buffer || !returned.insert(buffer).second)
        return emitError(result.getLoc(),
                         "each result must be a memref.alloc of its own, or a tensor of one");
      plan.results.push_back({.kind = tensor ? Parameter::Kind::Tensor : Parameter::Kind::MemRef,
                              .element = elementOf(result),
                              .shape = scalars.shapeOf(buffer)});
    }
    return success();
  }

  /// Where rows start inside a byte, the byte is found by a division in 32 bits.
  void limitPacked(Value buffer, const std::string &name) {
    auto type = cast<ShapedType>(buffer.getType());
    if (type.getRank() < 2 || !type.getElementType().isIntOrFloat() ||
        !isPacked(type.getElementType()))
      return;
    int64_t row = type.getShape().back();
    if (ShapedType::isDynamic(row) || row * bitsOf(type.getElementType()) % 32 != 0)
      plan.requirements.push_back(
          {combine(Less, combineAll(Mul, scalars.shapeOf(buffer)), number(int64_t{1} << 31)),
           name +
               " must have under 2^31 elements, or rows that are a static number of 32-bit words"});
  }

  Parameter describeArgument(BlockArgument argument) {
    Parameter parameter{.kind = Parameter::Kind::Scalar, .element = elementOf(argument)};
    std::string name = "argument " + std::to_string(argument.getArgNumber());
    if (argument.getType().isIndex())
      plan.requirements.push_back(
          {combine(Min, combine(Less, number(int64_t{INT32_MIN} - 1), scalars.of(argument)),
                   combine(Less, scalars.of(argument), number(int64_t{INT32_MAX} + 1))),
           name + " must fit in 32 bits"});
    auto shaped = dyn_cast<ShapedType>(argument.getType());
    if (!shaped)
      return parameter;
    auto memref = dyn_cast<MemRefType>(shaped);
    parameter.kind = memref ? Parameter::Kind::MemRef : Parameter::Kind::Tensor;
    parameter.shape = scalars.shapeOf(argument);
    limitPacked(argument, name);
    if (memref && !memref.getLayout().isIdentity())
      for (auto [dim, stride] : llvm::enumerate(memref.getStridesAndOffset().first))
        parameter.strides.push_back(
            ShapedType::isStatic(stride)
                ? number(stride)
                : HostScalars::of({argument, Unknown::Kind::Stride, static_cast<int64_t>(dim)}));
    // A wide load may run over a row's end only because another row follows it.
    for (auto [size, stride] : llvm::zip(parameter.shape, parameter.strides))
      if (stride.kind != Constant)
        plan.requirements.push_back(
            {combine(Max, combine(Less, size, number(2)), combine(Less, number(0), stride)),
             "the dynamic strides of " + name + " must not be zero"});
    return parameter;
  }

  LogicalResult checkBuffers() {
    for (memref::AllocOp buffer : opsUnder<memref::AllocOp>(function)) {
      if (failed(checkType(buffer.getLoc(), buffer.getType())))
        return failure();
      limitPacked(buffer, "a result");
      if (!buffer.getType().getLayout().isIdentity())
        return buffer.emitOpError("needs the default layout");
      if (buffer->hasAttr(zeroedAttrName) && !buffer.getType().hasStaticShape())
        return buffer.emitOpError() << "needs a static shape to be " << zeroedAttrName;
    }
    return success();
  }

  LogicalResult layOutWorkspace() {
    auto buffers = opsUnder<memref::AllocOp>(function);
    llvm::erase_if(buffers, [](memref::AllocOp buffer) { return resultOf(buffer).has_value(); });
    DenseMap<Value, std::pair<size_t, size_t>> lives;
    for (auto [index, kernel] : llvm::enumerate(opsUnder<KernelOp>(function))) {
      FailureOr<KernelInputs> inputs = KernelInputs::of(kernel);
      if (failed(inputs))
        return failure();
      for (Value memref : inputs->pointers)
        lives.try_emplace(memref, index, index).first->second.second = index;
      inputsOf[kernel] = std::move(*inputs);
    }
    SmallVector<WorkspaceBuffer, 0> needs;
    for (memref::AllocOp buffer : buffers) {
      Expr bytes = number(bytesOf(buffer.getType().getElementType()));
      for (const Expr &size : scalars.shapeOf(buffer))
        bytes = combine(Mul, bytes, size);
      auto [first, last] = lives.lookup(buffer);
      needs.push_back({bytes, buffer->hasAttr(zeroedAttrName), first, last});
    }
    Workspace workspace(needs, scalars);
    for (auto [buffer, offset] : llvm::zip_equal(buffers, workspace.offsets))
      offsets[buffer] = offset;
    plan.counterBytes = workspace.counterBytes;
    plan.workspaceBytes = workspace.bytes;
    return success();
  }

  /// A kernel's name is a symbol that any loader takes, and that no other kernel has.
  std::string claimSymbol(StringRef name) {
    std::string stem = name.empty() || llvm::isDigit(name.front()) ? "_" : "";
    for (char c : name)
      stem += llvm::isAlnum(c) ? c : '_';
    std::string symbol = stem;
    for (int suffix = 1; !symbols.insert(symbol).second; ++suffix)
      symbol = stem + "_v" + std::to_string(suffix);
    return symbol;
  }

  LogicalResult noteWrite(StoreOp store) {
    Operation *root = rootOf(store.getView());
    if (isa<ConstantOp, IotaOp>(root))
      return store.emitOpError() << "cannot write to a view of " << root->getName();
    if (auto buffer = dyn_cast<BufferOp>(root))
      if (BlockArgument argument = argumentOf(buffer.getMemref()))
        plan.arguments[argument.getArgNumber()].written = true;
    return success();
  }

  /// A load straight to LDS is aligned within its buffer, so the buffer has to be aligned too.
  void noteAlignment(CopyOp copy) {
    auto buffer = dyn_cast<BufferOp>(rootOf(copy.getView()));
    SharedLayout layout = cast<SharedOp>(rootOf(copy.getBuffer())).getLayoutOrDefault();
    int along =
        static_cast<int>(copy.getOrigin().size() - copy.getBuffer().getType().getShape().size()) +
        layout.innerDim;
    auto width = static_cast<int64_t>(copy.getWidth());
    IndexAnalysis analysis;
    if (!buffer || !hasAlignedVectors(copy.getView(), along, width, analysis, copy.getOrigin()))
      return;
    Parameter *source = nullptr;
    if (BlockArgument argument = argumentOf(buffer.getMemref()))
      source = &plan.arguments[argument.getArgNumber()];
    else if (std::optional<unsigned> result = resultOf(buffer.getMemref()))
      source = &plan.results[*result];
    if (source)
      source->alignment = std::max(source->alignment, width * elementBytes(copy.getView()));
  }

  LogicalResult launch(KernelOp kernel, const Expr &when) {
    FailureOr<KernelSetup> setup = KernelSetup::of(kernel);
    if (failed(setup))
      return failure();
    const KernelInputs &inputs = inputsOf[kernel];
    if (kernel.getGrid().size() != 1)
      return kernel.emitOpError("has a grid of several dimensions; run --ck-partition first");
    kernel.setName(claimSymbol(kernel.getName()));
    Launch launch{.kernel = kernel.getName().str(),
                  .when = when,
                  .grid = {scalars.of(kernel.getGrid()[0]), number(1), number(1)},
                  .block = {setup->threads(), 1, 1},
                  .operationType = "f32"};
    // An op without a location of its own has the parser's, which depends on how a file was saved.
    if (auto named = kernel.getLoc()->findInstanceOf<NameLoc>())
      if (auto place = dyn_cast<FileLineColLoc>(named.getChildLoc()))
        launch.line = place.getLine();
    for (Value memref : inputs.pointers) {
      if (BlockArgument argument = argumentOf(memref))
        launch.arguments.push_back(
            {KernelArgument::Kind::Argument, number(argument.getArgNumber())});
      else if (std::optional<unsigned> result = resultOf(memref))
        launch.arguments.push_back({KernelArgument::Kind::Result, number(*result)});
      else if (checkNumbers.contains(memref))
        launch.arguments.push_back({KernelArgument::Kind::Check, number(checkNumbers[memref])});
      else
        launch.arguments.push_back({KernelArgument::Kind::Workspace, offsets[memref]});
    }
    for (const Unknown &word : inputs.words)
      launch.arguments.push_back({KernelArgument::Kind::Word, HostScalars::of(word)});
    if (!kernel.getWork().empty())
      std::tie(launch.operations, launch.bytes) =
          std::pair(scalars.of(kernel.getWork()[0]), scalars.of(kernel.getWork()[1]));
    kernel.walk([&](MmaOp mma) {
      Value wider = std::max({mma.getLhs(), mma.getRhs()}, [](Value a, Value b) {
        return bitsOf(getElementTypeOrSelf(a)) < bitsOf(getElementTypeOrSelf(b));
      });
      launch.operationType =
          mma.getInstruction().value_or("").ends_with("xf32") ? "xf32" : elementOf(wider);
    });
    kernel.walk([&](CopyOp copy) { noteAlignment(copy); });
    plan.launches.push_back(std::move(launch));
    return success(llvm::all_of(opsUnder<StoreOp>(kernel),
                                [&](StoreOp store) { return succeeded(noteWrite(store)); }));
  }

  LogicalResult visit(Operation *op, const Expr &when) {
    return llvm::TypeSwitch<Operation *, LogicalResult>(op)
        .Case([&](KernelOp kernel) { return launch(kernel, when); })
        .Case([&](cf::AssertOp check) {
          Expr holds = scalars.of(check.getArg());
          if (when != number(1))
            holds = combine(Max, negation(when), holds);
          plan.requirements.push_back({holds, check.getMsg().str()});
          return success();
        })
        .Case([&](scf::IfOp branch) {
          Expr condition = scalars.of(branch.getCondition());
          auto where = [&](const Expr &holds) { return scalars.share(combine(Mul, when, holds)); };
          return success(succeeded(visit(*branch.thenBlock(), where(condition))) &&
                         (!branch.elseBlock() ||
                          succeeded(visit(*branch.elseBlock(), where(negation(condition))))));
        })
        .Default([](Operation *other) -> LogicalResult {
          if (isMemoryEffectFree(other) ||
              isa<memref::AllocOp, memref::DeallocOp, bufferization::ToTensorOp,
                  bufferization::ToBufferOp>(other))
            return success();
          return other->emitError()
                 << "unsupported op '" << other->getName() << "' outside a kernel";
        });
  }

  LogicalResult visit(Block &block, const Expr &when) {
    return success(llvm::all_of(block, [&](Operation &op) { return succeeded(visit(&op, when)); }));
  }

  func::FuncOp function;
  llvm::StringSet<> &symbols;
  FunctionPlan plan;
  DenseMap<Operation *, KernelInputs> inputsOf;
  DenseMap<Value, Expr> offsets;
  DenseMap<Value, int64_t> checkNumbers;
  HostScalars scalars;
};

struct PlanLaunches : ck::impl::PlanLaunchesBase<PlanLaunches> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<Chip> chip = targetOf(module);
    if (failed(chip))
      return signalPassFailure();
    LaunchPlan plan{chip->name.str(), chip->computeUnits};
    llvm::StringSet<> symbols;
    for (auto function : module.getOps<func::FuncOp>()) {
      if (function.isExternal())
        continue;
      FailureOr<FunctionPlan> planned = Planner(function, symbols).run();
      if (failed(planned))
        return signalPassFailure();
      plan.functions.push_back(std::move(*planned));
    }
    if (plan.functions.empty()) {
      emitError(module.getLoc(), "the module has no function to compile");
      return signalPassFailure();
    }
    module->setAttr(launchPlanAttrName, LaunchPlanAttr::get(&getContext(), plan));
  }
};

} // namespace
