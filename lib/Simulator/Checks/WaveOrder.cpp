#include "WaveOrder.h"

using namespace ck::sim;

void Knowledge::join(const Knowledge &other) {
  local.resize(std::max(local.size(), other.local.size()));
  for (auto [mine, theirs] : llvm::zip(local, other.local))
    mine.join(theirs);
  seen.join(other.seen);
  for (auto [mine, theirs] : llvm::zip_equal(acquired, other.acquired))
    mine.join(theirs);
}

WaveOrder::WaveOrder(WaveId id, unsigned waves) : id(id) { known.local.resize(waves); }

void WaveOrder::advance(const Progress &progress) {
  while (!writes.empty() && writes.front().first.isDone(progress))
    writes.pop_front();
  own().completed = writes.empty() ? own().issued : writes.front().second - 1;
  llvm::erase_if(lessons, [&](const auto &lesson) {
    bool done = lesson.first.isDone(progress);
    if (done)
      known.join(lesson.second);
    return done;
  });
}

uint32_t WaveOrder::addAccess(bool isWrite, Ticket ticket) {
  uint32_t number = ++own().issued;
  if (isWrite)
    writes.emplace_back(ticket, number);
  return number;
}

void WaveOrder::observe(const Clock &clock, Ticket ticket) {
  lessons.emplace_back(ticket, Knowledge{.seen = clock});
}

void WaveOrder::invalidate(uint8_t caches) {
  for (auto [index, clock] : llvm::enumerate(known.acquired))
    if (caches >> index & 1)
      clock = known.seen;
}

void WaveOrder::writeBack(Ticket ticket) {
  // It follows the wave's own stores down to L2. Those of other waves must be there already.
  Knowledge after{.local = known.local};
  for (Marks &marks : after.local)
    marks.flushed = marks.completed;
  after.local[id.wave].flushed = own().issued;
  lessons.emplace_back(ticket, std::move(after));
}

Clock WaveOrder::release() const {
  std::vector<Clock::Entry> entries;
  for (auto [wave, marks] : llvm::enumerate(known.local))
    if (marks.issued)
      entries.emplace_back(WaveId{id.workgroup, static_cast<unsigned>(wave)}, marks);
  Clock clock(std::move(entries));
  clock.join(known.seen);
  return clock;
}
