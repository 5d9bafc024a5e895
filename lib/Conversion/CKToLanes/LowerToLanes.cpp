// Moves each kernel into a function of the module's `gpu.module`, and launches it from the host.

#include "Lane.h"
#include "ck/Dialect/Fingerprint.h"
#include "ck/Dialect/KernelInputs.h"
#include "ck/Frontend/Packing.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

#include <map>

namespace ck {
#define GEN_PASS_DEF_LOWERTOLANES
#include "ck/Generated/Passes.h.inc"
} // namespace ck

using namespace mlir;
using namespace ck;

namespace {

/// A scale that is fetched ahead is one value in many of a tile's registers. A loop carries it
/// once.
void carryOnce(scf::ForOp loop) {
  DenseMap<std::pair<Value, Value>, unsigned> first;
  llvm::BitVector repeats(loop.getNumResults());
  SmallVector<Value> kept;
  for (auto [index, initial, next] : llvm::enumerate(loop.getInitArgs(), loop.getYieldedValues())) {
    auto [earlier, isNew] = first.try_emplace({initial, next}, index);
    if (isNew) {
      kept.push_back(initial);
      continue;
    }
    repeats.set(index);
    loop.getRegionIterArg(index).replaceAllUsesWith(loop.getRegionIterArg(earlier->second));
    loop.getResult(index).replaceAllUsesWith(loop.getResult(earlier->second));
  }
  if (repeats.none())
    return;
  OpBuilder builder(loop);
  auto shorter = scf::ForOp::create(builder, loop.getLoc(), loop.getLowerBound(),
                                    loop.getUpperBound(), loop.getStep(), kept);
  shorter->setAttrs(loop->getAttrs());
  shorter.getRegion().takeBody(loop.getRegion());
  shorter.getBody()->getTerminator()->eraseOperands(repeats);
  shorter.getBody()->eraseArguments([&](BlockArgument argument) {
    return argument.getArgNumber() > 0 && repeats[argument.getArgNumber() - 1];
  });
  for (unsigned next = 0; unsigned index : repeats.flip().set_bits())
    loop.getResult(index).replaceAllUsesWith(shorter.getResult(next++));
  loop.erase();
}

/// Gives each `ck.check` of `function` a flag in device memory, which the function asserts to be
/// zero before it returns.
void addCheckFlags(func::FuncOp function, DenseMap<Value, Value> &flagOf) {
  auto checks = llvm::to_vector(function.getOps<CheckOp>());
  if (checks.empty())
    return;
  auto builder = ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.front());
  auto type = MemRefType::get(std::ssize(checks), builder.getI32Type());
  Value flags = memref::AllocOp::create(builder, type);
  flags.getDefiningOp()->setAttr(zeroedAttrName, builder.getUnitAttr());
  OpFoldResult one = builder.getIndexAttr(1);
  for (auto [number, check] : llvm::enumerate(checks)) {
    OpFoldResult offset = builder.getIndexAttr(static_cast<int64_t>(number));
    flagOf[check] = memref::SubViewOp::create(builder, flags, offset, one, one);
  }

  builder.setInsertionPoint(function.front().getTerminator());
  Value copy = memref::AllocaOp::create(builder, type);
  gpu::MemcpyOp::create(builder, /*asyncToken=*/Type(), ValueRange(), copy, flags);
  Value zero = arith::ConstantIntOp::create(builder, 0, 32);
  for (auto [number, check] : llvm::enumerate(checks)) {
    Value position = Scalar(builder, static_cast<int64_t>(number));
    Value flag = memref::LoadOp::create(builder, copy, position);
    cf::AssertOp::create(builder,
                         arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, flag, zero),
                         check.getMessage());
  }
}

class Outliner {
public:
  explicit Outliner(gpu::GPUModuleOp module) : module(module), symbols(module) {
    for (auto function : module->getParentOfType<ModuleOp>().getOps<func::FuncOp>())
      addCheckFlags(function, checkFlags);
  }

  LogicalResult outline(KernelOp kernel, const KernelSetup &setup) {
    FailureOr<KernelInputs> inputs = KernelInputs::of(kernel);
    if (failed(inputs))
      return failure();
    if (kernel.getGrid().size() != 1)
      return kernel.emitOpError("has a grid of several dimensions; run --ck-partition first");

    // A kernel that is equal to an earlier one launches that one's function.
    Fingerprint fingerprint(kernel);
    for (Value memref : inputs->pointers)
      fingerprint.add(memref);
    for (const Unknown &word : inputs->words)
      fingerprint.add(word.value);
    LLVM::LLVMFuncOp &function = functions[fingerprint.key()];
    if (function)
      renaming[kernel.getNameAttr()] = function.getSymNameAttr();
    else
      function = lower(kernel, setup, *inputs);
    if (!function)
      return failure();

    ImplicitLocOpBuilder builder(kernel.getLoc(), kernel);
    launch(builder, function, *inputs, kernel.getGrid()[0], setup.threads());
    kernel.erase();
    return success();
  }

  /// From the name of each kernel that got no function of its own.
  DenseMap<StringAttr, StringAttr> renaming;

private:
  /// Null if it fails.
  LLVM::LLVMFuncOp lower(KernelOp kernel, const KernelSetup &setup, const KernelInputs &inputs) {
    ImplicitLocOpBuilder builder(kernel.getLoc(), kernel.getContext());
    SmallVector<Type> types(inputs.pointers.size(),
                            LLVM::LLVMPointerType::get(builder.getContext(), globalAddressSpace));
    types.append(inputs.words.size(), builder.getI32Type());
    auto function = LLVM::LLVMFuncOp::create(
        builder, kernel.getName(),
        LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(), types));
    symbols.insert(function);
    function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), builder.getUnitAttr());
    setConfig(function, setup.config);

    builder.setInsertionPointToStart(function.addEntryBlock(builder));
    Lane lane(builder, setup);
    bindArguments(lane, inputs, function.getArguments());
    lane.scalars.define({kernel.getBody()->getArgument(0)},
                        ROCDL::BlockIdXOp::create(lane.builder, builder.getI32Type()));
    if (failed(bindMemory(lane, kernel)) || failed(lowerBody(lane, *kernel.getBody())))
      return nullptr;
    lane.finishReads();
    LLVM::ReturnOp::create(lane.builder, ValueRange());
    function.walk(carryOnce);
    eraseDeadOps(function);
    return function;
  }

  static void bindArguments(Lane &lane, const KernelInputs &inputs, ValueRange arguments) {
    ImplicitLocOpBuilder &builder = lane.builder;
    for (auto [memref, pointer] : llvm::zip(inputs.pointers, arguments))
      lane.pointers[memref] = pointer;
    ValueRange words = arguments.drop_front(inputs.pointers.size());
    for (auto [i, word] : llvm::enumerate(inputs.words)) {
      Type type = laneTypeOf(word.value.getType());
      if (word.kind != Unknown::Kind::Value) {
        lane.scalars.define(word, words[i]);
      } else if (word.dim == 0) {
        Value bits =
            bytesOf(type) > 4
                ? vector::FromElementsOp::create(builder, vectorOf(2, builder.getI32Type()),
                                                 words.slice(i, 2))
                : convertScalarToDtype(builder, builder.getLoc(), words[i],
                                       builder.getIntegerType(type.getIntOrFloatBitWidth()), true);
        lane.scalars.define(word, bitcast(builder, bits, type));
      }
    }
  }

  Value addGlobal(Lane &lane, Type type, StringRef name, Attribute value, unsigned addressSpace) {
    OpBuilder outside(lane.builder.getContext());
    auto global = LLVM::GlobalOp::create(outside, lane.builder.getLoc(), type,
                                         /*isConstant=*/value != nullptr, LLVM::Linkage::Internal,
                                         name, value, /*alignment=*/256, addressSpace);
    symbols.insert(global);
    return LLVM::AddressOfOp::create(lane.builder, global);
  }

  /// Declares the kernel's LDS, and the constants that it reads.
  LogicalResult bindMemory(Lane &lane, KernelOp kernel) {
    int64_t bytes = 0;
    for (SharedOp buffer : opsUnder<SharedOp>(kernel)) {
      if (!buffer.getOffset())
        return buffer.emitOpError("has no offset; run --ck-allocate-lds first");
      bytes = std::max(bytes, static_cast<int64_t>(*buffer.getOffset()) + buffer.getBytes());
    }
    if (bytes > 0)
      lane.lds = addGlobal(lane, LLVM::LLVMArrayType::get(lane.builder.getI8Type(), bytes),
                           "ck.lds", {}, ldsAddressSpace);

    SetVector<Value> views;
    getUsedValuesDefinedAbove(kernel.getRegion(), views);
    for (size_t i = 0; i < views.size(); ++i)
      if (isa<ViewType>(views[i].getType()))
        views.insert_range(views[i].getDefiningOp()->getOperands());
    for (Value view : views) {
      auto constant = view.getDefiningOp<ConstantOp>();
      if (!constant)
        continue;
      Type type = constant.getType().getElementType();
      // `ck-emit-binary` packs the elements of an array of bytes.
      if (!type.isInteger(1) &&
          isa<DenseElementsAttr, DenseResourceElementsAttr>(constant.getValue()))
        type = LLVM::LLVMArrayType::get(lane.builder.getI8Type(), packedSize(constant.getValue()));
      else
        for (int64_t size : llvm::reverse(constant.getType().getShape()))
          type = LLVM::LLVMArrayType::get(type, size);
      lane.pointers[constant] =
          addGlobal(lane, type, "ck.constant", constant.getValue(), globalAddressSpace);
    }
    return success();
  }

  static Value pointerTo(ImplicitLocOpBuilder &builder, Value memref) {
    auto type = cast<MemRefType>(memref.getType());
    Scalar address(builder,
                   memref::ExtractAlignedPointerAsIndexOp::create(builder, memref).getResult());
    if (!type.getLayout().isIdentity())
      address =
          address +
          Scalar(builder, memref::ExtractStridedMetadataOp::create(builder, memref).getOffset()) *
              bytesOf(type.getElementType());
    return LLVM::IntToPtrOp::create(
        builder, LLVM::LLVMPointerType::get(builder.getContext(), globalAddressSpace),
        arith::IndexCastOp::create(builder, builder.getI64Type(), Value(address)).getResult(),
        nullptr);
  }

  static Value wordOf(ImplicitLocOpBuilder &builder, const Unknown &word) {
    Value value = word.value;
    if (word.kind != Unknown::Kind::Value) {
      IndexAnalysis analysis;
      value = analysis.materialize(builder, word.kind == Unknown::Kind::Size
                                                ? analysis.size(value, word.dim)
                                                : analysis.stride(value, word.dim));
    }
    if (auto type = dyn_cast<FloatType>(value.getType()))
      value = arith::BitcastOp::create(builder, builder.getIntegerType(type.getWidth()), value);
    if (word.kind == Unknown::Kind::Value && word.dim == 1)
      value = arith::ShRUIOp::create(builder, value, arith::ConstantIntOp::create(builder, 32, 64));
    return getValueOrCreateCastToIndexLike(builder, builder.getLoc(), builder.getI32Type(), value);
  }

  void launch(ImplicitLocOpBuilder &builder, LLVM::LLVMFuncOp function, const KernelInputs &inputs,
              Value workgroups, int64_t threads) {
    Value isNeeded = Scalar(builder, 0).lessThan(workgroups);
    if (!matchPattern(isNeeded, m_One()))
      builder.setInsertionPointToStart(scf::IfOp::create(builder, isNeeded).thenBlock());
    SmallVector<Value> operands;
    for (Value memref : inputs.pointers)
      operands.push_back(pointerTo(builder, checkFlags.lookup_or(memref, memref)));
    for (const Unknown &word : inputs.words)
      operands.push_back(wordOf(builder, word));
    Value one = Scalar(builder, 1);
    gpu::LaunchFuncOp::create(
        builder, SymbolRefAttr::get(module.getNameAttr(), SymbolRefAttr::get(function)),
        gpu::KernelDim3{workgroups, one, one}, gpu::KernelDim3{Scalar(builder, threads), one, one},
        nullptr, operands);
  }

  gpu::GPUModuleOp module;
  SymbolTable symbols;
  std::map<Fingerprint::Key, LLVM::LLVMFuncOp> functions;
  /// The memref that stands for each `ck.check`.
  DenseMap<Value, Value> checkFlags;
};

/// Results and workspace are device memory, and the workspace ends with the function.
void allocateOnDevice(memref::AllocOp buffer) {
  ImplicitLocOpBuilder builder(buffer.getLoc(), buffer);
  Value memory = gpu::AllocOp::create(builder, buffer.getType(), /*asyncToken=*/Type(),
                                      ValueRange(), buffer.getDynamicSizes(), ValueRange())
                     .getMemref();
  if (buffer->hasAttr(zeroedAttrName))
    gpu::MemsetOp::create(
        builder, /*asyncToken=*/Type(), ValueRange(), memory,
        arith::ConstantOp::create(builder, builder.getZeroAttr(buffer.getType().getElementType())));
  for (Operation *user : llvm::make_early_inc_range(buffer->getUsers()))
    if (isa<memref::DeallocOp>(user))
      user->erase();
  builder.setInsertionPoint(buffer->getBlock()->getTerminator());
  if (!resultOf(buffer))
    gpu::DeallocOp::create(builder, /*asyncToken=*/Type(), ValueRange(), memory);
  buffer.replaceAllUsesWith(memory);
  buffer.erase();
}

struct LowerToLanes : ck::impl::LowerToLanesBase<LowerToLanes> {
  void runOnOperation() override {
    ModuleOp host = getOperation();
    OpBuilder builder(&getContext());
    auto module = gpu::GPUModuleOp::create(builder, host.getLoc(), "ck_kernels");
    SymbolTable(host).insert(module, host.getBody()->begin());
    host->setAttr(gpu::GPUDialect::getContainerModuleAttrName(), builder.getUnitAttr());
    Outliner outliner(module);
    if (failed(forEachKernel(host, [&](KernelOp kernel, const KernelSetup &setup) {
          return outliner.outline(kernel, setup);
        })))
      return signalPassFailure();
    renameKernelsInPlan(host, outliner.renaming);
    for (auto function : host.getOps<func::FuncOp>()) {
      // A host reads the function without our dialect.
      function->removeAttr(handWrittenAttrName);
      for (unsigned argument : llvm::seq(function.getNumArguments()))
        function.removeArgAttr(argument, sizesAttrName);
      eraseDeadOps(function);
      llvm::for_each(opsUnder<memref::AllocOp>(function), allocateOnDevice);
    }
  }
};

} // namespace
