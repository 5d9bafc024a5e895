// Lets the user follow a long call in the simulator, and interrupt it.

#ifndef CK_PYTHON_PROGRESS_H
#define CK_PYTHON_PROGRESS_H

#include "ck/Simulator/Simulator.h"

#include <chrono>
#include <exception>

namespace ck::python {

/// While it exists, it watches the launches that this thread simulates.
class Progress {
public:
  explicit Progress(size_t launches);
  Progress(const Progress &) = delete;
  ~Progress();

  /// For `SimulatorOptions::watcher`.
  static llvm::Error watch(const LaunchProgress &launch);

  /// Passes on the outcome of the launches. But if a signal stopped them, it raises what the
  /// signal's handler did, such as `KeyboardInterrupt`.
  llvm::Error finish(llvm::Error outcome) const;

private:
  using Clock = std::chrono::steady_clock;

  void poll(const LaunchProgress &launch);

  size_t launches, started = 0;
  Clock::time_point start = Clock::now(), polled = start, shown = start;
  std::exception_ptr interruption;
  /// A signal's handler may call a function too.
  Progress *outer;
};

} // namespace ck::python

#endif // CK_PYTHON_PROGRESS_H
