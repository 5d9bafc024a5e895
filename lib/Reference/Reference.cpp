#include "ck/Reference/Reference.h"

#include "Lowering.h"

#include "ck/Conversion/Attention.h"
#include "ck/Conversion/Foreign.h"
#include "ck/Dialect/Passes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/ExecutionEngine/ExecutionEngine.h"
#include "mlir/ExecutionEngine/OptUtils.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h"
#include "llvm/ExecutionEngine/Orc/Mangling.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <deque>

using namespace ck;
using namespace ck::reference;
using namespace mlir;
using llvm::createStringError, llvm::Error, llvm::Expected, llvm::formatv;

namespace {

/// What the compiled function calls back into. Its memory lasts until the results are copied out.
struct Host {
  std::vector<FloatCodec> codecs;
  llvm::BumpPtrAllocator memory;
};
thread_local Host *host = nullptr;

llvm::orc::SymbolMap hostFunctions(llvm::orc::MangleAndInterner name) {
  auto define = [](auto *function) {
    return llvm::orc::ExecutorSymbolDef::fromPtr(function, llvm::JITSymbolFlags::Exported);
  };
  return {{name(encodeFunction), define(+[](uint32_t codec, double value) {
             return static_cast<uint32_t>(host->codecs[codec].encode(value));
           })},
          {name(decodeFunction),
           define(+[](uint32_t codec, uint32_t bits) { return host->codecs[codec].decode(bits); })},
          {name("_mlir_memref_to_llvm_alloc"), define(+[](size_t bytes) {
             return std::memset(host->memory.Allocate(bytes, 64), 0, bytes);
           })},
          {name("_mlir_memref_to_llvm_free"), define(+[](void *) {})}};
}

/// A name that cannot clash with a function of the C library.
constexpr llvm::StringLiteral entryName = "ck_reference_entry";

Expected<std::unique_ptr<ExecutionEngine>> compileForHost(ModuleOp module) {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  registerBuiltinDialectTranslation(*module.getContext());
  registerLLVMDialectTranslation(*module.getContext());
  auto builder = llvm::orc::JITTargetMachineBuilder::detectHost();
  if (!builder)
    return builder.takeError();
  auto machine = builder->createTargetMachine();
  if (!machine)
    return machine.takeError();
  auto optimize = makeOptimizingTransformer(2, 0, machine->get());
  auto engine = ExecutionEngine::create(module, {.transformer = optimize}, std::move(*machine));
  if (engine)
    (*engine)->registerSymbols(hostFunctions);
  return engine;
}

/// On the CPU, even the narrowest elements have a byte each.
BufferLayout hostLayout(BufferLayout layout) {
  layout.type = {ElementType::Kind::Opaque, 8 * layout.type.hostBytes()};
  return layout;
}

/// The arguments and results of one call. A memref is passed as its descriptor: two pointers, an
/// offset, sizes and strides.
class Frame {
public:
  explicit Frame(const Call &call) : call(call) {}

  Error addArgument(Type type, const Array &input) {
    BufferLayout layout = hostLayout(call.buffers[buffers.size()]);
    if (Error error = layout.pack(input).moveInto(buffers.emplace_back()))
      return error;
    uint8_t *first = buffers.back().bytes.data();
    auto memref = dyn_cast<MemRefType>(type);
    if (!memref) {
      pointers.push_back(first);
      return Error::success();
    }
    int64_t offset = memref.getStridesAndOffset().second;
    offset = ShapedType::isDynamic(offset) ? 0 : offset;
    int64_t base = reinterpret_cast<intptr_t>(first) - offset * layout.type.hostBytes();
    Shape head{base, base, offset};
    for (int64_t word : llvm::concat<int64_t>(head, layout.shape, layout.strides))
      pointers.push_back(&words.emplace_back(word));
    return Error::success();
  }

  Expected<std::vector<Array>> invoke(ExecutionEngine &engine, TypeRange resultTypes) {
    Shape descriptors;
    for (Type type : resultTypes)
      descriptors.resize(descriptors.size() + 3 + 2 * cast<MemRefType>(type).getRank());
    pointers.push_back(descriptors.data());
    if (Error error = engine.invokePacked(entryName, pointers))
      return error;

    std::vector<Array> outputs;
    ArrayRef<int64_t> rest = descriptors;
    for (size_t buffer : call.outputs) {
      const BufferLayout &layout = call.buffers[buffer];
      Expected<Array> output = buffer < buffers.size() ? hostLayout(layout).unpack(buffers[buffer])
                                                       : takeResult(layout, rest);
      if (!output)
        return output.takeError();
      output->type = layout.type;
      outputs.push_back(std::move(*output));
    }
    return outputs;
  }

private:
  static Expected<Array> takeResult(const BufferLayout &layout, ArrayRef<int64_t> &descriptors) {
    size_t rank = layout.shape.size(), bytes = layout.type.hostBytes();
    ArrayRef<int64_t> shape = descriptors.slice(3, rank),
                      strides = descriptors.slice(3 + rank, rank);
    const auto *first = llvm::bit_cast<const uint8_t *>(descriptors[1]) + descriptors[2] * bytes;
    descriptors = descriptors.drop_front(3 + 2 * rank);
    Expected<Array> result = Array::create(layout.type, shape.vec());
    if (result)
      forEachElement(shape, strides, [&](size_t index, size_t offset) {
        std::memcpy(&result->bytes[index * bytes], first + offset * bytes, bytes);
      });
    return result;
  }

  const Call &call;
  std::deque<Array> buffers;
  std::deque<int64_t> words;
  std::vector<void *> pointers;
};

Error cannotLower() {
  return createStringError("upstream MLIR cannot lower this function for the CPU");
}

/// Runs a copy of `buffered`, computing in `wide` at least.
Expected<std::vector<Array>> runOnHost(ModuleOp buffered, mlir::FloatType wide, const Call &call,
                                       ArrayRef<Array> inputs) {
  OwningOpRef<ModuleOp> module = buffered.clone();
  auto function = module->lookupSymbol<func::FuncOp>(entryName);
  FunctionType type = function.getFunctionType();
  widen(function, wide);
  Host state{convertOnHost(function)};
  llvm::SaveAndRestore current(host, &state);
  if (failed(lowerToLLVM(*module)))
    return cannotLower();
  auto engine = compileForHost(*module);
  if (!engine)
    return engine.takeError();
  Frame frame(call);
  for (auto [argument, input] : llvm::zip_equal(type.getInputs(), inputs))
    if (Error error = frame.addArgument(argument, input))
      return error;
  return frame.invoke(**engine, type.getResults());
}

LogicalResult decomposeAllAttention(ModuleOp module) {
  module.getContext()
      ->loadDialect<linalg::LinalgDialect, math::MathDialect, tensor::TensorDialect>();
  return success(succeeded(importSortsAndScans(module)) && succeeded(importAttention(module)) &&
                 llvm::all_of(opsUnder<Operation *>(module), [](Operation *op) {
                   return !isa<AttentionOp, AttentionBackwardOp>(op) ||
                          succeeded(decomposeAttention(op));
                 }));
}

/// Fused attention rounds its weights to the 16 bits of V where the linalg only rounds the result.
double squaredRoundingOfWeights(ModuleOp module, StringRef name) {
  if (opsUnder<math::ExpOp>(module).empty())
    return 0;
  OwningOpRef<ModuleOp> copy = module.clone();
  PassManager passes(module.getContext());
  passes.addPass(createNormalize());
  Operation *function = succeeded(passes.run(*copy)) ? copy->lookupSymbol(name) : nullptr;
  if (!function)
    return 0;
  findAttention(function, cantFail(findChip("gfx942")), /*explain=*/false);
  double sum = 0;
  for (AttentionOp op : opsUnder<AttentionOp>(function))
    if (auto type = cast<mlir::FloatType>(op.getValue().getType().getElementType()); !type.isF32())
      sum += std::pow(ElementType::floating(type.getFloatSemantics()).roundingError(), 2);
  return sum;
}

bool isTileProgram(func::FuncOp function) {
  return function
      .walk([](Operation *op) {
        return op->getName().getDialectNamespace() == "ck" && !isa<DecompressOp, PickRowsOp>(op)
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

} // namespace

Expected<std::string> ck::verifyOnCpu(ModuleOp module, StringRef name, const Call &call,
                                      ArrayRef<Array> inputs, ArrayRef<Array> outputs) {
  OwningOpRef<ModuleOp> buffered = module.clone();
  if (failed(decomposeAllAttention(*buffered)))
    return cannotLower();
  auto function = buffered->lookupSymbol<func::FuncOp>(name);
  if (!function || isTileProgram(function))
    return createStringError("@" + name +
                             " is written in the ck dialect, which has no CPU reference; "
                             "save its results with --output and compare them yourself");
  function.setName(entryName);
  if (failed(lowerToBuffers(function)))
    return cannotLower();
  int64_t longestSize = 0;
  for (const Array &input : inputs)
    for (int64_t size : input.shape)
      longestSize = std::max(longestSize, size);
  Rounding rounding = findRounding(function, longestSize);
  rounding.narrowSquares += squaredRoundingOfWeights(module, name);
  // An xf32 product cuts both its operands to ten bits of fraction.
  for (const CallLaunch &launch : call.launches)
    rounding.narrowSquares += launch.operationType == "xf32" ? 2 * std::pow(0x1p-10, 2) : 0;

  MLIRContext *context = module.getContext();
  auto expected = runOnHost(*buffered, Float32Type::get(context), call, inputs);
  if (!expected)
    return expected.takeError();
  std::vector<Array> precise;
  std::string verdict;
  for (auto [index, actual, wanted] : llvm::enumerate(outputs, *expected)) {
    if (actual.shape != wanted.shape)
      return createStringError(formatv("verification failed: output {0} is {1} but should be {2}",
                                       index, printShape(actual.shape), printShape(wanted.shape)));
    double tolerance = absoluteTolerance(wanted, rounding);
    Difference difference = compare(actual, wanted, tolerance);
    if (difference.wrong > 0 && wanted.type.isFloat() && rounding.narrowSquares == 0) {
      // Cancellation or a steep function can magnify rounding beyond what the types suggest. The
      // reference shows by how much when it is run again in f64.
      if (precise.empty())
        if (Error error =
                runOnHost(*buffered, Float64Type::get(context), call, inputs).moveInto(precise))
          return error;
      tolerance += 4 * compare(wanted, precise[index], 0).largestExcess;
      difference = compare(actual, wanted, tolerance);
    }
    if (difference.wrong > 0)
      return createStringError(formatv("verification failed: in output {0}, {1} (tolerance {2})",
                                       index, describe(difference, actual, wanted),
                                       llvm::format("%.3g", tolerance)));
    verdict += formatv("{0}verified output {1} ({2} {3}) against the CPU reference: largest "
                       "difference {4}, tolerance {5} and one unit in the last place",
                       index ? "\n" : "", index, printShape(actual.shape), actual.type.name(),
                       llvm::format("%.3g", difference.largest), llvm::format("%.3g", tolerance));
  }
  return outputs.empty() ? "nothing to verify: the function has no outputs" : verdict;
}
