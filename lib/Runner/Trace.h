// A modelled timeline in Chrome's trace format, which Perfetto opens.

#ifndef CK_LIB_RUNNER_TRACE_H
#define CK_LIB_RUNNER_TRACE_H

#include "ck/Simulator/Timing/Estimate.h"

#include "llvm/Support/JSON.h"

namespace ck {

/// Appends one kernel's events to the array that `out` is in. The kernel is a process, with a track
/// for each wave and for each SIMD's matrix unit.
void writeTraceEvents(llvm::json::OStream &out, unsigned process, llvm::StringRef kernel,
                      const sim::timing::Estimate &estimate);

} // namespace ck

#endif // CK_LIB_RUNNER_TRACE_H
