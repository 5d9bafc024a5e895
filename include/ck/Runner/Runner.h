// What ck-run does with a code object: arrays in, a run on some device, arrays and reports out.

#ifndef CK_RUNNER_RUNNER_H
#define CK_RUNNER_RUNNER_H

#include "ck/CodeObject/LaunchPlan.h"
#include "ck/Runtime/Call.h"
#include "ck/Simulator/Simulator.h"

namespace ck {

/// A call of a function of the launch plan.
struct FunctionOptions {
  /// May be empty if there is only one function, or one named "main".
  std::string name;
  /// Paths of .npy files: one per argument, or none. "random" in place of a path, like none,
  /// gives random values.
  std::vector<std::string> inputs;
  /// Paths: one per result and then per memref that is written, or none.
  std::vector<std::string> outputs;
  /// For random inputs: a shape, such as "128x64", per argument that has a dynamic size.
  std::vector<std::string> shapes;
  /// If not empty, the bits of each scalar argument that would otherwise be random.
  std::vector<int64_t> scalars;
  /// What random integers keep to, if not to the ranges of the function's plan.
  std::optional<std::vector<ArgumentRange>> ranges;
  uint64_t seed = 0;
  uint32_t stridePadding = 0;
};

/// One launch of any kernel, with each value as ck-run's command line spells it.
struct RawLaunchOptions {
  std::string kernel;
  std::string grid;
  std::string block;
  uint32_t ldsBytes = 0;
  std::vector<std::string> arguments;
};

/// Judges a function's outputs, given its inputs. On success it says what it has checked.
using Verifier = std::function<llvm::Expected<std::string>(
    llvm::StringRef function, const Call &call, llvm::ArrayRef<Array> inputs,
    llvm::ArrayRef<Array> outputs, llvm::StringRef chip)>;

struct ProfileOptions {
  enum class Format : uint8_t { None, Text, Json };

  Format format = Format::None;
  /// For the simulator: where to write a Perfetto trace, and changes to its `timing::Figures`.
  std::string tracePath;
  std::vector<std::string> figures;
  /// For the simulator: a file that ck-selftest has saved, which `figures` then change.
  std::string parameters;
  /// Whether the call is timed as if it had just run on the same buffers, and not on others.
  bool hasWarmCaches = false;
  /// For HIP: the runs before timing starts, and the runs that are averaged.
  uint32_t warmup = 10;
  uint32_t repeats = 100;
};

struct RunOptions {
  /// `Any` is HIP when a matching GPU is present, else the simulator.
  enum class DeviceKind : uint8_t { Any, Hip, Simulator };

  FunctionOptions function;
  /// Takes the place of `function` when it names a kernel.
  RawLaunchOptions raw;
  /// If not empty, only these of the file's chips are run on, and one that it lacks is refused.
  std::string expectedChip;
  DeviceKind device = DeviceKind::Any;
  /// HIP's number for the GPU to use, if it is not to be chosen.
  std::optional<int> gpu;
  SimulatorOptions simulator;
  /// The most arithmetic that a call may ask the simulator to execute; zero for any amount.
  uint64_t simulatedOperationLimit = uint64_t{1} << 42;
  Verifier verify;
  ProfileOptions profile;
  /// The files that the code came from, which no output may overwrite.
  std::vector<std::string> sourcePaths;
};

/// `bytes` may be a bundle. Output files appear only if everything succeeds.
llvm::Error runCodeObject(llvm::StringRef bytes, const RunOptions &options,
                          llvm::raw_ostream &report);

struct CallTime {
  double microseconds = 0;
  /// Also on HIP, if its GPU is ck-sim's.
  bool isModelled = true;
};

/// The time that `runCodeObject` would report in a profile.
llvm::Expected<CallTime> timeCodeObject(llvm::StringRef bytes, const RunOptions &options);

/// Looks for missing wait states and errata on every path of every kernel, and runs nothing.
llvm::Error checkHazards(llvm::StringRef bytes, llvm::raw_ostream &report);

} // namespace ck

#endif // CK_RUNNER_RUNNER_H
