// The compiler as one call: linalg in, a code object out.

#ifndef CK_COMPILER_COMPILER_H
#define CK_COMPILER_COMPILER_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/PassManager.h"

#include <string>

namespace ck {

enum class Emit : uint8_t { CodeObject, Assembly, LLVM, MLIR, Plan };

struct CompileOptions {
  std::string target;
  /// `KEY=VALUE,...`, applied to every kernel. Keys that are left out are chosen.
  std::string config;
  /// Zero means all that the chip has.
  int computeUnits = 0;
  /// Report what was fused and chosen, as remarks.
  bool explain = false;
};

/// Registers every dialect that the compiler reads or writes.
void registerDialects(mlir::DialectRegistry &registry);

/// Registers each pass by its name, and the whole pipeline as `ck-compile`.
void registerPasses();

/// Adds the passes that take linalg to a `gpu.binary` and its launches, or as far as `emit` needs.
void addPipeline(mlir::OpPassManager &passes, const CompileOptions &options, Emit emit = Emit::MLIR);

/// Compiles `module`, which it rewrites on the way. Errors go to the context's diagnostic handler.
mlir::FailureOr<std::string> compile(mlir::ModuleOp module, const CompileOptions &options,
                                     Emit emit = Emit::CodeObject);

} // namespace ck

#endif // CK_COMPILER_COMPILER_H
