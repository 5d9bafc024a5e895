// Calls a compiled function on Python's objects.

#ifndef CK_PYTHON_FUNCTION_H
#define CK_PYTHON_FUNCTION_H

#include "Workspace.h"

#include "ck/Runtime/Executable.h"

#include "llvm/ADT/DenseMap.h"

namespace ck::python {

struct Loaded {
  SharedDevice &device;
  Executable executable;
};

class Function {
public:
  Function(Loaded &loaded, const FunctionPlan &plan);
  Function(const Function &) = delete;

  /// Enqueues the call, and gives None, the result or a tuple of them. If no argument is on the
  /// device but some are on the host, it does nothing and gives `NotImplemented`.
  nb::object callOnDevice(const nb::tuple &arguments);
  /// Takes an `Array` for each argument but the scalars. Gives the results, and then the memrefs
  /// that were written.
  std::vector<Array> callOnHost(const nb::list &arguments);

  /// As `ck-run --profile=json`. `file` is the code object.
  std::string profile(const nb::bytes &file, std::vector<std::string> shapes,
                      const nb::list &scalars, const std::string &parameters);

  const FunctionPlan &plan;

private:
  struct Operands;

  void checkCount(size_t count) const;
  std::string describe(size_t index) const;
  int64_t scalarOf(size_t index, nb::handle value);
  void addArray(Operands &operands, size_t index, nb::handle object) const;
  Call bindAnew(std::vector<ArgumentValues> values) const;
  std::shared_ptr<const Call> bind(llvm::ArrayRef<int64_t> key);

  Loaded &loaded;
  /// Null if it has none. A call on the host has flags of its own.
  std::shared_ptr<FunctionChecks> checks;
  std::vector<ElementType> types;
  std::map<size_t, FloatCodec> codecs;
  /// By the hash of what they were bound to, which comes with them.
  llvm::DenseMap<llvm::hash_code, std::pair<Shape, std::shared_ptr<const Call>>> calls;
  /// By their stream.
  std::map<void *, Workspace> workspaces;
};

} // namespace ck::python

#endif // CK_PYTHON_FUNCTION_H
