// What the two programs share.

#ifndef SCALED_PRODUCT_H
#define SCALED_PRODUCT_H

#include "ck-c/Runtime.h"

/// Ends the program with the message of a failure.
void check(CkStatus status);
/// The caller frees the result.
char *readFile(const char *path, size_t *bytes);
/// Loads the compiled scaled_product.mlir, calls it, and prints the result.
void runScaledProduct(CkDevice device, const void *code, size_t bytes);

#endif // SCALED_PRODUCT_H
