// Runs the compiler's passes, alone or as --ck-compile, on MLIR.

#include "ck/Compiler/Compiler.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  ck::registerDialects(registry);
  ck::registerPasses();
  mlir::registerTransformsPasses();
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "The ck compiler's passes\n", registry));
}
