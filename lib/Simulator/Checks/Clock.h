// Vector clocks: how much of other waves' work a wave has been told about.

#ifndef CK_LIB_SIMULATOR_CHECKS_CLOCK_H
#define CK_LIB_SIMULATOR_CHECKS_CLOCK_H

#include "llvm/ADT/STLExtras.h"

#include <cstdint>
#include <memory>
#include <vector>

namespace ck::sim {

/// A wave numbers its accesses to global memory from one. These say up to which number they were
/// issued, its stores were waited for, and its stores were written back from L2.
struct Marks {
  uint32_t issued = 0;
  uint32_t completed = 0;
  uint32_t flushed = 0;

  void join(const Marks &other) {
    issued = std::max(issued, other.issued);
    completed = std::max(completed, other.completed);
    flushed = std::max(flushed, other.flushed);
  }
};

struct WaveId {
  uint64_t workgroup;
  unsigned wave;

  auto operator<=>(const WaveId &) const = default;
};

/// Copies share their entries.
class Clock {
public:
  using Entry = std::pair<WaveId, Marks>;

  Clock() = default;
  /// The entries must be sorted by wave.
  explicit Clock(std::vector<Entry> sorted)
      : entries(std::make_shared<const std::vector<Entry>>(std::move(sorted))) {}

  Marks lookup(WaveId id) const {
    if (!entries)
      return {};
    auto found = llvm::partition_point(*entries, [&](const Entry &e) { return e.first < id; });
    return found != entries->end() && found->first == id ? found->second : Marks();
  }

  void join(const Clock &other) {
    if (!entries)
      entries = other.entries;
    if (!other.entries || entries == other.entries)
      return;
    std::vector<Entry> merged;
    merged.reserve(entries->size() + other.entries->size());
    auto mine = entries->begin();
    for (Entry theirs : *other.entries) {
      for (; mine != entries->end() && mine->first < theirs.first; ++mine)
        merged.push_back(*mine);
      if (mine != entries->end() && mine->first == theirs.first)
        theirs.second.join(mine++->second);
      merged.push_back(theirs);
    }
    merged.insert(merged.end(), mine, entries->end());
    *this = Clock(std::move(merged));
  }

private:
  std::shared_ptr<const std::vector<Entry>> entries;
};

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_CHECKS_CLOCK_H
