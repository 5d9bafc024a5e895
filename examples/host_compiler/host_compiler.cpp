// host_compiler model.mlir: a compiler of your own, which hands its products to ck-mlir.

#include "ck/Compiler/Compiler.h"

#include "mlir/Parser/Parser.h"
#include "mlir/Transforms/Passes.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  ck::registerDialects(registry);
  mlir::MLIRContext context(registry);
  auto module = mlir::parseSourceFile<mlir::ModuleOp>(argv[argc - 1], &context);

  mlir::PassManager passes(&context);
  passes.addPass(mlir::createCSEPass());
  ck::addPipeline(passes, {.target = "gfx942", .offload = true});
  if (!module || failed(passes.run(*module)))
    return 1;
  module->print(llvm::outs());
}
