// run_only scaled_product.hsaco: runs what ck-compile has made on a GPU, without LLVM or MLIR.

#include "scaled_product.h"

#include <stdlib.h>

int main(int argc, char **argv) {
  CkDevice device;
  check(ckDeviceOpenHip(CK_CURRENT_DEVICE, &device));
  size_t bytes;
  char *code = readFile(argv[argc - 1], &bytes);
  runScaledProduct(device, code, bytes);
  free(code);
  ckDeviceDestroy(device);
}
