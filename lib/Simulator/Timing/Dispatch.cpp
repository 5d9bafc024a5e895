#include "Dispatch.h"

#include <cmath>
#include <map>

using namespace ck::sim::timing;

double ck::sim::timing::dispatchCycles(llvm::ArrayRef<Batch> batches, uint64_t places,
                                       double handover,
                                       llvm::function_ref<double(uint64_t)> slowdown) {
  // How many places are free from each time on.
  std::map<double, uint64_t> freeFrom{{0, places}};
  bool isQueued = false;
  for (auto [left, cycles] : batches) {
    double following = std::max(cycles + handover, cycles / 2);
    // A huge batch is dealt evenly but for its last rounds.
    if (uint64_t rounds = left / places; rounds > 16) {
      std::map<double, uint64_t> later;
      for (auto [time, count] : freeFrom)
        later[time + static_cast<double>(rounds - 2) * following] += count;
      freeFrom = std::move(later);
      left -= (rounds - 2) * places;
    }
    while (left > 0) {
      auto &[time, count] = *freeFrom.begin();
      uint64_t started = std::min(left, count);
      isQueued |= time > 0;
      freeFrom[time + (time > 0 ? following : cycles)] += started;
      left -= started;
      count -= started;
      if (count == 0)
        freeFrom.erase(freeFrom.begin());
    }
  }
  double first = freeFrom.begin()->first, last = freeFrom.rbegin()->first;
  if (!isQueued || last - first < last / 200)
    return last;

  // The tail is timed once, with as many workgroups as are left halfway through it.
  uint64_t typical = 0;
  for (auto [time, count] : freeFrom)
    typical += time > (first + last) / 2 ? count : 0;
  double typicalShare = std::min(slowdown(typical), 1.0), total = first, previous = first;
  uint64_t running = places;
  for (auto [time, count] : freeFrom) {
    double fullness = static_cast<double>(std::max(running, typical) - typical) /
                      static_cast<double>(places - typical);
    total += (time - std::exchange(previous, time)) * std::lerp(typicalShare, 1.0, fullness);
    running -= count;
  }
  return total;
}
