// Other libraries' tensors, through DLPack.

#ifndef CK_PYTHON_DLPACK_H
#define CK_PYTHON_DLPACK_H

#include "ck/Runtime/Call.h"

#include <nanobind/ndarray.h>

namespace ck::python {

namespace nb = nanobind;

ElementType elementOf(nb::dlpack::dtype type);
nb::dlpack::dtype dtypeOf(ElementType type);

/// DLPack's table of C functions (since version 1.2), which a tensor's class may offer. It avoids
/// calls into Python, and tells the library's current stream and allocator.
struct Exchange {
  struct Managed {
    uint32_t major, minor;
    void *context;
    void (*deleter)(Managed *);
    uint64_t flags;
    nb::dlpack::dltensor tensor;
  };
  using SetError = void (*)(void *context, const char *kind, const char *message);

  uint32_t major, minor;
  const Exchange *older;
  int (*allocate)(nb::dlpack::dltensor *like, Managed **out, void *context, SetError setError);
  int (*fromObject)(void *object, Managed **out);
  int (*toObject)(Managed *tensor, void **object);
  /// May be null.
  int (*viewObject)(void *object, nb::dlpack::dltensor *out);
  int (*currentStream)(int32_t deviceType, int32_t deviceId, void **stream);

  /// Null if the class of `object` has none that we can use.
  static const Exchange *of(nb::handle object);

  void *streamOn(nb::dlpack::device device) const;
  /// A new tensor of the library, and its address.
  std::pair<nb::object, void *> newTensor(const BufferLayout &layout,
                                          nb::dlpack::device device) const;
};

/// A look at a tensor, which must outlive it.
struct Borrowed {
  Borrowed(nb::handle object, bool forWriting);

  void *data() const { return static_cast<char *>(tensor.data) + tensor.byte_offset; }
  llvm::ArrayRef<int64_t> shape() const { return {tensor.shape, static_cast<size_t>(tensor.ndim)}; }
  /// Empty for dense and row-major.
  llvm::ArrayRef<int64_t> strides() const {
    return {tensor.strides, tensor.strides ? shape().size() : 0};
  }
  bool isOnHost() const;

  const Exchange *exchange;
  nb::dlpack::dltensor tensor;
  /// Holds what `__dlpack__` gave, for a class without the table.
  nb::ndarray<nb::ro> imported;
};

} // namespace ck::python

#endif // CK_PYTHON_DLPACK_H
