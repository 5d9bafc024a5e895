#include "ck/Runtime/Call.h"

#include "ck/Runtime/Placement.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"

using namespace ck;
using namespace llvm;

size_t Call::addBuffer(BufferLayout layout, uint64_t zeroed) {
  buffers.push_back(std::move(layout));
  zeroedBytes.push_back(zeroed);
  return buffers.size() - 1;
}

size_t Call::addRawBuffer(uint64_t bytes, uint64_t zeroed) {
  return addBuffer(BufferLayout::dense(ElementType(), {static_cast<int64_t>(bytes)}), zeroed);
}

std::string ck::printParameter(const Parameter &parameter) {
  if (parameter.kind == Parameter::Kind::Scalar)
    return parameter.element;
  std::string text = parameter.kind == Parameter::Kind::Tensor ? "tensor<" : "memref<";
  for (const Expr &size : parameter.shape)
    text += (size.kind == Expr::Kind::Constant ? std::to_string(size.value) : "?") + "x";
  return text + parameter.element + ">";
}

std::vector<std::string> ck::describeChecks(const FunctionPlan &function) {
  std::vector<std::string> errors;
  errors.reserve(function.checks.size());
  for (const std::string &message : function.checks)
    errors.push_back("a check in @" + function.name + " failed on the device: " + message);
  return errors;
}

namespace {

/// Frameworks give any stride to a dimension that is never stepped along.
bool reachSameElements(const Shape &shape, const Shape &a, const Shape &b) {
  return a.size() == shape.size() && b.size() == shape.size() &&
         (is_contained(shape, 0) ||
          all_of(seq(shape.size()), [&](size_t i) { return shape[i] == 1 || a[i] == b[i]; }));
}

/// Keeps the first failure and carries on with harmless values, so that each step reads straight.
class Binder {
public:
  Binder(const FunctionPlan &function, std::vector<ArgumentValues> arguments)
      : function(function), arguments(std::move(arguments)) {}

  Expected<Call> run(int64_t stridePadding) {
    if (arguments.size() != function.arguments.size())
      return createStringError(formatv("@{0} takes {1} arguments, but was given {2}", function.name,
                                       function.arguments.size(), arguments.size()));
    for (auto [index, parameter] : enumerate(function.arguments))
      checkShape(index, parameter);
    if (failure.empty()) {
      for (auto [parameter, argument] : zip_equal(function.arguments, arguments))
        if (argument.strides.empty())
          argument.strides = chooseStrides(parameter, argument.sizes, stridePadding);
      evaluate = Evaluator(arguments, function.shared);
      for (const Requirement &requirement : function.requirements)
        if (value(requirement.holds) == 0)
          require(false, requirement.message + describeShapes());
      addBuffers();
      call.launches.reserve(function.launches.size());
      for (const Launch &launch : function.launches)
        addLaunch(launch);
      call.checks = describeChecks(function);
    }
    if (!failure.empty())
      return createStringError("cannot call @" + function.name + ": " + failure);
    return std::move(call);
  }

private:
  void require(bool holds, const Twine &message) {
    if (!holds && failure.empty())
      failure = message.str();
  }

  int64_t value(const Expr &expr) {
    if (expr.kind == Expr::Kind::Constant)
      return expr.value;
    Expected<int64_t> result = evaluate(expr);
    if (result)
      return *result;
    require(false, toString(result.takeError()));
    return 0;
  }

  Shape values(ArrayRef<Expr> exprs) {
    Shape result;
    result.reserve(exprs.size());
    for (const Expr &expr : exprs)
      result.push_back(value(expr));
    return result;
  }

  std::string describeShapes() const {
    std::string text;
    for (const ArgumentValues &argument : arguments)
      text += (text.empty() ? " (the arguments are " : ", ") + printShape(argument.sizes);
    return text.empty() ? text : text + ")";
  }

  void checkShape(size_t index, const Parameter &parameter) {
    const Shape &given = arguments[index].sizes;
    if (given.size() != parameter.shape.size() || given != values(parameter.shape))
      require(false, formatv("argument {0} is {1}, but its array has the shape {2}", index,
                             printParameter(parameter), printShape(given)));
  }

  Shape chooseStrides(const Parameter &parameter, const Shape &shape, int64_t padding) {
    if (parameter.strides.size() != shape.size())
      return rowMajorStrides(shape);
    BufferLayout layout{ElementType(), Shape(shape.size(), 1), Shape(shape.size())};
    auto place = [&](size_t i, uint64_t stride) {
      layout.shape[i] = std::max<int64_t>(shape[i], 1);
      layout.strides[i] = static_cast<int64_t>(std::min<uint64_t>(stride, INT64_MAX));
    };
    auto isDynamic = [&](size_t i) { return parameter.strides[i].kind == Expr::Kind::Stride; };
    for (size_t i : seq(shape.size()))
      if (!isDynamic(i))
        place(i, value(parameter.strides[i]));
    // Each dynamic stride, from the innermost, steps over all that has been placed.
    for (size_t i : reverse(seq(shape.size())))
      if (isDynamic(i)) {
        uint64_t span = 1;
        for (auto [size, stride] : zip_equal(layout.shape, layout.strides))
          span = std::max(span, SaturatingMultiply<uint64_t>(size, stride));
        place(i, SaturatingAdd<uint64_t>(std::max(span, layout.bytes()), padding));
      }
    return layout.strides;
  }

  void addBuffer(const Parameter &parameter, const Twine &name, Shape shape, Shape strides) {
    Expected<ElementType> type = ElementType::parse(parameter.element);
    if (!type)
      return require(false, toString(type.takeError()));
    for (int64_t size : shape)
      require(isUInt<31>(size), name + " has the size " + Twine(size) + ", not from 0 to 2^31 - 1");
    if (!parameter.strides.empty())
      for (int64_t stride : strides)
        require(isUInt<31>(stride),
                name + " has the stride " + Twine(stride) + ", not from 0 to 2^31 - 1");
    require(strides.size() == shape.size(), name + " needs one stride per dimension");
    call.addBuffer({*type, std::move(shape), std::move(strides)});
  }

  void addBuffers() {
    for (auto [index, parameter, argument] : enumerate(function.arguments, arguments)) {
      Shape required =
          parameter.strides.empty() ? rowMajorStrides(argument.sizes) : values(parameter.strides);
      if (!reachSameElements(argument.sizes, argument.strides, required))
        require(false, formatv("argument {0} has the strides {1}, but its type needs {2}", index,
                               printShape(argument.strides), printShape(required)));
      addBuffer(parameter, "argument " + Twine(index), argument.sizes, std::move(required));
      if (parameter.written && failure.empty() && overlapsItself(call.buffers.back()))
        require(false,
                formatv("argument {0} is written, but the strides {1} make its elements overlap",
                        index, printShape(argument.strides)));
    }
    for (auto [index, parameter] : enumerate(function.results)) {
      Shape shape = values(parameter.shape);
      if (parameter.donor >= 0) {
        bool fits = std::cmp_less(parameter.donor, arguments.size()) &&
                    arguments[parameter.donor].sizes == shape;
        require(fits, "result " + Twine(index) + " must have the sizes of its donated argument");
        call.outputs.push_back(parameter.donor);
        call.addRawBuffer(0, 0);
        continue;
      }
      call.outputs.push_back(call.buffers.size());
      addBuffer(parameter, "result " + Twine(index), shape,
                parameter.strides.empty() ? rowMajorStrides(shape) : values(parameter.strides));
    }
    for (auto [index, parameter] : enumerate(function.arguments))
      if (parameter.written && parameter.kind == Parameter::Kind::MemRef)
        call.outputs.push_back(index);

    int64_t bytes = value(function.workspaceBytes);
    require(bytes >= 0 && function.counterBytes >= 0, "the workspace has a negative size");
    call.addRawBuffer(std::max(bytes, function.counterBytes), function.counterBytes);
  }

  LaunchArgument bindArgument(const KernelArgument &argument) {
    auto number = static_cast<uint64_t>(value(argument.value));
    size_t argumentCount = arguments.size(), resultCount = function.results.size();
    switch (argument.kind) {
    case KernelArgument::Kind::Argument:
      require(number < argumentCount, "a launch names an argument that does not exist");
      return {number};
    case KernelArgument::Kind::Result:
      require(number < resultCount, "a launch names a result that does not exist");
      return {argumentCount + number};
    case KernelArgument::Kind::Workspace:
      return {argumentCount + resultCount, number};
    case KernelArgument::Kind::Word:
      return {std::nullopt, Lo_32(number), 4};
    case KernelArgument::Kind::Check:
      require(number < function.checks.size(), "a launch names a check that does not exist");
      return {.value = number * sizeof(CheckFlags::Flag), .isCheckFlag = true};
    }
    llvm_unreachable("unknown kind of argument");
  }

  void addLaunch(const Launch &launch) {
    if (value(launch.when) == 0)
      return;
    Shape grid = values(launch.grid);
    if (is_contained(grid, 0))
      return;
    CallLaunch &bound = call.launches.emplace_back(CallLaunch{launch.kernel});
    for (size_t i : seq(grid.size())) {
      // A dispatch packet counts its grid in lanes, in 32 bits.
      if (!isUInt<32>(SaturatingMultiply<uint64_t>(grid[i], launch.block[i])))
        require(false,
                "a grid of " + printShape(grid) + " workgroups is more than one launch can hold");
      bound.grid[i] = grid[i];
      bound.block[i] = launch.block[i];
    }
    bound.arguments.reserve(launch.arguments.size());
    for (const KernelArgument &argument : launch.arguments)
      bound.arguments.push_back(bindArgument(argument));
    bound.operations = value(launch.operations);
    bound.operationType = launch.operationType;
    bound.bytes = value(launch.bytes);
    bound.line = launch.line;
  }

  const FunctionPlan &function;
  std::vector<ArgumentValues> arguments;
  /// It gets the shared expressions once all the strides are known.
  Evaluator evaluate{arguments};
  Call call;
  std::string failure;
};

} // namespace

Expected<Call> ck::bindCall(const FunctionPlan &function, std::vector<ArgumentValues> arguments,
                            int64_t stridePadding) {
  return Binder(function, std::move(arguments)).run(stridePadding);
}
