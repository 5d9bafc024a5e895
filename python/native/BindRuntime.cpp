// Loading, calling and timing, and the arrays that go in and out.

#include "Bindings.h"
#include "Errors.h"
#include "Function.h"

#include "llvm/ADT/bit.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

using namespace ck;
using namespace ck::python;
using std::string;

namespace {

using Bytes = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <typename Framework>
nb::object expose(void *data, llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<int64_t> strides,
                  nb::dlpack::dtype type, nb::handle owner,
                  nb::dlpack::device device = {nb::device::cpu::value, 0}) {
  llvm::SmallVector<size_t> sizes(shape);
  return nb::ndarray<Framework>(data, sizes.size(), sizes.data(), owner,
                                strides.empty() ? nullptr : strides.data(), type,
                                device.device_type, device.device_id)
      .cast();
}

/// NumPy lacks some types, so it is shown their bits.
nb::dlpack::dtype bitsOf(ElementType type) {
  return {static_cast<uint8_t>(nb::dlpack::dtype_code::UInt),
          static_cast<uint8_t>(8 * type.hostBytes()), 1};
}

void bindArray(nb::module_ &module) {
  nb::class_<Array>(module, "Array")
      .def("__init__",
           [](Array *array, const string &element, Shape shape, const Bytes &bytes) {
             new (array) Array{check(ElementType::parse(element)),
                               std::move(shape),
                               {bytes.data(), bytes.data() + bytes.size()}};
           })
      .def_prop_ro("element", [](const Array &array) { return array.type.name(); })
      .def("bits",
           [](Array &array) {
             return expose<nb::numpy>(array.bytes.data(), array.shape, {}, bitsOf(array.type),
                                      nb::find(array));
           })
      .def("dlpack", [](Array &array) {
        return expose<nb::array_api>(array.bytes.data(), array.shape, {}, dtypeOf(array.type),
                                     nb::find(array));
      });

  module.def("borrow", [](nb::handle object, bool forWriting) {
    Borrowed borrowed(object, forWriting);
    if (!borrowed.isOnHost())
      throw nb::type_error("expected an array on the host");
    ElementType type = elementOf(borrowed.tensor.dtype);
    nb::capsule imported(new nb::ndarray<nb::ro>(borrowed.imported), [](void *held) noexcept {
      delete static_cast<nb::ndarray<nb::ro> *>(held);
    });
    return nb::make_tuple(type.name(),
                          expose<nb::numpy>(borrowed.data(), borrowed.shape(), borrowed.strides(),
                                            bitsOf(type), nb::make_tuple(object, imported)));
  });
}

nb::dlpack::device dlpackDeviceOf(const Tensor &tensor) {
  if (!tensor.owner.gpu)
    throw nb::buffer_error("the tensor is in the simulator's memory; copy it with numpy()");
  return {nb::device::rocm::value, *tensor.owner.gpu};
}

Array download(const Tensor &tensor) {
  Array packed = check(Array::create(ElementType(), {static_cast<int64_t>(tensor.layout.bytes())}));
  check(tensor.owner.device->read(tensor.address, packed.bytes));
  check(tensor.owner.checks.takeFailures());
  return check(tensor.layout.unpack(std::move(packed)));
}

void bindTensor(nb::module_ &module) {
  nb::class_<Tensor>(module, "Tensor", "An array on a GPU or in the simulator.")
      .def_prop_ro("shape",
                   [](const Tensor &tensor) { return nb::tuple(nb::cast(tensor.layout.shape)); })
      .def_prop_ro("element", [](const Tensor &tensor) { return tensor.layout.type.name(); })
      .def_prop_ro("device", [](const Tensor &tensor) { return tensor.owner.name; })
      .def("numpy",
           [](const Tensor &tensor) {
             return nb::module_::import_("ck_mlir._host").attr("to_numpy")(download(tensor));
           })
      .def("__repr__",
           [](const Tensor &tensor) {
             return "<ck_mlir.Tensor " + printShape(tensor.layout.shape) + " of " +
                    tensor.layout.type.name() + " on " + tensor.owner.name + ">";
           })
      .def("__dlpack_device__",
           [](const Tensor &tensor) {
             auto [kind, number] = dlpackDeviceOf(tensor);
             return nb::make_tuple(kind, number);
           })
      .def("__dlpack__",
           [](Tensor &tensor, const nb::kwargs &options) {
             tensor.share();
             return expose<nb::array_api>(llvm::bit_cast<void *>(tensor.address),
                                          tensor.layout.shape, {}, dtypeOf(tensor.layout.type),
                                          nb::find(tensor), dlpackDeviceOf(tensor))
                 .attr("__dlpack__")(**options);
           })
      .attr("__module__") = "ck_mlir";
}

RunOptions optionsFor(llvm::StringRef device, const string &chips) {
  using Kind = RunOptions::DeviceKind;
  RunOptions options{.expectedChip = chips};
  llvm::StringRef number = device;
  if (uint16_t gpu = 0; number.consume_front("hip:") && !number.getAsInteger(10, gpu))
    options.gpu = gpu;
  else if (!llvm::is_contained({"", "hip", "sim"}, device))
    throw Failure("the device must be 'hip', 'hip:N' or 'sim', not '" + device + "'");
  options.device = device.empty() ? Kind::Any : device == "sim" ? Kind::Simulator : Kind::Hip;
  return options;
}

constexpr llvm::StringLiteral remedy = "; device='sim' runs without one";

/// The chip and the compute units of the GPU that `load` would pick; "" and 0 for the simulator.
nb::tuple findGpu(const string &device, const string &chips) {
  std::unique_ptr<HipDevice> gpu = check(openGpu(chips, optionsFor(device, chips), remedy));
  return gpu ? nb::make_tuple(gpu->chipName().str(), gpu->computeUnits()) : nb::make_tuple("", 0);
}

void load(Loaded *loaded, const nb::bytes &file, const string &device, const string &chips) {
  SharedDevice &shared =
      SharedDevice::of(check(openDevice(viewOf(file), optionsFor(device, chips), remedy)));
  Executable executable = check(Executable::load(*shared.device, viewOf(file)));
  if (!executable.codeObject.plan())
    throw Failure("the code object has no launch plan, so ck-compile did not make it");
  new (loaded) Loaded{shared, std::move(executable)};
}

std::unique_ptr<Tensor> upload(Loaded &loaded, Array &array, const string &element) {
  Array converted = check(convert(std::move(array), check(ElementType::parse(element))));
  auto tensor =
      std::make_unique<Tensor>(loaded.device, BufferLayout::dense(converted.type, converted.shape));
  check(loaded.device.device->write(tensor->address, check(tensor->layout.pack(converted)).bytes));
  return tensor;
}

void synchronize(SharedDevice &shared) {
  check(shared.device->synchronize());
  check(shared.checks.takeFailures());
}

} // namespace

void python::bindRuntime(nb::module_ &module) {
  bindArray(module);
  bindTensor(module);
  module.def("find_gpu", findGpu);

  module.def(
      "synchronize",
      [] {
        std::vector<SharedDevice *> devices = SharedDevice::all();
        nb::gil_scoped_release unlocked;
        for (SharedDevice *shared : devices)
          synchronize(*shared);
      },
      "Waits for every device in use, and raises `Error` if a check has failed on one.");
  module.def(
      "query_checks",
      [] {
        for (SharedDevice *shared : SharedDevice::all())
          check(shared->checks.takeFailures());
      },
      "Raises `Error` if a check has failed on any device, and waits for nothing.");

  nb::class_<Loaded>(module, "Loaded")
      .def("__init__", load)
      .def_prop_ro("device", [](const Loaded &loaded) { return loaded.device.name; })
      .def_prop_ro(
          "plan",
          [](const Loaded &loaded) { return printPlan(*loaded.executable.codeObject.plan()); })
      .def("upload", upload)
      .def(
          "synchronize", [](Loaded &loaded) { synchronize(loaded.device); },
          nb::call_guard<nb::gil_scoped_release>());

  nb::class_<Function>(module, "Function")
      .def(
          "__init__",
          [](Function *function, Loaded &loaded, const string &name) {
            new (function) Function(loaded, check(findFunction(loaded.executable.codeObject, name,
                                                               "as program[name]")));
          },
          nb::keep_alive<1, 2>())
      .def_prop_ro("name", [](const Function &function) { return function.plan.name; })
      .def("call_on_device", &Function::callOnDevice)
      .def("profile", &Function::profile)
      .def("call_on_host", &Function::callOnHost);
}
