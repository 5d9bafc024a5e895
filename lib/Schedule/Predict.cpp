#include "Workgroup.h"

#include "llvm/Support/MathExtras.h"

using namespace ck;

namespace {

constexpr double launchMicroseconds = 2.5;
/// In cycles: from one workgroup's end to the next one's first load, a load's round trip, and a trip
/// to where workgroups meet.
constexpr double startCycles = 700, loadLatency = 900, coherentLatency = 600;

double ceilDiv(double a, double b) { return std::ceil(a / b); }

class DeviceModel {
public:
  DeviceModel(const Problem &problem, const Chip &chip, const Config &config, const WorkgroupModel &one)
      : problem(problem), chip(chip), config(config), one(one) {}

  Prediction run() {
    // The clock falls as the matrix units get busier, which in turn depends a little on the clock.
    double work = tiles * steps * one.matrix * waves / Chip::simdsPerProcessor / processors, cycles = 0;
    gigahertz = chip.loadedGigahertz;
    for (int round = 0; round < (chip.loadedGigahertz == chip.peakGigahertz ? 1 : 2); ++round) {
      cycles = total();
      double next = chip.peakGigahertz - (chip.peakGigahertz - chip.loadedGigahertz) * std::min(1.0, work / cycles);
      if (round == 0)
        gigahertz = next;
      else
        gigahertz = isMemoryBound ? gigahertz : next;
    }
    return {launchMicroseconds + cycles / gigahertz / 1000, one.registers, one.ldsBytes, one.resident, limit};
  }

private:
  /// One step of `active` workgroups, which work on `distinct` ranges of k.
  double step(double active, double distinct) {
    double together = std::ceil(active / processors);
    double perSimd = std::ceil(together * waves / Chip::simdsPerProcessor);
    double bytes = one.lhsBytes + one.rhsBytes;
    // Workgroups that share a cache and a range of k form a block, and read its edges once.
    auto unique = [&](double workgroups, double ranges) {
      double block = std::min(workgroups / ranges, rows * columns);
      double height = std::clamp(static_cast<double>(config.group), block / columns, std::min(rows, block));
      return workgroups / block * (height * one.lhsBytes + block / height * one.rhsBytes);
    };
    double perChiplet = std::max(1.0, active / chip.chiplets);
    double missed = active / perChiplet * unique(perChiplet, std::clamp(distinct / chip.chiplets, 1.0, perChiplet));
    double compulsory = (rows * one.lhsBytes + columns * one.rhsBytes) * static_cast<double>(problem.batch);
    double fetched = compulsory * steps > static_cast<double>(chip.memory.lastLevelBytes + chip.memory.l2BytesPerChiplet)
                         ? unique(active, distinct)
                         : compulsory * active / tiles;
    const MemorySystem &memory = chip.memory;
    double own = one.matrix * std::ceil(waves / Chip::simdsPerProcessor);
    const std::pair<double, llvm::StringRef> limits[] = {
        {std::max(one.matrix * perSimd + one.exposed / (together * together), std::max(own, one.issue) + one.exposed), "the matrix unit"},
        {one.lds * together * 1.1, "LDS bandwidth"},
        {std::max(one.cache, bytes / 64 / chip.computeUnitsPerProcessor()) * together, "L1 bandwidth"},
        {loadLatency * std::max(1 / one.depth, together * bytes / chip.computeUnitsPerProcessor() / 40960), "memory latency"},
        {active * bytes / memory.l2Bandwidth * gigahertz, "L2 bandwidth"},
        {missed / (memory.lastLevelBytes ? memory.lastLevelBandwidth : memory.dramBandwidth) * gigahertz, "the last-level cache"},
        {fetched / memory.dramBandwidth * gigahertz, "DRAM bandwidth"}};
    // Limits that are close to each other add up a little.
    double sum = 0;
    for (auto [cycles, name] : limits)
      sum += std::pow(cycles, 8);
    const auto *worst = llvm::max_element(limits, llvm::less_first());
    if (limit.empty()) {
      limit = worst->second;
      isMemoryBound = worst - limits >= 4;
    }
    return std::pow(sum, 1.0 / 8);
  }

  /// `count` workgroups that each take `length` steps, in as many rounds as they need.
  double rounds(double count, double length, double distinct, double finish) {
    auto round = [&](double active) {
      double together = std::ceil(active / processors), loop = length * step(active, std::max(1.0, distinct * active / count));
      double written = std::min(active, tiles) * outputs * static_cast<double>(problem.epilogueBytes) /
                       chip.memory.dramBandwidth * gigahertz;
      double ends = startCycles + loadLatency + finish + std::max(one.epilogue, written / together);
      // One workgroup's start and end hide behind its neighbours' loops.
      return std::max(loop + ends / together, loop / together + ends) + (together > 1 ? 0.5 * written : 0);
    };
    double full = std::floor(count / capacity), rest = count - full * capacity;
    return (full > 0 ? full * round(capacity) : 0) + (rest > 0 ? round(rest) : 0);
  }

  /// What it takes to add up the partial sums of a tile, with `publishers` at work on the device.
  double combine(double contributors, double publishers) const {
    double bytes = outputs * 4, move = bytes / 64 / chip.computeUnitsPerProcessor();
    double all = publishers * bytes * gigahertz /
                 (chip.chiplets > 1 ? chip.memory.lastLevelBandwidth : chip.memory.l2Bandwidth);
    double publish = std::max(move, all) + 2 * coherentLatency + 200;
    double batches = ceilDiv(contributors * outputs / (waves * chip.waveSize()), 64);
    if (config.reduction == Reduction::Tree)
      return all + std::ceil(std::log2(contributors)) * (2 * move + 3 * coherentLatency + 200);
    if (config.reduction == Reduction::Atomic)
      return 4 * publish + move + coherentLatency;
    return publish + std::max({contributors * move + coherentLatency, batches * coherentLatency, all});
  }

  double total() {
    limit = {};
    if (config.partition == PartitionKind::DataParallel || config.partition == PartitionKind::Persistent)
      return rounds(tiles, steps, 1, 0);
    auto round = static_cast<double>(config.workgroups), unroll = static_cast<double>(config.unroll());
    double left = std::fmod(tiles, round);
    double shared = config.sharing == Sharing::All         ? tiles
                    : config.sharing == Sharing::Remainder ? left
                                                           : std::min(tiles, left + (left > 0 ? round : 0));
    double time = shared < tiles ? rounds(tiles - shared, steps, 1, 0) : 0;
    if (shared == 0)
      return time;
    bool streams = config.partition == PartitionKind::StreamK;
    double workers = std::min(shared * steps / unroll, streams ? round : shared * static_cast<double>(config.splits));
    double length = ceilDiv(shared * steps / unroll, workers) * unroll;
    if (!streams)
      return time + rounds(workers, length, workers / shared, combine(workers / shared, std::min(workers, capacity)));
    // A range that crosses into another tile starts the pipeline again, and no two are in step.
    double visits = std::ceil(length / steps);
    return time + rounds(workers, length, workers,
                         combine(std::ceil(steps / length) + (length < steps), std::min(workers, capacity)) +
                             visits * (loadLatency + one.epilogue + 400));
  }

  const Problem &problem;
  const Chip &chip;
  const Config &config;
  const WorkgroupModel &one;
  double waves = static_cast<double>(config.waves.volume());
  double processors = ceilDiv(chip.computeUnits, chip.computeUnitsPerProcessor());
  double capacity = processors * static_cast<double>(one.resident);
  double rows = static_cast<double>(llvm::divideCeilSigned(problem.size.m, config.tile.m));
  double columns = static_cast<double>(llvm::divideCeilSigned(problem.size.n, config.tile.n));
  double tiles = static_cast<double>(problem.batch) * rows * columns;
  double steps = static_cast<double>(llvm::alignTo(llvm::divideCeilSigned(problem.size.k, config.tile.k), config.unroll()));
  double outputs = static_cast<double>(config.tile.m * config.tile.n);
  double gigahertz = 0;
  llvm::StringRef limit;
  bool isMemoryBound = false;
};

} // namespace

Prediction ck::predict(const Problem &problem, const Chip &chip, const Config &config,
                       const WorkgroupModel &workgroup) {
  return DeviceModel(problem, chip, config, workgroup).run();
}
