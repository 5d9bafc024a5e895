#include "Backend.h"

#include "ck/CodeObject/Link.h"
#include "ck/Dialect/Passes.h"

#include "mlir/Target/LLVMIR/Export.h"

namespace ck {
#define GEN_PASS_DEF_EMITBINARY
#include "ck/Generated/Passes.h.inc"
} // namespace ck

using namespace mlir;
using namespace ck;

namespace {

struct EmitBinary : ck::impl::EmitBinaryBase<EmitBinary> {
  using Base::Base;

  llvm::Expected<std::string> serialize(gpu::GPUModuleOp kernels, const Chip &chip) {
    llvm::LLVMContext context;
    context.setDiscardValueNames(true);
    std::unique_ptr<llvm::Module> module =
        translateModuleToLLVMIR(kernels, context, "ck", /*disableVerification=*/true);
    if (!module)
      return llvm::createStringError(
          "the kernels are not in LLVM's dialect; run --ck-lower-to-llvm first");
    llvm::Expected<Backend> backend = Backend::create(chip);
    if (!backend)
      return backend.takeError();
    backend->prepare(*module);
    if (format == "llvm")
      return llvm::formatv("{0}", *module).str();
    if (format == "asm")
      return backend->emit(*module, llvm::CodeGenFileType::AssemblyFile);
    if (format != "hsaco")
      return llvm::createStringError("the format must be hsaco, asm or llvm");

    auto text = getOperation()->getAttrOfType<StringAttr>(planAttrName);
    if (!text)
      return llvm::createStringError("the module has no launch plan; run --ck-plan-launches first");
    llvm::Expected<LaunchPlan> plan = parsePlan(text);
    if (!plan)
      return plan.takeError();
    llvm::Expected<std::string> object = backend->emit(*module, llvm::CodeGenFileType::ObjectFile);
    return object ? linkCodeObject(*object, *plan) : object.takeError();
  }

  void runOnOperation() override {
    FailureOr<Chip> chip = targetOf(getOperation());
    if (failed(chip))
      return signalPassFailure();
    for (gpu::GPUModuleOp kernels : opsUnder<gpu::GPUModuleOp>(getOperation())) {
      llvm::Expected<std::string> bytes = serialize(kernels, *chip);
      if (!bytes) {
        emitError(kernels.getLoc()) << toString(bytes.takeError());
        return signalPassFailure();
      }
      OpBuilder builder(kernels);
      auto target =
          ROCDL::ROCDLTargetAttr::get(&getContext(), 2, "amdgcn-amd-amdhsa", chip->name, "", "500");
      auto object = gpu::ObjectAttr::get(target,
                                         format == "hsaco" ? gpu::CompilationTarget::Binary
                                                           : gpu::CompilationTarget::Assembly,
                                         builder.getStringAttr(*bytes), nullptr, nullptr);
      gpu::BinaryOp::create(builder, kernels.getLoc(), kernels.getName(), nullptr,
                            builder.getArrayAttr(object));
      kernels.erase();
    }
  }
};

} // namespace
