// Makes PyTorch's CPU tensors look like those of a GPU, by wrapping its table of DLPack functions.
// A call then takes the path that it takes with PyTorch for ROCm. No kernel may really run.

#include <stdint.h>

enum { cpu = 1, rocm = 10 };

/// The start of a DLTensor.
typedef struct {
  void *data;
  int32_t deviceType, deviceId;
} Tensor;

typedef struct {
  uint32_t major, minor;
  void *older;
  int (*allocate)(Tensor *like, void *out, void *context, void *setError);
  void *fromObject, *toObject;
  int (*viewObject)(void *object, Tensor *out);
  int (*currentStream)(int32_t deviceType, int32_t deviceId, void **stream);
} Exchange;

static Exchange original, wrapped;

static int allocate(Tensor *like, void *out, void *context, void *setError) {
  like->deviceType = cpu;
  return original.allocate(like, out, context, setError);
}

static int viewObject(void *object, Tensor *out) {
  int status = original.viewObject(object, out);
  out->deviceType = rocm;
  out->deviceId = 0;
  return status;
}

static int currentStream(int32_t deviceType, int32_t deviceId, void **stream) {
  *stream = 0;
  return 0;
}

Exchange *wrap(const Exchange *table) {
  wrapped = original = *table;
  wrapped.allocate = allocate;
  wrapped.viewObject = viewObject;
  wrapped.currentStream = currentStream;
  return &wrapped;
}
