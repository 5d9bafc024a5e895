#include "Function.h"

#include "Errors.h"
#include "Progress.h"

#include "ck/Runtime/DeviceCall.h"
#include "ck/Runtime/Placement.h"

#include "llvm/Support/FormatVariadic.h"

using namespace ck;
using namespace ck::python;
using llvm::ArrayRef;
using llvm::formatv;

static constexpr size_t mostCalls = 1024;

[[noreturn]] static void throwTypeError(const llvm::Twine &message) {
  throw nb::type_error(message.str().c_str());
}

/// MLIR's signless integers are Python's signed and unsigned ones alike.
static bool isSame(ElementType a, ElementType b) {
  return a.bits == b.bits && a.semantics == b.semantics;
}

/// Whether each integer of type `word` can hold several elements of a type under a byte.
static bool packs(ElementType word, ElementType element) {
  return element.deviceBits() < 8 && !word.isFloat() && word.bits >= 8 &&
         word.bits % element.bits == 0;
}

struct Function::Operands {
  /// For each argument its scalar, or the count and values of its sizes and then of its strides.
  llvm::SmallVector<int64_t, 64> key;
  llvm::SmallVector<DeviceAddress, 16> addresses;
  llvm::SmallVector<Tensor *, 16> ours;
  llvm::SmallVector<nb::ndarray<nb::ro>, 0> imported;
  /// Of the first tensor that has one.
  const Exchange *exchange = nullptr;
  std::optional<size_t> onHost, onDevice;

  void add(size_t index, ArrayRef<int64_t> shape, ArrayRef<int64_t> strides,
           DeviceAddress address) {
    for (ArrayRef<int64_t> list : {shape, strides}) {
      key.push_back(std::ssize(list));
      key.append(list.begin(), list.end());
    }
    addresses.push_back(address);
    onDevice = index;
  }
};

Function::Function(Loaded &loaded, const FunctionPlan &plan) : plan(plan), loaded(loaded) {
  checks =
      check(loaded.device.checks.watch(*loaded.device.device, *loaded.executable.module, plan));
  for (const Parameter &parameter : plan.arguments)
    types.push_back(check(ElementType::parse(parameter.element)));
}

void Function::checkCount(size_t count) const {
  if (count != plan.arguments.size())
    throwTypeError(formatv("@{0} takes {1} arguments, but was given {2}", plan.name,
                           plan.arguments.size(), count));
}

std::string Function::describe(size_t index) const {
  return formatv("argument {0} ({1})", index, printParameter(plan.arguments[index]));
}

int64_t Function::scalarOf(size_t index, nb::handle value) {
  ElementType type = types[index];
  if (double number = 0; type.isFloat() && nb::try_cast(value, number))
    return static_cast<int64_t>(codecs.try_emplace(index, type).first->second.encode(number));
  int64_t number = 0;
  if (type.isFloat() || !PyIndex_Check(value.ptr()) || !nb::try_cast(value, number))
    throwTypeError(describe(index) + " needs " + (type.isFloat() ? "a number" : "an integer") +
                   ", not " + nb::inst_name(value).c_str());
  if (!llvm::isIntN(type.bits, number) && !llvm::isUIntN(type.bits, number))
    throw Failure(formatv("{0}: {1} does not fit", describe(index), number));
  return type.bits > 1 ? llvm::SignExtend64(number, type.bits) : number & 1;
}

void Function::addArray(Operands &operands, size_t index, nb::handle object) const {
  auto addMemory = [&](ElementType given, ArrayRef<int64_t> shape, ArrayRef<int64_t> strides,
                       DeviceAddress address) {
    if (isSame(given, types[index]))
      return operands.add(index, shape, strides, address);
    if (!packs(given, types[index]) || shape.empty())
      throwTypeError(describe(index) + " was given " + given.name() +
                     "; a tensor on the device is not converted");
    if (shape.back() != 1 && strides.back() != 1)
      throw ArgumentFailure(describe(index) + " is packed in words that are not adjacent");
    int64_t count = given.bits / types[index].bits;
    llvm::SmallVector<int64_t> sizes(shape), steps(strides);
    sizes.back() *= count;
    for (int64_t &step : steps)
      step *= count;
    steps.back() = 1;
    operands.add(index, sizes, steps, address);
  };
  auto refuseDevice = [&](const llvm::Twine &given) {
    throw Failure(describe(index) + " is on " + given + ", but the program runs on " +
                  loaded.device.name + " (" + loaded.device.device->chipName() + ")");
  };
  if (nb::isinstance<Tensor>(object)) {
    auto *tensor = nb::inst_ptr<Tensor>(object);
    if (&tensor->owner != &loaded.device)
      refuseDevice(tensor->owner.name + " (" + tensor->owner.device->chipName() + ")");
    operands.ours.push_back(tensor);
    const BufferLayout &layout = tensor->layout;
    return addMemory(layout.type, layout.shape, layout.strides, tensor->address);
  }
  // NumPy's arrays of the types of ml_dtypes have no DLPack form.
  if (!Exchange::of(object) && nb::hasattr(object, "__array_struct__")) {
    operands.onHost = index;
    return;
  }
  Borrowed borrowed(object, plan.arguments[index].written);
  if (borrowed.isOnHost()) {
    operands.onHost = index;
    return;
  }
  auto [kind, number] = borrowed.tensor.device;
  if (kind != nb::device::rocm::value)
    refuseDevice("a device of DLPack's type " + llvm::Twine(kind));
  if (loaded.device.gpu != number)
    refuseDevice("hip:" + llvm::Twine(number));
  operands.exchange = operands.exchange ? operands.exchange : borrowed.exchange;
  addMemory(elementOf(borrowed.tensor.dtype), borrowed.shape(),
            borrowed.strides().empty() ? ArrayRef(rowMajorStrides(borrowed.shape()))
                                       : borrowed.strides(),
            reinterpret_cast<uintptr_t>(borrowed.data()));
  if (!borrowed.exchange)
    operands.imported.push_back(std::move(borrowed.imported));
}

Call Function::bindAnew(std::vector<ArgumentValues> values) const {
  Call call = check<ArgumentFailure>(bindCall(plan, std::move(values)));
  if (!loaded.device.gpu)
    check(checkSimulatedWork(call, {}));
  return call;
}

std::shared_ptr<const Call> Function::bind(ArrayRef<int64_t> key) {
  llvm::hash_code hash = llvm::hash_value(key);
  if (auto found = calls.find(hash); found != calls.end() && ArrayRef(found->second.first) == key)
    return found->second.second;
  std::vector<ArgumentValues> values(plan.arguments.size());
  ArrayRef<int64_t> rest = key;
  for (auto [parameter, value] : llvm::zip_equal(plan.arguments, values)) {
    if (parameter.kind == Parameter::Kind::Scalar) {
      value.scalar = rest.consume_front();
      continue;
    }
    for (Shape *list : {&value.sizes, &value.strides}) {
      size_t count = rest.consume_front();
      *list = rest.take_front(count);
      rest = rest.drop_front(count);
    }
  }
  auto call = std::make_shared<const Call>(bindAnew(std::move(values)));
  if (calls.size() >= mostCalls)
    calls.erase(calls.begin());
  calls[hash] = {key, call};
  return call;
}

nb::object Function::callOnDevice(const nb::tuple &arguments) {
  checkCount(arguments.size());
  Operands operands;
  for (auto [index, parameter] : llvm::enumerate(plan.arguments)) {
    if (parameter.kind != Parameter::Kind::Scalar) {
      addArray(operands, index, arguments[index]);
      continue;
    }
    operands.key.push_back(scalarOf(index, arguments[index]));
    operands.addresses.push_back(0);
  }
  if (!operands.onDevice)
    return nb::borrow(Py_NotImplemented);
  if (operands.onHost)
    throw Failure(describe(*operands.onHost) + " is on the host, but " +
                  describe(*operands.onDevice) + " is on the device");
  std::shared_ptr<const Call> call = bind(operands.key);
  // Another library's waits do not come through us, so each call looks for an earlier one's
  // failure.
  if (checks)
    check(checks->takeFailure());

  CallContext context(loaded.device, operands.exchange);
  llvm::SmallVector<nb::object> results;
  for (auto [parameter, buffer] : llvm::zip_first(plan.results, call->outputs)) {
    if (parameter.donor >= 0) {
      results.push_back(arguments[parameter.donor]);
      operands.addresses.push_back(0);
      continue;
    }
    auto [result, address] = context.newTensor(call->buffers[buffer]);
    results.push_back(std::move(result));
    operands.addresses.push_back(address);
  }
  GraphMemory *graph = GraphMemory::of(context);
  Workspace &workspace = graph ? graph->workspace : workspaces[context.stream];
  operands.addresses.push_back(workspace.prepare(*call, context));
  auto addressOf = [&](size_t buffer) { return operands.addresses[buffer]; };
  check<ArgumentFailure>(
      checkPlacement(plan, ArrayRef(call->buffers).take_front(types.size()), addressOf));
  if (graph)
    graph->keep(workspace.tensor());
  for (Tensor *tensor : operands.ours) {
    if (context.stream)
      tensor->share();
    tensor->isPending = !context.stream;
    if (graph)
      graph->keep(nb::find(tensor));
  }
  // `__dlpack__` has made these ready for the default stream only.
  if (context.stream && !operands.imported.empty())
    check(loaded.device.hip->waitForStream(nullptr));

  Progress progress(call->launches.size());
  if (llvm::Error error = enqueue(*loaded.executable.module, call->launches, addressOf,
                                  context.stream, checks ? checks->address() : 0)) {
    workspace.forgetCounters();
    check(progress.finish(preferFailedCheck(std::move(error), checks.get())));
  }
  if (results.size() < 2)
    return results.empty() ? nb::none() : results[0];
  nb::list list;
  for (const nb::object &result : results)
    list.append(result);
  return nb::tuple(list);
}

std::vector<Array> Function::callOnHost(const nb::list &arguments) {
  checkCount(arguments.size());
  std::vector<ArgumentValues> values(types.size());
  std::vector<std::optional<Array>> inputs(types.size());
  for (auto [index, parameter] : llvm::enumerate(plan.arguments)) {
    if (parameter.kind == Parameter::Kind::Scalar) {
      values[index].scalar = scalarOf(index, arguments[index]);
      continue;
    }
    Array &given = nb::cast<Array &>(arguments[index]);
    if (parameter.written && parameter.kind == Parameter::Kind::MemRef &&
        !isSame(given.type, types[index]))
      throwTypeError(describe(index) + " is written in place, so it cannot be " +
                     given.type.name());
    values[index].sizes = given.shape;
    if (llvm::Error error = convert(std::move(given), types[index]).moveInto(inputs[index]))
      throwTypeError(describe(index) + ": " + toString(std::move(error)));
  }
  Call call = bindAnew(std::move(values));

  nb::gil_scoped_release unlocked;
  auto staged =
      check(DeviceCall::create(*loaded.device.device, *loaded.executable.module, call, inputs));
  Progress progress(call.launches.size());
  check(progress.finish(staged->run()));
  std::vector<Array> outputs;
  outputs.reserve(call.outputs.size());
  for (size_t buffer : call.outputs)
    outputs.push_back(check(staged->read(buffer)));
  return outputs;
}

std::string Function::profile(const nb::bytes &file, std::vector<std::string> shapes,
                              const nb::list &scalars, const std::string &parameters) {
  RunOptions options{.function = {.name = plan.name, .shapes = std::move(shapes)},
                     .expectedChip = loaded.device.device->chipName().str(),
                     .device = loaded.device.gpu ? RunOptions::DeviceKind::Hip
                                                 : RunOptions::DeviceKind::Simulator,
                     .gpu = loaded.device.gpu};
  std::vector<int64_t> &bits = options.function.scalars;
  for (auto [index, parameter] : llvm::enumerate(plan.arguments))
    if (parameter.kind == Parameter::Kind::Scalar && bits.size() < scalars.size())
      bits.push_back(scalarOf(index, scalars[bits.size()]));
  options.profile.format = ProfileOptions::Format::Json;
  options.profile.parameters = parameters;
  llvm::StringRef bytes(file.c_str(), file.size());
  std::string report;
  llvm::raw_string_ostream stream(report);
  nb::gil_scoped_release unlocked;
  check(runCodeObject(bytes, options, stream));
  return report;
}
