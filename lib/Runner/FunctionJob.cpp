#include "Job.h"

#include "ck/Runtime/Executable.h"
#include "ck/Runtime/Npy.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace ck;
using namespace llvm;

std::optional<Shape> ck::parseSizes(StringRef text, char separator) {
  Shape sizes;
  for (StringRef digits : split(text, separator)) {
    uint32_t size = 0;
    if (digits.trim().getAsInteger(10, size))
      return std::nullopt;
    sizes.push_back(size);
  }
  return sizes;
}

namespace {

/// `input` is `FILE`, or `TYPE=FILE` for an array that NumPy has saved without its type.
Expected<Array> readInput(StringRef input, ElementType argument) {
  auto [prefix, rest] = input.split('=');
  std::optional<ElementType> stated =
      rest.empty() ? std::nullopt : expectedToOptional(ElementType::parse(prefix));
  Expected<Array> array = readNpy(stated ? rest : input);
  if (!array)
    return array;
  bool isUntyped = array->type.kind == ElementType::Kind::Opaque;
  if (stated) {
    if (array->type != *stated && !(isUntyped && array->type.hostBytes() == stated->hostBytes()))
      return createStringError(rest + " holds " + array->type.name() + ", not " + stated->name());
    array->type = *stated;
  } else if (isUntyped) {
    // Of the types that NumPy lacks, only this one has two bytes.
    if (argument.name() != "bf16" || array->type.hostBytes() != argument.hostBytes())
      return createStringError(input + " holds " + array->type.name() +
                               "; name their type, as in --input TYPE=" + input);
    array->type = argument;
  }
  return array;
}

/// Finds the array of each argument in turn, or at least its shape.
class InputReader {
public:
  explicit InputReader(const FunctionOptions &options)
      : options(options), shapes(options.shapes), scalars(options.scalars) {}

  Error add(const Parameter &parameter) {
    size_t index = values.size();
    Error error = addOrFail(parameter, index);
    if (!error)
      return error;
    return createStringError(formatv("argument {0} ({1}): {2}", index, printParameter(parameter),
                                     toString(std::move(error))));
  }

  bool usedEveryShape() const { return shapes.empty(); }

  /// Once every size is known, finds what random integers keep to, and moves the scalars there.
  void keepInRange(FunctionPlan function) {
    if (options.ranges)
      function.ranges = *options.ranges;
    limits.resize(values.size());
    for (auto [index, parameter] : enumerate(function.arguments)) {
      if (!isRandom(index))
        continue;
      limits[index] =
          limitsOf(function, index, cantFail(ElementType::parse(parameter.element)), values);
      if (limits[index] && parameter.kind == Parameter::Kind::Scalar && options.scalars.empty()) {
        arrays[index]->setBits(
            0, std::clamp(*values[index].scalar, limits[index]->least, limits[index]->most));
        values[index].scalar = arrays[index]->integerAt(0);
      }
    }
  }

  bool isRandom(size_t index) const {
    return options.inputs.empty() || options.inputs[index] == "random";
  }

  std::vector<std::optional<ValueLimits>> limits;
  std::vector<ArgumentValues> values;
  std::vector<std::optional<Array>> arrays;

private:
  Error addOrFail(const Parameter &parameter, size_t index) {
    Expected<ElementType> type = ElementType::parse(parameter.element);
    if (!type)
      return type.takeError();
    bool isScalar = parameter.kind == Parameter::Kind::Scalar;
    ArgumentValues &value = values.emplace_back();
    std::optional<Array> &array = arrays.emplace_back();
    if (isRandom(index) && !isScalar)
      return chooseShape(parameter).moveInto(value.sizes);

    Expected<Array> given =
        isRandom(index) ? randomScalar(*type, index) : readInput(options.inputs[index], *type);
    if (!given)
      return given.takeError();
    if (isRandom(index) && !scalars.empty())
      given->setBits(0, scalars.consume_front());
    if (Error error = convert(std::move(*given), *type).moveInto(array))
      return error;
    value.sizes = array->shape;
    if (isScalar && array->shape.empty())
      value.scalar = type->isFloat() ? static_cast<int64_t>(array->bitsAt(0)) : array->integerAt(0);
    return Error::success();
  }

  /// Neither zero, which would hide the terms that it scales, nor negative, which no size can be.
  Expected<Array> randomScalar(ElementType type, size_t index) const {
    Expected<Array> scalar = Array::create(type, {});
    uint64_t count = 2 + (options.seed + index) % 3;
    if (scalar)
      scalar->setBits(0, type.isFloat()
                             ? FloatCodec(type).encode(0.5 * static_cast<double>(count + 1))
                             : count);
    return scalar;
  }

  Expected<Shape> chooseShape(const Parameter &parameter) {
    Shape fixed;
    for (const Expr &size : parameter.shape)
      if (size.kind == Expr::Kind::Constant)
        fixed.push_back(size.value);
    if (fixed.size() == parameter.shape.size())
      return fixed;
    if (shapes.empty())
      return createStringError("it has a dynamic size; give arrays with --input, or a --shape such "
                               "as 128x64 for each such argument");
    const std::string &text = shapes.consume_front();
    if (std::optional<Shape> shape = parseSizes(text, 'x'))
      return *shape;
    return createStringError("--shape takes sizes such as 128x64, not '" + text + "'");
  }

  const FunctionOptions &options;
  ArrayRef<std::string> shapes;
  ArrayRef<int64_t> scalars;
};

} // namespace

Expected<Job> ck::functionJob(const CodeObject &codeObject, const FunctionOptions &options) {
  Expected<const FunctionPlan &> function =
      findFunction(codeObject, options.name, "with --function");
  if (!function)
    return function.takeError();
  if (!options.inputs.empty() && options.inputs.size() != function->arguments.size())
    return createStringError(formatv("@{0} needs one --input per argument: {1}, not {2}; "
                                     "--input random stands for random values",
                                     function->name, function->arguments.size(),
                                     options.inputs.size()));
  InputReader reader(options);
  for (const Parameter &parameter : function->arguments)
    if (Error error = reader.add(parameter))
      return error;
  if (!reader.usedEveryShape())
    return createStringError("a --shape is left over; only random inputs of dynamic size take one");
  reader.keepInRange(*function);

  Expected<Call> call = bindCall(*function, std::move(reader.values), options.stridePadding);
  if (!call)
    return call.takeError();
  if (!options.outputs.empty() && options.outputs.size() != call->outputs.size())
    return createStringError(
        formatv("@{0} needs one --output per result and written memref: {1}, not {2}",
                function->name, call->outputs.size(), options.outputs.size()));
  std::vector<std::string> paths = options.inputs;
  std::ranges::replace(paths, "random", "");
  return Job{"@" + function->name,     &*function,      std::move(*call),
             std::move(reader.arrays), options.outputs, std::move(paths),
             std::move(reader.limits)};
}

Expected<Array> Job::randomInput(size_t buffer, Shape shape) const {
  return ck::randomInput(call.buffers[buffer].type, std::move(shape), limits[buffer],
                         (seed << 16) + buffer);
}

Error ck::fillInputs(Job &job) {
  for (auto [index, input] : enumerate(job.inputs))
    if (job.isRandom(index))
      if (Error error = job.randomInput(index, job.call.buffers[index].shape).moveInto(input))
        return error;
  return Error::success();
}
