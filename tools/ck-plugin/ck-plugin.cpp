// Loads the dialect and the passes into mlir-opt, or any tool that is built on MlirOptMain.

#include "ck/Compiler/Compiler.h"

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"
#include "llvm/Config/llvm-config.h"

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "ck", LLVM_VERSION_STRING, [](mlir::DialectRegistry *registry) {
            ck::registerDialects(*registry);
            ck::registerPasses();
          }};
}

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "ck", LLVM_VERSION_STRING, ck::registerPasses};
}
