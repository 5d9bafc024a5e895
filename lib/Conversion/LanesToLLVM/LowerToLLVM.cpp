// The rest of the way is upstream's. This pass picks the patterns, and says what a barrier waits
// for.

#include "Conversion/CKToLanes/Lane.h"
#include "ExpandMath.h"
#include "ExpandSmallTypes.h"

#include "mlir/Conversion/AMDGPUToROCDL/AMDGPUToROCDL.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/AMDGPU/Utils/Chipset.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/DialectConversion.h"

namespace ck {
#define GEN_PASS_DEF_LOWERTOLLVM
#include "ck/Generated/Passes.h.inc"
} // namespace ck

using namespace mlir;
using namespace ck;

namespace {

void lowerBarrier(BarrierOp barrier) {
  ImplicitLocOpBuilder builder(barrier.getLoc(), barrier);
  IntegerAttr loads = barrier.getLeaving() ? builder.getI32IntegerAttr(static_cast<int32_t>(
                                                 std::min<uint64_t>(*barrier.getLeaving(), 63)))
                                           : nullptr;
  amdgpu::MemoryCounterWaitOp::create(builder, loads, nullptr, /*ds=*/builder.getI32IntegerAttr(0),
                                      nullptr, nullptr);
  ROCDL::SBarrierOp::create(builder);
  barrier.erase();
}

/// Moves a loop's test to its end. With the test at the top, what the loop carries would be live in
/// two versions at once, and be copied on every trip.
void rotate(scf::ForOp loop) {
  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  auto isBeforeEnd = [&](Value index) -> Value {
    return arith::CmpIOp::create(
        builder, loop.getUnsignedCmp() ? arith::CmpIPredicate::ult : arith::CmpIPredicate::slt,
        index, loop.getUpperBound());
  };
  scf::IfOp guard;
  if (!loop->hasAttr(runsAttrName)) {
    guard = scf::IfOp::create(builder, loop.getResultTypes(), isBeforeEnd(loop.getLowerBound()),
                              /*addThenBlock=*/true, /*addElseBlock=*/true);
    builder.setInsertionPointToStart(guard.elseBlock());
    scf::YieldOp::create(builder, loop.getInitArgs());
    builder.setInsertionPointToStart(guard.thenBlock());
  }
  SmallVector<Value> state{loop.getLowerBound()};
  llvm::append_range(state, loop.getInitArgs());
  auto rotated = scf::WhileOp::create(builder, ValueRange(state).getTypes(), state);
  ValueRange results = rotated.getResults().drop_front();
  if (guard)
    scf::YieldOp::create(builder, results);
  loop.replaceAllUsesWith(guard ? ValueRange(guard.getResults()) : results);

  Operation *yield = loop.getBody()->getTerminator();
  builder.setInsertionPoint(yield);
  state = {arith::AddIOp::create(builder, loop.getInductionVar(), loop.getStep())};
  llvm::append_range(state, yield->getOperands());
  scf::ConditionOp::create(builder, isBeforeEnd(state.front()), state);
  yield->erase();
  rotated.getBefore().takeBody(loop.getRegion());
  Block *again = builder.createBlock(&rotated.getAfter(), {}, rotated.getResultTypes(),
                                     SmallVector<Location>(state.size(), loop.getLoc()));
  scf::YieldOp::create(builder, again->getArguments());
  loop.erase();
}

/// The back end adds floats two at a time, but subtracts them one by one. A product with a constant
/// is fused in. That is all that is done for f32.
void subtractInPairs(arith::SubFOp op) {
  auto type = dyn_cast<VectorType>(op.getType());
  auto product = op.getLhs().getDefiningOp<arith::MulFOp>();
  bool fuses = product && product->hasOneUse() && matchPattern(product.getRhs(), m_Constant());
  if (!type || !(type.getElementType().isF16() || (fuses && type.getElementType().isF32())))
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Value minusOne = arith::ConstantOp::create(
      builder, DenseElementsAttr::get(type, builder.getFloatAttr(type.getElementType(), -1)));
  op.replaceAllUsesWith(
      (fuses ? math::FmaOp::create(builder, product.getLhs(), product.getRhs(),
                                   arith::MulFOp::create(builder, op.getRhs(), minusOne))
             : math::FmaOp::create(builder, op.getRhs(), minusOne, op.getLhs()))
          .getResult());
  op.erase();
}

/// LLVM 22 negates a vector of integers that is cast to floats as if it were one wide float, if its
/// last element is a select. Casting each element alone avoids that, and takes no instruction.
void castByElements(Operation *op) {
  if (!isa<arith::BitcastOp, LLVM::BitcastOp>(op))
    return;
  Value source = op->getOperand(0);
  auto from = dyn_cast<VectorType>(source.getType());
  auto to = dyn_cast<VectorType>(op->getResult(0).getType());
  if (!from || !to || from.getShape() != to.getShape() || !from.getElementType().isInteger() ||
      to.getElementTypeBitWidth() < 32)
    return;
  // What the compiler casts itself has only been loaded or moved, unless `arith` gave it.
  Operation *origin = source.getDefiningOp();
  if (isa<LLVM::BitcastOp>(op) && !(origin && isa<arith::ArithDialect>(origin->getDialect())))
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  auto elements = llvm::map_to_vector(llvm::seq(to.getNumElements()), [&](int64_t i) {
    return bitcast(builder, vector::ExtractOp::create(builder, source, i), to.getElementType());
  });
  op->replaceAllUsesWith(vector::FromElementsOp::create(builder, to, elements));
  op->erase();
}

/// Whether the accumulators must go in CDNA's second bank of registers. They are better off in the
/// first if all fits there, since other instructions cannot read the second.
bool needsAccumulationRegisters(LLVM::LLVMFuncOp function, const KernelSetup &setup) {
  constexpr int64_t firstBank = 256, temporaries = 40;
  int64_t most = 0;
  function.walk([&](scf::ForOp loop) {
    int64_t bytes = 0;
    for (Type type : loop.getResultTypes())
      bytes += std::max<int64_t>(4, bytesIn(type));
    most = std::max(most, bytes / 4);
  });
  return setup.waves() <= Chip::simdsPerWgp && most + temporaries > firstBank;
}

/// Barriers already wait for copies into LDS. Without these scopes LLVM would wait for all of them
/// again, before every LDS access.
void separateCopies(LLVM::LLVMFuncOp function) {
  Builder builder(function);
  auto domain =
      LLVM::AliasScopeDomainAttr::get(builder.getContext(), builder.getStringAttr("ck.lds"));
  auto scope = [&](StringRef name) {
    return builder.getArrayAttr(LLVM::AliasScopeAttr::get(domain, builder.getStringAttr(name)));
  };
  ArrayAttr copies = scope("copies"), others = scope("others");
  if (opsUnder<ROCDL::RawPtrBufferLoadLdsOp>(function).empty())
    return;
  function.walk([&](LLVM::AliasAnalysisOpInterface access) {
    bool isCopy = isa<ROCDL::RawPtrBufferLoadLdsOp>(access);
    if (llvm::none_of(access.getAccessedOperands(), [](Value pointer) {
          return cast<LLVM::LLVMPointerType>(pointer.getType()).getAddressSpace() ==
                 ldsAddressSpace;
        }))
      return;
    access.setAliasScopes(isCopy ? copies : others);
    access.setNoAliasScopes(isCopy ? others : copies);
  });
}

struct LowerToLLVM : ck::impl::LowerToLLVMBase<LowerToLLVM> {
  void runOnOperation() override {
    FailureOr<Chip> chip = targetOf(getOperation());
    if (failed(chip))
      return signalPassFailure();
    LLVMTypeConverter types(&getContext());
    RewritePatternSet patterns(&getContext());
    populateSCFToControlFlowConversionPatterns(patterns);
    cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
    arith::populateArithToLLVMConversionPatterns(types, patterns);
    populateMathToLLVMConversionPatterns(types, patterns);
    populateVectorToLLVMConversionPatterns(types, patterns);
    ub::populateUBToLLVMConversionPatterns(types, patterns);
    populateAMDGPUToROCDLConversionPatterns(types, patterns, *amdgpu::Chipset::parse(chip->name));
    FrozenRewritePatternSet frozen(std::move(patterns));
    LLVMConversionTarget target(getContext());
    target.addLegalDialect<ROCDL::ROCDLDialect>();

    auto lowerKernel = [&](LLVM::LLVMFuncOp function, const KernelSetup &setup) {
      if (!isa<gpu::GPUModuleOp>(function->getParentOp()))
        return success();
      Builder builder(function);
      if (setup.chip.capabilities().hasUnifiedRegisters &&
          !needsAccumulationRegisters(function, setup))
        function.setPassthroughAttr(
            builder.getArrayAttr(builder.getStrArrayAttr({"amdgpu-agpr-alloc", "0"})));
      function.walk(lowerBarrier);
      function.walk(rotate);
      function.walk([](Operation *op) { op->removeAttr(cyclesAttrName); });
      separateCopies(function);
      function->removeAttr(configAttrName);
      function->setAttr("rocdl.kernel", builder.getUnitAttr());
      function->setAttr(
          "rocdl.reqd_work_group_size",
          builder.getDenseI32ArrayAttr({static_cast<int32_t>(setup.threads()), 1, 1}));
      function->setAttr("rocdl.flat_work_group_size",
                        builder.getStringAttr(llvm::formatv("{0},{0}", setup.threads()).str()));
      expandSmallTypes(function, setup.chip);
      function.walk(subtractInPairs);
      function.walk(castByElements);
      if (failed(expandMath(function)))
        return failure();
      ConversionConfig config;
      config.allowPatternRollback = false;
      config.foldingMode = DialectConversionFoldingMode::Never;
      return applyFullConversion(function, target, frozen, config);
    };
    if (failed(forEachKernel<LLVM::LLVMFuncOp>(getOperation(), lowerKernel)))
      signalPassFailure();
  }
};

} // namespace
