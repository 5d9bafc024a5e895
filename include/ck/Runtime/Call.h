// One call of a function, with every size known: its buffers and its launches as plain numbers.

#ifndef CK_RUNTIME_CALL_H
#define CK_RUNTIME_CALL_H

#include "ck/CodeObject/LaunchPlan.h"
#include "ck/Runtime/Array.h"

namespace ck {

/// How an array lies in device memory.
struct BufferLayout {
  ElementType type;
  Shape shape;
  /// In elements.
  Shape strides;

  static BufferLayout dense(ElementType type, const Shape &shape) {
    return {type, shape, rowMajorStrides(shape)};
  }
  /// From the first element to the end of the last; the largest value if that overflows.
  uint64_t bytes() const;

  /// The bytes of a buffer that holds `array`. Gaps between its elements are all ones, which is NaN
  /// in most float types, so that a kernel that reads them shows it.
  llvm::Expected<Array> pack(const Array &array) const;
  llvm::Expected<Array> unpack(Array bytes) const;
};

/// A value in a kernel's argument segment, which is aligned to its size.
struct LaunchArgument {
  /// If present, `value` counts from the address of that buffer of the call.
  std::optional<size_t> buffer;
  uint64_t value = 0;
  unsigned bytes = 8;
  /// If set, `value` counts from the address of the flags of the call's checks.
  bool isCheckFlag = false;
};

struct CallLaunch {
  std::string kernel;
  std::array<uint32_t, 3> grid{1, 1, 1};
  std::array<uint32_t, 3> block{1, 1, 1};
  uint32_t dynamicLdsBytes = 0;
  std::vector<LaunchArgument> arguments;
  /// The useful work, as in `Launch`; zero when it is not known.
  int64_t operations = 0;
  std::string operationType;
  int64_t bytes = 0;
  /// As in `Launch`.
  int64_t line = 0;
};

struct Call {
  /// For a planned function: one per argument (a scalar's is unused), one per result (empty if it
  /// lies in a donated argument), and the workspace.
  std::vector<BufferLayout> buffers;
  /// How many bytes at the start of each buffer must be zero before the first run.
  std::vector<uint64_t> zeroedBytes;
  /// The buffers that hold the outcome: the results, then the memrefs that are written.
  std::vector<size_t> outputs;
  /// Without those that the plan skips.
  std::vector<CallLaunch> launches;
  /// For each check on the device, the error to report if a kernel has set its flag.
  std::vector<std::string> checks;

  size_t addBuffer(BufferLayout layout, uint64_t zeroed = 0);
  size_t addRawBuffer(uint64_t bytes, uint64_t zeroed);
};

/// Such as "tensor<?x64xf16>".
std::string printParameter(const Parameter &parameter);

/// As in `Call::checks`.
std::vector<std::string> describeChecks(const FunctionPlan &function);

/// Checks `arguments` against the signature and the requirements of `function`. Where an argument
/// comes without strides, its dynamic ones are the least that keep its elements apart, each plus
/// `stridePadding`.
llvm::Expected<Call> bindCall(const FunctionPlan &function, std::vector<ArgumentValues> arguments,
                              int64_t stridePadding = 0);

} // namespace ck

#endif // CK_RUNTIME_CALL_H
