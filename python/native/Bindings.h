// The parts of the module ck_mlir._native. ck_mlir/_native.pyi has their signatures.

#ifndef CK_PYTHON_BINDINGS_H
#define CK_PYTHON_BINDINGS_H

#include "llvm/ADT/StringRef.h"

#include <nanobind/nanobind.h>

namespace ck::python {

void bindCompiler(nanobind::module_ &module);
void bindRuntime(nanobind::module_ &module);

inline llvm::StringRef viewOf(const nanobind::bytes &bytes) {
  return {bytes.c_str(), bytes.size()};
}

} // namespace ck::python

#endif // CK_PYTHON_BINDINGS_H
