// LLVM's errors as Python's exceptions.

#ifndef CK_PYTHON_ERRORS_H
#define CK_PYTHON_ERRORS_H

#include "llvm/Support/Error.h"
#include "llvm/Support/JSON.h"

#include <stdexcept>

namespace ck::python {

/// `ck_mlir.Error`, `ck_mlir.CompileError` and `ck_mlir.ArgumentError`.
struct Failure : std::runtime_error {
  explicit Failure(const llvm::Twine &message)
      : runtime_error(llvm::json::fixUTF8(message.str())) {}
};
struct CompileFailure : Failure {
  using Failure::Failure;
};
struct ArgumentFailure : Failure {
  using Failure::Failure;
};

template <typename Exception = Failure>
void check(llvm::Error error) {
  if (error)
    throw Exception(toString(std::move(error)));
}

template <typename Exception = Failure, typename T>
T check(llvm::Expected<T> value) {
  check<Exception>(value.takeError());
  return std::forward<T>(*value);
}

} // namespace ck::python

#endif // CK_PYTHON_ERRORS_H
