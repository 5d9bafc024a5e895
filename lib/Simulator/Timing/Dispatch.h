// From the time of each workgroup to the time of the grid.

#ifndef CK_LIB_SIMULATOR_TIMING_DISPATCH_H
#define CK_LIB_SIMULATOR_TIMING_DISPATCH_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace ck::sim::timing {

/// Consecutive workgroups that take the same time on a full device.
struct Batch {
  uint64_t workgroups;
  double cycles;
};

/// Each workgroup in turn takes the first of `places` that is free, and one that follows another
/// takes `handover` cycles more (or fewer, if they overlap). The last ones have less company:
/// `slowdown(n)` is their time when `n` are left, as a share of their time on a full device.
double dispatchCycles(llvm::ArrayRef<Batch> batches, uint64_t places, double handover,
                      llvm::function_ref<double(uint64_t)> slowdown);

} // namespace ck::sim::timing

#endif // CK_LIB_SIMULATOR_TIMING_DISPATCH_H
