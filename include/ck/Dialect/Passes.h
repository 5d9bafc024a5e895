// Every pass of the compiler. They are described in dialect/Passes.td.

#ifndef CK_DIALECT_PASSES_H
#define CK_DIALECT_PASSES_H

#include "ck/Dialect/CK.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Pass/Pass.h"

namespace ck {

#define GEN_PASS_DECL
#include "ck/Generated/Passes.h.inc"

/// The ops of type `Op` under `root`, in program order. They may be erased while it is iterated.
template <typename Op>
llvm::SmallVector<Op> opsUnder(mlir::Operation *root) {
  llvm::SmallVector<Op> found;
  root->walk<mlir::WalkOrder::PreOrder>([&](Op op) { found.push_back(op); });
  return found;
}

/// Whether `function` was written at a level below linalg, or has been lowered to one.
bool holdsKernels(mlir::Operation *function);

/// Erases the ops under `root` whose results are unused and that have no effect.
void eraseDeadOps(mlir::Operation *root);

} // namespace ck

#endif // CK_DIALECT_PASSES_H
