// What an access costs in LDS. The compiler has a bank model too; this one is written apart from
// it, so that a mistake in either shows.

#ifndef CK_LIB_SIMULATOR_TIMING_BANKS_H
#define CK_LIB_SIMULATOR_TIMING_BANKS_H

#include "ck/Simulator/Wave.h"

namespace ck::sim::timing {

struct BankCycles {
  /// With no conflict, and what conflicts add.
  unsigned ideal = 0;
  unsigned conflicts = 0;
};

BankCycles countBankCycles(const Chip &chip, unsigned waveSize, const Access &access);

} // namespace ck::sim::timing

#endif // CK_LIB_SIMULATOR_TIMING_BANKS_H
