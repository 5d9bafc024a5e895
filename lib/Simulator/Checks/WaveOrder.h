// What one wave knows to have happened before its next instruction.

#ifndef CK_LIB_SIMULATOR_CHECKS_WAVEORDER_H
#define CK_LIB_SIMULATOR_CHECKS_WAVEORDER_H

#include "Clock.h"
#include "Counters.h"

namespace ck::sim {

/// This passes between a workgroup's waves at its barriers.
struct Knowledge {
  /// Of each wave of its own workgroup.
  llvm::SmallVector<Marks, 8> local;
  /// Of other workgroups: all that it has seen, and all that it had seen when each cache was last
  /// invalidated.
  Clock seen;
  std::array<Clock, cache::count> acquired;

  void join(const Knowledge &other);
};

class WaveOrder {
public:
  WaveOrder(WaveId id, unsigned waves);

  /// Lets whatever has been waited for take effect.
  void advance(const Progress &progress);

  /// Returns the access's number.
  uint32_t addAccess(bool writes, Ticket ticket);
  /// The wave learns what a flag's writer knew, once the load of the flag has been waited for.
  void observe(const Clock &clock, Ticket ticket);
  void invalidate(uint8_t caches);
  void writeBack(Ticket ticket);

  /// What it tells those who read a flag that it writes now.
  Clock release() const;

  const WaveId id;
  Knowledge known;

private:
  Marks &own() { return known.local[id.wave]; }

  std::deque<std::pair<Ticket, uint32_t>> writes;
  std::vector<std::pair<Ticket, Knowledge>> lessons;
};

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_CHECKS_WAVEORDER_H
