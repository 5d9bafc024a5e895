// What a workgroup did that bears on other workgroups, in the order that it was executed.

#ifndef CK_LIB_SIMULATOR_CHECKS_GLOBALLOG_H
#define CK_LIB_SIMULATOR_CHECKS_GLOBALLOG_H

#include "Counters.h"

namespace ck::sim {

/// The bytes of neighbouring lanes that are neighbours in memory.
struct Run {
  DeviceAddress address;
  uint16_t bytes;
  uint8_t firstLane;
  uint8_t laneBytes;

  unsigned laneAt(DeviceAddress byte) const { return firstLane + (byte - address) / laneBytes; }
};

struct GlobalLog {
  struct Event {
    /// `Arrival` is one wave's at a barrier, and `Release` lets them all go on.
    enum class Kind : uint8_t { Access, CacheControl, Arrival, Release };

    Kind kind;
    uint8_t wave = 0;
    const Instruction *instruction = nullptr;
    Ticket ticket;
    /// What the wave had waited for by then.
    Progress progress{};
    /// The allocation that an access is in, and how many of `runs` are its own.
    DeviceAddress allocation = 0;
    uint32_t runCount = 0;
    /// Whether all its lanes name one word of at most 8 bytes.
    bool isSingle = false;
  };

  std::vector<Event> events;
  std::vector<Run> runs;
  /// What each writing run wrote, in order.
  std::vector<uint8_t> data;
};

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_CHECKS_GLOBALLOG_H
