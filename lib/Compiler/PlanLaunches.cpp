// Reads the host side of each function, its sizes, checks and launches, into a launch plan.

#include "ck/Dialect/KernelInputs.h"

#include "ck/CodeObject/LaunchPlan.h"
#include "ck/Schedule/KernelSetup.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Matchers.h"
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

constexpr int64_t workspaceAlignment = 256;

Expr number(int64_t value) { return Expr::constant(value); }

Expr apply(Expr::Kind kind, Expr a, Expr b) {
  bool isFixed = a.kind == Constant && b.kind == Constant;
  if (isFixed && kind == Add)
    return number(a.value + b.value);
  if (isFixed && kind == Mul)
    return number(a.value * b.value);
  if (isFixed && kind == CeilDiv && b.value > 0)
    return number(llvm::divideCeilSigned(a.value, b.value));
  if (kind == Mul && a == number(1))
    return b;
  return {.kind = kind, .operands = {std::move(a), std::move(b)}};
}

Expr negation(Expr condition) { return apply(Equal, std::move(condition), number(0)); }

class Planner {
public:
  Planner(func::FuncOp function, llvm::StringSet<> &symbols) : function(function), symbols(symbols) {}

  FailureOr<FunctionPlan> run() {
    plan.name = function.getName();
    for (BlockArgument argument : function.getArguments())
      plan.arguments.push_back(describeArgument(argument));
    for (Value result : function.front().getTerminator()->getOperands()) {
      auto tensor = result.getDefiningOp<bufferization::ToTensorOp>();
      auto buffer = (tensor ? tensor.getBuffer() : result).getDefiningOp<memref::AllocOp>();
      if (!buffer)
        return emitError(result.getLoc(), "a result must be a memref.alloc, or a tensor of one");
      plan.results.push_back({.kind = tensor ? Parameter::Kind::Tensor : Parameter::Kind::MemRef,
                              .element = elementOf(result),
                              .shape = shapeOf(buffer)});
    }
    layOutWorkspace();
    visit(function.front(), number(1));
    if (!isValid)
      return failure();
    return plan;
  }

private:
  static std::string elementOf(Value value) {
    return llvm::formatv("{0}", getElementTypeOrSelf(value));
  }

  Expr reject(Value value) {
    if (std::exchange(isValid, false))
      emitError(value.getLoc(), "a size or a condition must be computed from the arguments by "
                                "integer addition, multiplication, division and comparison");
    return number(0);
  }

  static Expr of(const Unknown &word) {
    int64_t argument = argumentOf(word.value).getArgNumber();
    if (word.kind != Unknown::Kind::Value)
      return {word.kind == Unknown::Kind::Size ? Size : Stride, argument, word.dim};
    Expr whole{Expr::Kind::Scalar, argument};
    return word.dim == 0 ? whole : apply(FloorDiv, whole, number(int64_t{1} << 32));
  }

  Expr compare(arith::CmpIOp op) {
    using enum arith::CmpIPredicate;
    Expr a = of(op.getLhs()), b = of(op.getRhs());
    auto is = [&](auto... predicates) { return ((op.getPredicate() == predicates) || ...); };
    if (is(sgt, ugt, sle, ule))
      std::swap(a, b);
    Expr test = apply(is(eq, ne) ? Equal : Less, a, b);
    return is(ne, sle, ule, sge, uge) ? negation(test) : test;
  }

  Expr of(Value value) {
    if (APInt constant; matchPattern(value, m_ConstantInt(&constant)))
      return number(constant.getBitWidth() == 1 ? constant.getBoolValue() : constant.getSExtValue());
    Operation *op = value.getDefiningOp();
    if (!op)
      return argumentOf(value) ? of(Unknown{value}) : reject(value);
    auto binary = [&](Expr::Kind kind) {
      return [=, this](auto) { return apply(kind, of(op->getOperand(0)), of(op->getOperand(1))); };
    };
    bool isBoolean = value.getType().isInteger(1);
    return llvm::TypeSwitch<Operation *, Expr>(op)
        .Case<memref::DimOp, tensor::DimOp>([&](auto dim) {
          std::optional<int64_t> index = dim.getConstantIndex();
          if (auto buffer = dim.getSource().template getDefiningOp<memref::AllocOp>(); buffer && index)
            return shapeOf(buffer)[*index];
          return index && argumentOf(dim.getSource())
                     ? plan.arguments[argumentOf(dim.getSource()).getArgNumber()].shape[*index]
                     : reject(value);
        })
        .Case([&](memref::ExtractStridedMetadataOp metadata) {
          auto strides = metadata.getStrides();
          auto found = llvm::find(strides, value);
          return found != strides.end() && argumentOf(metadata.getSource())
                     ? of(Unknown{metadata.getSource(), Unknown::Kind::Stride, found - strides.begin()})
                     : reject(value);
        })
        .Case<arith::AddIOp>(binary(Add))
        .Case<arith::SubIOp>(binary(Sub))
        .Case<arith::MulIOp>(binary(Mul))
        .Case<arith::DivUIOp, arith::FloorDivSIOp>(binary(FloorDiv))
        .Case<arith::CeilDivUIOp, arith::CeilDivSIOp>(binary(CeilDiv))
        .Case<arith::RemUIOp>(binary(Mod))
        .Case<arith::MinUIOp, arith::MinSIOp>(binary(Min))
        .Case<arith::MaxUIOp, arith::MaxSIOp>(binary(Max))
        .Case([&](arith::DivSIOp) {
          Expr isNegative = apply(Less, binary(Mul)(op), number(0));
          return Expr{.kind = Select, .operands = {isNegative, binary(CeilDiv)(op), binary(FloorDiv)(op)}};
        })
        .Case([&](arith::AndIOp) { return isBoolean ? binary(Min)(op) : reject(value); })
        .Case([&](arith::OrIOp) { return isBoolean ? binary(Max)(op) : reject(value); })
        .Case([&](arith::XOrIOp) { return isBoolean ? negation(binary(Equal)(op)) : reject(value); })
        .Case([&](arith::CmpIOp comparison) { return compare(comparison); })
        .Case([&](arith::SelectOp select) {
          return Expr{.kind = Select,
                      .operands = {of(select.getCondition()), of(select.getTrueValue()),
                                   of(select.getFalseValue())}};
        })
        .Case<arith::IndexCastOp, arith::ExtSIOp>([&](auto cast) { return of(cast.getIn()); })
        .Default([&](Operation *) { return reject(value); });
  }

  std::vector<Expr> shapeOf(memref::AllocOp buffer) {
    std::vector<Expr> shape;
    auto dynamic = buffer.getDynamicSizes().begin();
    for (int64_t size : buffer.getType().getShape())
      shape.push_back(ShapedType::isDynamic(size) ? of(*dynamic++) : number(size));
    return shape;
  }

  Parameter describeArgument(BlockArgument argument) {
    Parameter parameter{.kind = Parameter::Kind::Scalar, .element = elementOf(argument)};
    std::string name = "argument " + std::to_string(argument.getArgNumber());
    if (argument.getType().isIndex())
      plan.requirements.push_back(
          {apply(Min, apply(Less, number(int64_t{INT32_MIN} - 1), of(argument)),
                 apply(Less, of(argument), number(int64_t{INT32_MAX} + 1))),
           name + " must fit in 32 bits"});
    auto shaped = dyn_cast<ShapedType>(argument.getType());
    if (!shaped)
      return parameter;
    auto memref = dyn_cast<MemRefType>(shaped);
    parameter.kind = memref ? Parameter::Kind::MemRef : Parameter::Kind::Tensor;
    for (auto [dim, size] : llvm::enumerate(shaped.getShape())) {
      auto either = [&](int64_t fixed, Unknown::Kind kind) {
        return ShapedType::isStatic(fixed) ? number(fixed)
                                           : of(Unknown{argument, kind, static_cast<int64_t>(dim)});
      };
      parameter.shape.push_back(either(size, Unknown::Kind::Size));
      if (memref && !memref.getLayout().isIdentity())
        parameter.strides.push_back(either(memref.getStridesAndOffset().first[dim], Unknown::Kind::Stride));
    }
    // A wide load may run over a row's end only because another row follows it.
    for (auto [size, stride] : llvm::zip(parameter.shape, parameter.strides))
      if (stride.kind != Constant)
        plan.requirements.push_back(
            {apply(Max, apply(Less, size, number(2)), apply(Less, number(0), stride)),
             "the dynamic strides of " + name + " must not be zero"});
    return parameter;
  }

  void layOutWorkspace() {
    for (bool zeroed : {true, false}) {
      for (memref::AllocOp buffer : opsUnder<memref::AllocOp>(function)) {
        if (buffer->hasAttr(zeroedAttrName) != zeroed || resultOf(buffer))
          continue;
        Expr bytes = number(bytesOf(buffer.getType().getElementType()));
        for (const Expr &size : shapeOf(buffer))
          bytes = apply(Mul, bytes, size);
        offsets[buffer] = plan.workspaceBytes;
        Expr unit = number(workspaceAlignment);
        plan.workspaceBytes = apply(Add, plan.workspaceBytes, apply(Mul, apply(CeilDiv, bytes, unit), unit));
        if (zeroed && bytes.kind != Constant)
          reject(buffer);
      }
      if (zeroed)
        plan.counterBytes = plan.workspaceBytes.value;
    }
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

  void launch(KernelOp kernel, const Expr &when) {
    FailureOr<KernelSetup> setup = KernelSetup::of(kernel);
    FailureOr<KernelInputs> inputs = KernelInputs::of(kernel);
    if (succeeded(setup) && succeeded(inputs) && kernel.getGrid().size() != 1)
      kernel.emitOpError("has a grid of several dimensions; run --ck-partition first");
    if (failed(setup) || failed(inputs) || kernel.getGrid().size() != 1) {
      isValid = false;
      return;
    }
    kernel.setName(claimSymbol(kernel.getName()));
    Launch launch{.kernel = kernel.getName().str(),
                  .when = when,
                  .grid = {of(kernel.getGrid()[0]), number(1), number(1)},
                  .block = {setup->threads(), 1, 1},
                  .operationType = "f32"};
    for (Value memref : inputs->pointers) {
      if (BlockArgument argument = argumentOf(memref))
        launch.arguments.push_back({KernelArgument::Kind::Argument, number(argument.getArgNumber())});
      else if (std::optional<unsigned> result = resultOf(memref))
        launch.arguments.push_back({KernelArgument::Kind::Result, number(*result)});
      else
        launch.arguments.push_back({KernelArgument::Kind::Workspace, offsets[memref]});
    }
    for (const Unknown &word : inputs->words)
      launch.arguments.push_back({KernelArgument::Kind::Word, of(word)});
    if (!kernel.getWork().empty())
      std::tie(launch.operations, launch.bytes) = std::pair(of(kernel.getWork()[0]), of(kernel.getWork()[1]));
    kernel.walk([&](MmaOp mma) { launch.operationType = elementOf(mma.getLhs()); });
    kernel.walk([&](StoreOp store) {
      if (auto buffer = dyn_cast<BufferOp>(rootOf(store.getView())); buffer && argumentOf(buffer.getMemref()))
        plan.arguments[argumentOf(buffer.getMemref()).getArgNumber()].written = true;
    });
    plan.launches.push_back(std::move(launch));
  }

  void visit(Block &block, const Expr &when) {
    for (Operation &op : block)
      llvm::TypeSwitch<Operation *>(&op)
          .Case([&](KernelOp kernel) { launch(kernel, when); })
          .Case([&](cf::AssertOp check) {
            Expr holds = of(check.getArg());
            if (when != number(1))
              holds = apply(Max, negation(when), holds);
            plan.requirements.push_back({holds, check.getMsg().str()});
          })
          .Case([&](scf::IfOp branch) {
            visit(*branch.thenBlock(), apply(Mul, when, of(branch.getCondition())));
            if (branch.elseBlock())
              visit(*branch.elseBlock(), apply(Mul, when, negation(of(branch.getCondition()))));
          })
          .Default([&](Operation *other) {
            if (!isMemoryEffectFree(other) && isValid &&
                !isa<memref::AllocOp, memref::DeallocOp, bufferization::ToTensorOp,
                     bufferization::ToBufferOp>(other)) {
              other->emitError() << "unsupported op '" << other->getName() << "' outside a kernel";
              isValid = false;
            }
          });
  }

  func::FuncOp function;
  llvm::StringSet<> &symbols;
  FunctionPlan plan;
  DenseMap<Value, Expr> offsets;
  bool isValid = true;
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
    module->setAttr(planAttrName, StringAttr::get(&getContext(), printPlan(plan)));
  }
};

} // namespace
