// compile_and_run scaled_product.mlir: compiles for the GPU that is there, else for the simulator.

#include "scaled_product.h"

#include "ck-c/Compiler.h"
#include "ck-c/Simulator.h"

#include <stdlib.h>

int main(int argc, char **argv) {
  CkDevice device;
  CkStatus status = ckDeviceOpenHip(CK_CURRENT_DEVICE, &device);
  if (!ckStatusIsOk(status))
    check(ckDeviceOpenSimulator("gfx942", &device));
  ckStatusDestroy(status);

  size_t bytes;
  char *source = readFile(argv[argc - 1], &bytes);
  CkCompiled compiled;
  check(ckCompile(source, bytes, (CkCompileOptions){.target = ckDeviceGetChip(device)}, &compiled));
  runScaledProduct(device, ckCompiledGetData(compiled), ckCompiledGetSize(compiled));

  ckCompiledDestroy(compiled);
  free(source);
  ckDeviceDestroy(device);
}
