#include "MemoryPath.h"

#include <cmath>

using namespace ck;
using namespace ck::sim;
using namespace ck::sim::timing;
using Kind = MemoryEffect::Kind;

/// Between a compute unit and L2: the size of a request, of which one passes per cycle.
static constexpr double requestBytes = 64;

MemoryPath::MemoryPath(const Chip &chip, const Figures &figures, const Surroundings &surroundings)
    : chip(chip), figures(figures), surroundings(surroundings),
      lastLevelLatency(
          std::max(figures.lastLevelNanoseconds * surroundings.gigahertz, figures.l2Latency)),
      dramLatency(std::max(figures.dramNanoseconds * surroundings.gigahertz, lastLevelLatency)),
      units(chip.computeUnitsPerProcessor()) {}

double MemoryPath::issueLds(unsigned simd, const Event &event, double now) {
  SimdPair &pair = pairs[simd / 2];
  double served = std::max(units[unitOf(simd)].banks.serve(now, event.bankCycles),
                           pair.port.serve(now, event.portCycles));
  pair.queue.push(served);
  return served + figures.ldsLatency;
}

/// Workgroups meet in L2 if there is only one, else beyond it.
double MemoryPath::coherentLatency() const {
  return chip.chiplets > 1 ? lastLevelLatency : figures.l2Latency;
}

double MemoryPath::issueScalar(const Event &event, double now) const {
  return now + (event.instruction->communicates() ? coherentLatency() : figures.scalarLoadLatency);
}

MemoryPath::Transfer MemoryPath::transferOf(const Event &event) const {
  const MemoryEffect &effect = event.instruction->memory;
  double lineBytes = event.lines * figures.lineBytes;
  double requested = std::max<double>(event.bytes, event.lines * requestBytes);
  if (effect.kind == Kind::Atomic)
    return {.l2 = requested, .atomic = requested, .latency = coherentLatency()};
  if (effect.kind == Kind::WriteBack)
    return {.latency = coherentLatency()};
  if (event.lines == 0)
    return {.latency = figures.l1Latency};
  if (effect.coherent) {
    double bytes = effect.kind == Kind::Load ? lineBytes : requested;
    return {.l2 = bytes, .lastLevel = chip.chiplets > 1 ? bytes : 0, .latency = coherentLatency()};
  }
  if (effect.kind == Kind::Store) {
    // L2 merges partial lines and acknowledges a store itself. The last-level cache evens out
    // bursts, so DRAM limits only the launch as a whole.
    double bytes = event.buffer == 0 ? 0 : event.bytes;
    return {.l2 = requested, .lastLevel = bytes, .latency = figures.l2Latency};
  }

  // A load is as slow as its slowest line.
  const Misses &misses = surroundings.misses[event.buffer];
  auto anyMisses = [&](double share) {
    return 1 - std::pow(1 - std::min(share, 1.0), event.lines);
  };
  return {.l2 = lineBytes * misses.l1,
          .lastLevel = lineBytes * misses.l2,
          .dram = lineBytes * misses.lastLevel,
          .latency = figures.l1Latency +
                     anyMisses(misses.l1) * (figures.l2Latency - figures.l1Latency) +
                     anyMisses(misses.l2) * (lastLevelLatency - figures.l2Latency) +
                     anyMisses(misses.lastLevel) * (dramLatency - lastLevelLatency)};
}

double MemoryPath::issueMemory(unsigned simd, const Event &event, unsigned block, double now) {
  ComputeUnit &unit = units[unitOf(simd)];
  Transfer transfer = transferOf(event);
  double start = std::max(now, unit.cache.idleFrom);
  for (; !unit.inFlight.empty(); unit.inFlight.pop_front()) {
    auto [done, bytes] = unit.inFlight.front();
    if (done > start && unit.bytesInFlight + transfer.l2 <= figures.windowBytes)
      break;
    start = std::max(start, done);
    unit.bytesInFlight -= bytes;
  }
  unit.queue.push(start);

  // For each byte that this processor moves, the whole device moves `crowd`.
  double crowd = surroundings.participation[block] / surroundings.share;
  double scale = crowd * surroundings.gigahertz;
  double done =
      transfer.latency +
      std::max({unit.cache.serve(start, event.cacheCycles),
                unit.l2Port.serve(start, transfer.l2 / requestBytes),
                l2.serve(start, crowd * transfer.l2 / figures.l2BytesPerCycle),
                lastLevel.serve(start, scale * transfer.lastLevel / figures.lastLevelBandwidth),
                dram.serve(start, scale * transfer.dram / figures.dramBandwidth),
                atomics.serve(start, scale * transfer.atomic / figures.atomicBandwidth)});
  unit.inFlight.emplace_back(done, transfer.l2);
  unit.bytesInFlight += transfer.l2;
  // A direct load writes LDS later, but what matters is that it takes the banks at some time.
  unit.banks.serve(now, event.bankCycles);
  return done;
}
