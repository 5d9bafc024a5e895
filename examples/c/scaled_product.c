#include "scaled_product.h"

#include <stdio.h>
#include <stdlib.h>

void check(CkStatus status) {
  if (ckStatusIsOk(status))
    return;
  fprintf(stderr, "%s\n", ckStatusGetMessage(status));
  ckStatusDestroy(status);
  exit(1);
}

char *readFile(const char *path, size_t *bytes) {
  FILE *file = fopen(path, "rb");
  if (!file) {
    perror(path);
    exit(1);
  }
  fseek(file, 0, SEEK_END);
  *bytes = ftell(file);
  rewind(file);
  char *contents = malloc(*bytes);
  *bytes = fread(contents, 1, *bytes, file);
  fclose(file);
  return contents;
}

void runScaledProduct(CkDevice device, const void *code, size_t bytes) {
  CkModule module;
  CkFunction function;
  check(ckModuleLoad(device, code, bytes, &module));
  check(ckModuleGetFunction(module, "scaled_product", &function));

  // Once for each set of sizes.
  const float a[2][3] = {{1, 2, 3}, {4, 5, 6}}, b[3][2] = {{1, 0}, {0, 1}, {1, 1}}, alpha = 0.5f;
  const CkArgument arguments[] = {{.rank = 2, .sizes = (int64_t[]){2, 3}},
                                  {.rank = 2, .sizes = (int64_t[]){3, 2}},
                                  {.scalar = &alpha}};
  CkCall call;
  check(ckFunctionBind(function, 3, arguments, &call));

  // The memory is the caller's: on a GPU, hipMalloc would do as well.
  void *buffers[4] = {0}, *workspace;
  check(ckDeviceAllocate(device, sizeof a, &buffers[0]));
  check(ckDeviceAllocate(device, sizeof b, &buffers[1]));
  check(ckDeviceAllocate(device, ckCallGetResultBytes(call, 0), &buffers[3]));
  check(ckDeviceAllocate(device, ckCallGetWorkspaceBytes(call), &workspace));
  check(ckDeviceZero(device, workspace, ckCallGetCounterBytes(call)));
  check(ckDeviceWrite(device, buffers[0], a, sizeof a));
  check(ckDeviceWrite(device, buffers[1], b, sizeof b));

  // Any number of times. The last argument is a hipStream_t.
  check(ckCallLaunch(call, 4, buffers, workspace, NULL));

  float c[2][2];
  check(ckDeviceRead(device, c, buffers[3], sizeof c));
  printf("%s: %g %g %g %g\n", ckDeviceGetChip(device), c[0][0], c[0][1], c[1][0], c[1][1]);

  for (int i = 0; i < 4; ++i)
    ckDeviceFree(device, buffers[i]);
  ckDeviceFree(device, workspace);
  ckCallDestroy(call);
  ckModuleDestroy(module);
}
