// Runs the compiler's passes, alone or as --ck-compile, on MLIR.

#include "../common/Tools.h"

#include "ck/Compiler/Source.h"

#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/ToolOutputFile.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;

int ck::optMain(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  DialectRegistry registry;
  ck::registerDialects(registry);
  ck::registerPasses();
  registerTransformsPasses();
  auto [inputPath, outputPath] =
      registerAndParseCLIOptions(argc, argv, "The ck compiler's passes\n", registry);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(MlirOptMain(llvm::outs(), nullptr, registry, config));

  std::string error;
  std::unique_ptr<llvm::MemoryBuffer> input = openInputFile(inputPath, &error);
  std::unique_ptr<llvm::ToolOutputFile> output =
      input ? openOutputFile(outputPath, &error) : nullptr;
  if (!output) {
    llvm::WithColor::error(llvm::errs(), "ck-opt") << error << "\n";
    return 1;
  }
  input = ck::prepareSource(std::move(input));
  if (!input || failed(MlirOptMain(output->os(), std::move(input), registry, config)))
    return 1;
  output->keep();
  return 0;
}
