// The distance that software must keep between a matrix instruction and those that depend on it.

#ifndef CK_LIB_SIMULATOR_CHECKS_WAITSTATES_H
#define CK_LIB_SIMULATOR_CHECKS_WAITSTATES_H

#include "ck/Simulator/Wave.h"

namespace ck::sim {

class WaitStates {
public:
  /// Faults if the wave's instruction comes too soon after an earlier one.
  void check(Wave &wave) {
    // The answer depends only on the last few instructions, so a path found clean stays clean.
    const Instruction &instruction = *wave.current;
    if (instruction.cleanPath.load(std::memory_order_relaxed) != path)
      checkPath(wave);
    path = path << 3 ^ (instruction.index + uint64_t{1}) * 0x9e3779b97f4a7c15;
    history[executed++ % history.size()] = &instruction;
  }

private:
  void checkPath(Wave &wave) const;

  std::array<const Instruction *, 32> history{};
  size_t executed = 0;
  /// A digest of the last 21 instructions, which is further than any rule reaches.
  uint64_t path = 0;
};

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_CHECKS_WAITSTATES_H
