#include "ck-c/Simulator.h"

#include "Handles.h"

#include "ck/Simulator/Simulator.h"

using namespace ck;

CkStatus ckDeviceOpenSimulator(const char *chip, CkDevice *device) {
  llvm::Expected<const Chip &> found = findChip(textOf(chip));
  return found ? handOver<DeviceHandle>(createSimulator(*found), device)
               : statusOf(found.takeError());
}
