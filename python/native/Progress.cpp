#include "Progress.h"

#include "llvm/Support/FormatVariadic.h"

#include <nanobind/nanobind.h>

namespace nb = nanobind;
using namespace ck;
using namespace ck::python;

static constexpr std::chrono::milliseconds pollInterval(50);
static constexpr std::chrono::seconds showInterval(10);

static thread_local Progress *current = nullptr;

Progress::Progress(size_t launches) : launches(launches), outer(std::exchange(current, this)) {}

Progress::~Progress() { current = outer; }

llvm::Error Progress::watch(const LaunchProgress &launch) {
  if (!current)
    return llvm::Error::success();
  current->started += launch.isStart;
  if (Clock::now() - current->polled >= pollInterval)
    current->poll(launch);
  return current->interruption ? llvm::createStringError("interrupted") : llvm::Error::success();
}

void Progress::poll(const LaunchProgress &launch) {
  nb::gil_scoped_acquire locked;
  polled = Clock::now();
  if (PyErr_CheckSignals() != 0) {
    interruption = std::make_exception_ptr(nb::python_error());
    return;
  }
  if (polled - shown < showInterval)
    return;
  shown = polled;
  std::string line = llvm::formatv(
      "ck_mlir: {0} s in the simulator, at launch {1} of {2}, with {3} of its {4} workgroups done",
      std::chrono::duration_cast<std::chrono::seconds>(polled - start).count(), started, launches,
      launch.finished, launch.total);
  PySys_WriteStderr("%s\n", line.c_str());
}

llvm::Error Progress::finish(llvm::Error outcome) const {
  if (!interruption)
    return outcome;
  consumeError(std::move(outcome));
  std::rethrow_exception(interruption);
}
