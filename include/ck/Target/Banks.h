// Which lanes of an LDS instruction are served together, and so can conflict.

#ifndef CK_TARGET_BANKS_H
#define CK_TARGET_BANKS_H

#include "ck/Layout/SharedLayout.h"
#include "ck/Target/Chip.h"

namespace ck {

BankPhases ldsReadPhases(const Chip &chip, int64_t bytesPerLane);
BankPhases ldsWritePhases(const Chip &chip, int64_t bytesPerLane);

/// How long one wave's conflict-free instruction occupies the processor's LDS.
double ldsReadCycles(const Chip &chip, int64_t bytesPerLane);
double ldsWriteCycles(const Chip &chip, int64_t bytesPerLane);

} // namespace ck

#endif // CK_TARGET_BANKS_H
