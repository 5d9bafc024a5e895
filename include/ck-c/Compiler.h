// Compiles MLIR text or bytecode. It is in libck, and this header needs none of MLIR's.

#ifndef CK_C_COMPILER_H
#define CK_C_COMPILER_H

#include "ck-c/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-use-using)

typedef enum CkEmit {
  CkEmitCodeObject,
  CkEmitAssembly,
  CkEmitLLVM,
  CkEmitMLIR,
  CkEmitPlan,
  CkEmitIree,
} CkEmit;

/// The options of ck-compile. Zero is the default of each but `target`.
typedef struct CkCompileOptions {
  /// A chip. For a code object it may be several, as in "gfx942,gfx1201".
  const char *target;
  const char *config;
  /// The path of a file that ck-tune has saved.
  const char *configs;
  int computeUnits;
  bool explain;
  CkEmit emit;
} CkCompileOptions;

typedef struct CkCompiled {
  void *ptr;
} CkCompiled;

// NOLINTEND(modernize-use-using)

/// A failure's message holds the diagnostics. Any number of threads may compile at once.
CkStatus ckCompile(const char *source, size_t bytes, CkCompileOptions options,
                   CkCompiled *compiled);
void ckCompiledDestroy(CkCompiled compiled);
/// A zero byte follows the data, so text can be used as it is.
const char *ckCompiledGetData(CkCompiled compiled);
size_t ckCompiledGetSize(CkCompiled compiled);
/// Warnings, and what `explain` has reported.
const char *ckCompiledGetMessages(CkCompiled compiled);

#ifdef __cplusplus
}
#endif

#endif // CK_C_COMPILER_H
