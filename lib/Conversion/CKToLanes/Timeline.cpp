#include "Timeline.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

using namespace ck;
using llvm::SmallVector;
using enum MemoryEvent::Kind;

namespace {

/// The accesses between two barriers. None of them conflict, so they may issue in any order.
struct Segment {
  MemoryEvent *opening = nullptr;
  SmallVector<MemoryEvent *> reads, fills;
};

SmallVector<Segment> segmentsOf(llvm::MutableArrayRef<MemoryEvent> events) {
  SmallVector<Segment> segments(1);
  for (MemoryEvent &event : events) {
    if (event.kind == Barrier)
      segments.push_back({&event});
    else if (event.kind != GlobalLoad)
      (event.kind == LdsRead ? segments.back().reads : segments.back().fills).push_back(&event);
  }
  for (Segment &segment : segments)
    llvm::stable_sort(segment.reads, [](MemoryEvent *a, MemoryEvent *b) { return a->neededAt < b->neededAt; });
  return segments;
}

/// Places everything as late as it can go before `end`, and returns the earliest time.
double packBackwards(llvm::ArrayRef<Segment> segments, const Pace &pace, double stretch, double end) {
  auto burst = static_cast<double>(pace.burst);
  auto before = [&](double time, double gap) { return burst > 0 ? std::floor(time / burst) * burst : time - gap; };
  double cursor = end;
  for (const Segment &segment : llvm::reverse(segments)) {
    double last = cursor;
    for (MemoryEvent *read : llvm::reverse(segment.reads))
      cursor = read->time = std::min(before(cursor, read->cost * stretch), before(read->neededAt, pace.readLatency));
    if (segment.reads.empty()) {
      for (MemoryEvent *fill : llvm::reverse(segment.fills))
        cursor = fill->time = before(cursor, fill->cost * stretch);
    } else {
      double span = std::min(last - cursor, static_cast<double>(pace.length) / static_cast<double>(pace.steps));
      for (auto [i, fill] : llvm::enumerate(segment.fills))
        fill->time = before(cursor + span * (fill->kind == Copy ? pace.copyWindow : 1) *
                                         (static_cast<double>(i) + 0.5) / static_cast<double>(segment.fills.size()), 0);
    }
    if (segment.opening) {
      segment.opening->time = cursor;
      cursor -= pace.alternates ? burst : burst > 0 ? 0 : pace.barrierLatency;
    }
  }
  return cursor;
}

} // namespace

int64_t ck::planTimeline(llvm::MutableArrayRef<MemoryEvent> events, const Pace &pace) {
  auto length = static_cast<double>(pace.length);
  SmallVector<Segment> segments = segmentsOf(events);
  double busy = 1e-9;
  for (const MemoryEvent &event : events)
    busy += event.cost;
  // Waves drift apart and meet at the LDS, so accesses are spaced wider than they need if there is room.
  double stretch = std::clamp(0.9 * length / busy, 0.0, 1.5);

  // The trip is a cycle: its end is also the start of the next.
  double start = 0;
  for (int round = 0; round < 3; ++round)
    start = std::max(std::min(start, packBackwards(segments, pace, stretch, start + length - 1e-3)),
                     -static_cast<double>(pace.mostLag) - pace.barrierLatency);
  auto lag = static_cast<int64_t>(std::ceil(-std::min(0.0, segments.size() > 1 && segments[0].reads.empty() &&
                                                               segments[0].fills.empty()
                                                           ? segments[1].opening->time
                                                           : start)));
  lag = std::min(lag, pace.burst > 0 ? pace.mostLag / pace.burst * pace.burst : pace.mostLag);

  // Each load follows the last use of its registers, evenly spaced so that the cache keeps up.
  auto loads = static_cast<double>(llvm::count_if(events, [](auto &event) { return event.kind == GlobalLoad; }));
  double first = -static_cast<double>(lag), last = first + length - 1e-3, next = first;
  for (MemoryEvent &event : events) {
    if (event.kind == GlobalLoad) {
      event.time = std::max(next, event.freeAt + 1);
      for (size_t earlier : event.after)
        event.time = std::max(event.time, events[earlier].time);
      event.time = std::min(event.time, event.neededAt);
      next = event.time + 0.6 * length / loads;
    }
    event.time = std::clamp(event.time, first, event.kind == GlobalLoad ? last + 1 : last);
  }
  return lag;
}
