// NumPy's .npy files.

#ifndef CK_RUNTIME_NPY_H
#define CK_RUNTIME_NPY_H

#include "ck/Runtime/Array.h"

namespace ck {

/// Takes every format version, either byte order, and C or Fortran order.
llvm::Expected<Array> parseNpy(llvm::StringRef contents);
/// Its errors name the file.
llvm::Expected<Array> readNpy(llvm::StringRef path);

/// A float type that NumPy lacks is written as float32, and a narrow integer as a byte.
llvm::Error writeNpy(llvm::raw_ostream &out, Array array);

} // namespace ck

#endif // CK_RUNTIME_NPY_H
