// What a code object says about itself: its functions, and the launches that compute each.

#ifndef CK_CODEOBJECT_LAUNCHPLAN_H
#define CK_CODEOBJECT_LAUNCHPLAN_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace ck {

/// A signed 64-bit function of a call's arguments. Comparisons give 0 or 1.
struct Expr {
  enum class Kind : uint8_t {
    Constant, ///< `value`
    Size,     ///< of dimension `dimension` of argument number `value`
    Stride,   ///< likewise, in elements
    Scalar,   ///< scalar argument number `value`: an integer's value or a float's bits
    Shared,   ///< the function's shared expression number `value`
    Add,
    Sub,
    Mul,
    FloorDiv,
    CeilDiv,
    Mod, ///< what `FloorDiv` leaves over
    Min,
    Max,
    Equal,
    Less,
    Select, ///< the second operand if the first is not zero, else the third
  };

  Kind kind = Kind::Constant;
  int64_t value = 0;
  int64_t dimension = 0;
  std::vector<Expr> operands;

  static Expr constant(int64_t value) { return {Kind::Constant, value}; }
  bool operator==(const Expr &) const = default;
};

/// What expressions can read of one argument of a call.
struct ArgumentValues {
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
  std::optional<int64_t> scalar;
};

/// Gives expressions their values for one call.
class Evaluator {
public:
  /// Each of `shared` may refer to those before it.
  explicit Evaluator(llvm::ArrayRef<ArgumentValues> arguments, llvm::ArrayRef<Expr> shared = {});

  /// Fails on overflow and on division by zero. `Select` evaluates only the operand that it picks.
  llvm::Expected<int64_t> operator()(const Expr &expr) const;

private:
  llvm::ArrayRef<ArgumentValues> arguments;
  /// The value of each shared expression, or why it has none.
  std::vector<std::variant<int64_t, std::string>> sharedValues;
};

/// Nested calls, such as `ceildiv(size(0, 1), 256)`.
std::string printExpr(const Expr &expr);
std::optional<Expr> parseExpr(llvm::StringRef text);

/// An argument or a result of a function.
struct Parameter {
  enum class Kind : uint8_t { Tensor, MemRef, Scalar };

  Kind kind = Kind::Tensor;
  /// As MLIR spells it: "f16", "bf16", "i8", "index".
  std::string element;
  /// An argument's dynamic size is the `Size` that names this very dimension.
  std::vector<Expr> shape;
  /// In elements. Empty for a dense row-major buffer; a dynamic one is the `Stride` that names it.
  std::vector<Expr> strides;
  /// Whether the function writes this argument: a memref, or a tensor that is donated.
  bool written = false;
  /// For a result, the argument in whose memory it lies; -1 if it has its own.
  int64_t donor = -1;
  /// In bytes, what the first element's address needs beyond the alignment of its type.
  int64_t alignment = 1;

  bool operator==(const Parameter &) const = default;
};

/// One argument of a kernel: a 64-bit pointer or a 32-bit word.
struct KernelArgument {
  enum class Kind : uint8_t {
    Argument,  ///< the first element of argument number `value`
    Result,    ///< the first element of result number `value`
    Workspace, ///< `value` bytes into the workspace
    Word,      ///< the low 32 bits of `value`
    Check,     ///< the 32-bit flag of check number `value`, which a kernel sets if that fails
  };

  Kind kind = Kind::Word;
  Expr value;

  bool operator==(const KernelArgument &) const = default;
};

struct Launch {
  std::string kernel;
  /// The launch is skipped when this is zero, or when the grid is empty.
  Expr when = Expr::constant(1);
  /// In workgroups.
  std::array<Expr, 3> grid;
  std::array<int64_t, 3> block{};
  std::vector<KernelArgument> arguments;
  /// The useful work, for the roofline: arithmetic operations (a multiply-add is two), the element
  /// type that they are done in, and the bytes that must cross the memory bus.
  Expr operations;
  std::string operationType;
  Expr bytes;
  /// The line in the named location of the kernel's main op; zero if it has none.
  int64_t line = 0;

  bool operator==(const Launch &) const = default;
};

/// A condition on the sizes, without which a call is refused.
struct Requirement {
  Expr holds;
  std::string message;

  bool operator==(const Requirement &) const = default;
};

/// Values that suit an integer argument, such as the indices of a table. Random inputs are drawn
/// from them; a call does not check them. An argument may have several.
struct ArgumentRange {
  enum class Order : uint8_t {
    Any,
    Pairs,  ///< the first of each two neighbours is the lower
    Ends,   ///< they never decrease, and the last is `most`
    Starts, ///< likewise, and the first is `least`
  };

  int64_t argument = 0;
  /// Both belong to the range. An open end is the least or the greatest 32-bit integer.
  Expr least, most;
  Order order = Order::Any;

  bool operator==(const ArgumentRange &) const = default;
};

struct FunctionPlan {
  std::string name;
  std::vector<Parameter> arguments;
  std::vector<Parameter> results;
  /// Parts of expressions that are too long to repeat.
  std::vector<Expr> shared;
  std::vector<Requirement> requirements;
  /// The message of each condition that the kernels check.
  std::vector<std::string> checks;
  /// The workspace starts with this many bytes of counters. They must be zero before the first
  /// call, and every call leaves them zero.
  int64_t counterBytes = 0;
  /// The whole workspace, counters included.
  Expr workspaceBytes;
  std::vector<Launch> launches;
  std::vector<ArgumentRange> ranges;

  bool operator==(const FunctionPlan &) const = default;
};

struct LaunchPlan {
  static constexpr int64_t oldestVersion = 1, currentVersion = 2;

  std::string target;
  /// The number of compute units that the kernels were planned for.
  int64_t computeUnits = 0;
  std::vector<FunctionPlan> functions;

  bool operator==(const LaunchPlan &) const = default;
};

/// As JSON; docs/running.md gives the format.
std::string printPlan(const LaunchPlan &plan);
llvm::Expected<LaunchPlan> parsePlan(llvm::StringRef json);

} // namespace ck

#endif // CK_CODEOBJECT_LAUNCHPLAN_H
