// A device that executes the machine code of AMDGPU code objects on the host.

#ifndef CK_SIMULATOR_SIMULATOR_H
#define CK_SIMULATOR_SIMULATOR_H

#include "ck/Runtime/Device.h"
#include "ck/Target/Chip.h"

#include <functional>

namespace ck {

struct LaunchProgress {
  bool isStart = false;
  /// In workgroups.
  uint64_t finished = 0, total = 0;
};

struct SimulatorOptions {
  /// Whether to look for the faults that hardware shows only sometimes: missing waits, races and
  /// the like. An access outside every allocation and a deadlock are reported regardless.
  bool checks = true;
  /// Zero starts workgroups in index order. Any other value picks a shuffled order.
  uint64_t seed = 0;
  /// The most workgroups that are resident together; zero for as many as the chip holds.
  uint32_t residentWorkgroups = 0;
  /// Zero for the chip's own number.
  uint32_t computeUnits = 0;
  /// Host threads; zero for one per core. Results do not depend on it.
  uint32_t threads = 0;
  /// A launch fails once one of its waves has executed this many instructions; zero for no limit.
  uint64_t instructionLimit = uint64_t{1} << 30;
  /// When not zero, only this many workgroups run: the last of each grid. Memory is committed
  /// page by page as it is touched, so this reaches the far end of a huge buffer cheaply.
  uint64_t lastWorkgroups = 0;
  /// It is called on the launching thread, as a launch starts and then many times a second. An
  /// error stops the launch.
  std::function<llvm::Error(const LaunchProgress &)> watcher;
};

/// A launch on this device finishes before it returns, and its error describes the first fault.
/// With the checks on, a new allocation of up to 64 MiB is filled with NaN, so that reading what
/// was never written shows. Any other starts as zero.
llvm::Expected<std::unique_ptr<Device>> createSimulator(const Chip &chip,
                                                        const SimulatorOptions &options = {});

} // namespace ck

#endif // CK_SIMULATOR_SIMULATOR_H
