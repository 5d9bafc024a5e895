// The simulator as a device. It is in libck, and not in libck-runtime.

#ifndef CK_C_SIMULATOR_H
#define CK_C_SIMULATOR_H

#include "ck-c/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Its memory comes only from `ckDeviceAllocate`. It ignores streams: a launch is done on return,
/// and its status describes the first fault.
CkStatus ckDeviceOpenSimulator(const char *chip, CkDevice *device);

#ifdef __cplusplus
}
#endif

#endif // CK_C_SIMULATOR_H
