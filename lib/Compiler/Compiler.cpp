#include "ck/Compiler/Compiler.h"

#include "ck/Dialect/Passes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVM/ROCDL/Target.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h"

using namespace mlir;
using namespace ck;

namespace {

#define GEN_PASS_REGISTRATION
#include "ck/Generated/Passes.h.inc"

struct PipelineOptions : PassPipelineOptions<PipelineOptions> {
  Option<std::string> target{*this, "target", llvm::cl::desc("The chip, such as gfx942")};
  Option<std::string> config{*this, "config",
                             llvm::cl::desc("KEY=VALUE,... for every matrix product")};
  Option<int> computeUnits{*this, "compute-units",
                           llvm::cl::desc("Plan for this many; zero means all")};
  Option<bool> explain{*this, "explain", llvm::cl::desc("Report what was fused and chosen")};
  Option<std::string> configs{*this, "configs", llvm::cl::desc("A file that ck-tune has saved")};
};

} // namespace

void ck::registerDialects(DialectRegistry &registry) {
  registry.insert<CKDialect, affine::AffineDialect, amdgpu::AMDGPUDialect, arith::ArithDialect,
                  bufferization::BufferizationDialect, cf::ControlFlowDialect, func::FuncDialect,
                  gpu::GPUDialect, linalg::LinalgDialect, LLVM::LLVMDialect, math::MathDialect,
                  memref::MemRefDialect, ROCDL::ROCDLDialect, scf::SCFDialect,
                  tensor::TensorDialect, ub::UBDialect, vector::VectorDialect>();
  ROCDL::registerROCDLTargetInterfaceExternalModels(registry);
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerROCDLDialectTranslation(registry);
}

void ck::addFrontEnd(OpPassManager &passes, const CompileOptions &options) {
  passes.addPass(createSetTarget({options.target, options.computeUnits}));
  passes.addPass(createNormalize());
  passes.addPass(createMemRefsToTensors());
  passes.addPass(createFormKernels({options.explain}));
}

void ck::registerPasses() {
  registerCKPasses();
  PassPipelineRegistration<PipelineOptions>(
      "ck-compile", "Compile linalg to a gpu.binary and its launches",
      [](OpPassManager &passes, const PipelineOptions &options) {
        passes.addPass(createCompilePass({options.target, options.config, options.computeUnits,
                                          options.explain, options.configs}));
      });
}

FailureOr<std::string> ck::compile(ModuleOp module, const CompileOptions &options, Emit emit) {
  PassManager passes(module.getContext());
  passes.enableVerifier(false);
  passes.addPass(createCompilePass(options, emit));
  if (failed(passes.run(module)))
    return failure();
  if (emit == Emit::Plan)
    return module->getAttrOfType<StringAttr>(planAttrName).str();
  if (emit == Emit::MLIR)
    return llvm::formatv("{0}\n", *module.getOperation()).str();
  gpu::BinaryOp binary = *module.getOps<gpu::BinaryOp>().begin();
  return cast<gpu::ObjectAttr>(binary.getObjects()[0]).getObject().str();
}
