// Races between the waves of a workgroup on LDS.
//
// An access is live from its issue until the first barrier that its wave reaches after waiting for
// it. Live accesses by different waves race if they share a byte and one of them writes, unless
// both are atomics or both write the same value.

#ifndef CK_LIB_SIMULATOR_CHECKS_LDSRACES_H
#define CK_LIB_SIMULATOR_CHECKS_LDSRACES_H

#include "Counters.h"

#include "ck/Simulator/Workgroup.h"

namespace ck::sim {

class LdsRaces {
public:
  explicit LdsRaces(Workgroup &group);

  void start() { live.clear(); }
  void record(const Wave &wave, const Access &access, Ticket ticket);
  /// Faults if any live accesses race. Then each wave's finished ones cease to be live.
  void passBarrier(llvm::ArrayRef<Progress> progress);

private:
  struct Use {
    Use(const Wave &by, const Access &access, Ticket ticket)
        : instruction(by.current), ticket(ticket), lanes(access.lanes), changed(access.changed),
          wave(by.index), bytes(access.bytes), writes(access.writes) {}
    const Instruction *instruction;
    Ticket ticket;
    LaneMask lanes, changed;
    uint8_t wave, bytes;
    bool writes;
    /// Bounds on all that it touches.
    uint32_t begin, end;
    std::array<uint32_t, maxLanes> address;

    bool isAtomic() const { return instruction->memory.kind == MemoryEffect::Kind::Atomic; }
  };

  /// The first lane that races with a write claimed earlier, if any does.
  std::optional<unsigned> claim(const Use &write);
  std::optional<unsigned> findRace(const Use &read) const;
  bool share(const Use &write, unsigned lane, uint32_t address);
  bool isOwned(const Use &use, unsigned lane) const;
  void report(const Use &use, unsigned lane);
  void dropRepeats();

  Workgroup &group;
  std::vector<Use> live;
  size_t compactAt;

  /// Who writes each byte: 0 for nobody, a wave's index plus one, or `several`. It is all zero
  /// outside `passBarrier`.
  static constexpr uint8_t several = 0xff;
  std::vector<uint8_t> owners;
  /// For the bytes that `several` own: a bit per wave, and `atomically` if they use atomics.
  static constexpr uint64_t atomically = uint64_t{1} << 63;
  llvm::DenseMap<uint32_t, uint64_t> sharers;
};

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_CHECKS_LDSRACES_H
