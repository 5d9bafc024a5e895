// The module itself, with the compiler, the pictures and the tools.

#include "Bindings.h"
#include "Errors.h"
#include "common/Tools.h"

#include "ck/Compiler/Source.h"
#include "ck/Pictures/Pictures.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;
using namespace ck;
using namespace ck::python;
using std::string;

static nb::tuple compileText(const nb::bytes &source, const string &name,
                             const CompileOptions &options, Emit emit) {
  llvm::StringRef text = viewOf(source);
  Compiled compiled = [&] {
    nb::gil_scoped_release unlocked;
    return check<CompileFailure>(compileSource(text, name, options, emit));
  }();
  return nb::make_tuple(nb::bytes(compiled.bytes.data(), compiled.bytes.size()),
                        llvm::json::fixUTF8(compiled.messages));
}

template <int (*main)(int, char **)>
static int runTool(const std::vector<nb::bytes> &arguments) {
  // LLVM keeps the pointers until the process ends.
  static std::vector<char *> pointers;
  pointers.clear();
  for (const nb::bytes &argument : arguments)
    pointers.push_back(strdup(argument.c_str()));
  pointers.push_back(nullptr);
  return main(static_cast<int>(arguments.size()), pointers.data());
}

void python::bindCompiler(nb::module_ &module) {
  nb::enum_<Emit>(module, "Emit")
      .value("CODE_OBJECT", Emit::CodeObject)
      .value("ASSEMBLY", Emit::Assembly);
  nb::class_<CompileOptions>(module, "Options")
      .def(nb::init<string, string, int, bool, string, bool, string, string, int>());
  module.def("compile", compileText);

  module.def("draw_distribution",
             [](const string &attribute) { return check(drawDistribution(attribute)); });
  module.def("draw_instruction", [](const string &name, const string &chip) {
    return check(drawInstruction(name, chip));
  });
  module.def("draw_lds", [](const string &attribute, const string &tile, const string &chip) {
    return check(drawSharedLayout(attribute, tile, chip));
  });
  module.def("draw_partition", [](const nb::bytes &source, const string &name,
                                  const CompileOptions &options, const string &kernel) {
    return check(drawPartition(viewOf(source), name, options, kernel));
  });

  module.def("ck_compile", runTool<compileMain>);
  module.def("ck_draw", runTool<drawMain>);
  module.def("ck_opt", runTool<optMain>);
  module.def("ck_run", runTool<runMain>);
  module.def("ck_selftest", runTool<selftestMain>);
  module.def("ck_sim", runTool<simMain>);
  module.def("ck_tune", runTool<tuneMain>);
}

NB_MODULE(_native, module) { // NOLINT
  // Other libraries keep tensors alive past the end of the interpreter.
  nb::set_leak_warnings(false);
  nb::exception<Failure> error(module, "Error");
  nb::exception<CompileFailure> compileError(module, "CompileError", error);
  nb::exception<ArgumentFailure> argumentError(module, "ArgumentError", error);
  for (nb::handle type : std::initializer_list<nb::handle>{error, compileError, argumentError})
    type.attr("__module__") = "ck_mlir";
  bindCompiler(module);
  bindRuntime(module);
}
