// The compiler's flags, and the reading of its input, for ck-compile and ck-run.

#ifndef CK_TOOLS_COMMON_COMPILEFLAGS_H
#define CK_TOOLS_COMMON_COMPILEFLAGS_H

#include "Source.h"

#include "ck/Compiler/Compiler.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SourceMgr.h"

namespace ck {

struct CompileFlags {
  llvm::cl::OptionCategory category{"Compiling"};
  llvm::cl::opt<std::string> target{"target", llvm::cl::cat(category), llvm::cl::value_desc("chip"),
                                    llvm::cl::desc("The chip, such as gfx942")};
  llvm::cl::list<std::string> config{
      "config", llvm::cl::cat(category), llvm::cl::value_desc("KEY=VALUE,..."),
      llvm::cl::desc("For every matrix product; other keys are chosen")};
  llvm::cl::opt<int> computeUnits{
      "compute-units", llvm::cl::cat(category), llvm::cl::value_desc("N"),
      llvm::cl::desc("Plan for this many (default: all of the chip's)")};
  llvm::cl::opt<std::string> configs{"configs", llvm::cl::cat(category),
                                     llvm::cl::value_desc("file"),
                                     llvm::cl::desc("Use the configs that ck-tune has saved")};
  llvm::cl::opt<bool> explain{"explain", llvm::cl::cat(category),
                              llvm::cl::desc("Say what was fused, what was chosen, and why")};

  CompileOptions options() const {
    return {target, llvm::join(config, ","), computeUnits, explain, configs};
  }
};

/// A module read from text or bytecode. Diagnostics go to standard error, with their source line.
class SourceModule {
public:
  explicit SourceModule(std::unique_ptr<llvm::MemoryBuffer> file) {
    file = prepareSource(std::move(file));
    if (!file)
      return;
    mlir::DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
    context.printOpOnDiagnostic(false);
    sources.AddNewSourceBuffer(std::move(file), llvm::SMLoc());
    module = mlir::parseSourceFile<mlir::ModuleOp>(sources, &context);
  }

  /// Null if the input is not valid.
  mlir::ModuleOp get() const { return module.get(); }

private:
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  llvm::SourceMgr sources;
  mlir::SourceMgrDiagnosticHandler diagnostics{sources, &context};
  mlir::OwningOpRef<mlir::ModuleOp> module;
};

} // namespace ck

#endif // CK_TOOLS_COMMON_COMPILEFLAGS_H
