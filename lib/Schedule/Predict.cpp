#include "Workgroup.h"

#include <cmath>

using namespace ck;

namespace {

constexpr double launchMicroseconds = 2.5;
/// What a compute unit can have in flight.
constexpr double windowBytes = 32768;

double ceilDiv(double a, double b) { return std::ceil(a / b); }
double eighth(double x) { return (x *= x, x *= x, x * x); }
/// The larger of two limits, and a little more if they are close.
double softMax(double a, double b) { return std::sqrt(std::sqrt(a * a * a * a + b * b * b * b)); }

class DeviceModel {
public:
  DeviceModel(const Problem &problem, const Chip &chip, const Config &config, const WorkgroupModel &one)
      : problem(problem), chip(chip), config(config), one(one) {}

  Prediction run() {
    // The clock falls as the matrix units get busier, which in turn depends on the clock.
    double work = tiles * steps * one.matrix * waves / Chip::simdsPerProcessor / processors, cycles = total();
    if (chip.loadedGigahertz != chip.peakGigahertz) {
      auto clockFor = [&](double length) {
        return std::lerp(chip.peakGigahertz, chip.loadedGigahertz, std::sqrt(work / (length + launchMicroseconds * 1000 * gigahertz)));
      };
      gigahertz = clockFor(cycles);
      cycles = total();
      gigahertz = std::lerp(gigahertz, clockFor(cycles), isMemoryBound ? 0 : 1);
    }
    // However the rounds overlap, all the data crosses the bus once.
    double bytes = problem.batch * (problem.size.k * double(problem.size.m * problem.lhs.bytes + problem.size.n * problem.rhs.bytes) +
                                    C(55, 1.06) * problem.size.m * problem.size.n * problem.epilogueBytes);
    double nanoseconds = cycles / gigahertz, transfer = bytes / chip.memory.dramBandwidth;
    nanoseconds = std::max(nanoseconds, transfer) + C(56, 0.0102) * std::min(nanoseconds, transfer) * eighth(std::min(nanoseconds, transfer) / std::max(nanoseconds, transfer));
    return {launchMicroseconds + nanoseconds / 1000, one.registers, one.ldsBytes, one.resident, limit};
  }

private:
  /// Round trips in cycles: to L2, to where the chiplets meet, and to DRAM.
  double l2Latency() const { return chip.chiplets > 1 ? 450 : 250; }
  double lastLevelLatency() const { return chip.chiplets > 1 ? 480 * gigahertz : 500; }
  double dramLatency() const { return chip.chiplets > 1 ? 560 * gigahertz : 800; }

  /// One step of `active` workgroups, which work on `distinct` ranges of k.
  double step(double active, double distinct) {
    const MemorySystem &memory = chip.memory;
    double together = std::ceil(active / processors), bytes = one.lhsBytes + one.rhsBytes;
    // Workgroups that share a cache and a range of k form a block, and read its edges once.
    auto unique = [&](double workgroups, double ranges) {
      double block = std::min(workgroups / ranges, rows * columns);
      double height = std::min({std::max<double>(config.group, block / columns), rows, block});
      return workgroups / block * (height * one.lhsBytes + block / height * one.rhsBytes);
    };
    double perChiplet = std::max(1.0, active / chip.chiplets);
    double compulsory = (rows * one.lhsBytes + columns * one.rhsBytes) * problem.batch;
    double missed = active / perChiplet * unique(perChiplet, std::clamp(distinct / chip.chiplets, 1.0, perChiplet));
    double fetched = compulsory * active / tiles;
    if (compulsory * steps > C(24, 1.47) * (memory.lastLevelBytes + memory.l2BytesPerChiplet))
      fetched = std::max(fetched, C(25, 0.983) * unique(active, std::min(distinct, active)));
    // A load is as slow as the slowest of its lines.
    auto anyOf = [&](double part) { return 1 - eighth(std::max(0.0, 1 - part / (active * bytes))); };
    double latency = l2Latency() + anyOf(missed) * (lastLevelLatency() - l2Latency()) +
                     anyOf(fetched) * (dramLatency() - lastLevelLatency());

    double perSimd = std::ceil(together * waves / Chip::simdsPerProcessor), units = chip.computeUnitsPerProcessor();
    double issue = one.issue * (chip.isRDNA() ? 1 : C(57, 1));
    double alone = softMax(one.matrix * std::ceil(waves / Chip::simdsPerProcessor), issue) + one.exposed;
    const std::pair<double, llvm::StringRef> limits[] = {
        {one.matrix * perSimd + one.exposed * (together > 1 ? C(61, 1.02) / together : C(26, 0.21)), "the matrix unit"},
        {alone * C(27, 0.6), "instruction issue"},
        {one.lds * together * (chip.isRDNA() ? C(58, 0.688) : C(28, 0.728)), "LDS bandwidth"},
        {std::max(one.cache, one.requested / 64 / units) * together * C(29, 0.874), "L1 bandwidth"},
        {std::max((latency + C(30, 71.9)) / one.depth, latency * (config.unroll() == 1 ? C(54, 1.09) : C(31, 1.01)) * together * one.requested / units / windowBytes), "memory latency"},
        {active * one.requested / memory.l2Bandwidth * gigahertz * C(32, 0.855), "L2 bandwidth"},
        {missed / (memory.lastLevelBytes ? memory.lastLevelBandwidth : memory.dramBandwidth) * gigahertz * C(33, 0.756), "the last-level cache"},
        {fetched / memory.dramBandwidth * gigahertz * C(34, 1), "DRAM bandwidth"}};
    const auto *worst = llvm::max_element(limits, llvm::less_first());
    if (limit.empty())
      std::tie(limit, isMemoryBound) = std::pair(worst->second, worst - limits >= 4);
    double sum = 0;
    for (auto [cycles, name] : limits)
      sum += eighth(cycles / worst->first);
    return worst->first * (1 + (sum - 1) * (together > 1 ? C(35, 0.108) : C(59, 0.145)));
  }

  /// `count` workgroups that each take `length` steps, in as many rounds as they need.
  double rounds(double count, double length, double distinct, double finish, double storing) {
    auto round = [&](double active) {
      double together = std::ceil(active / processors);
      double loop = (length + C(36, 0.355)) * step(active, std::max(1.0, distinct * active / count));
      double written = active * storing * outputs * problem.epilogueBytes / chip.memory.dramBandwidth * gigahertz;
      double ends = C(37, 698) + one.prologue + C(38, 0.606) * dramLatency() + finish + softMax(one.epilogue, written * C(39, 0.222));
      // One workgroup's start and end hide, in part, behind its neighbours' loops.
      double hidden = together > 1 ? std::min(ends, loop) * (1 - 1 / together) * (count > capacity ? C(40, 0.777) : C(41, 0.0886)) : 0;
      return loop + ends - hidden + (together - 1) * (chip.isRDNA() ? C(60, 0.144) : C(42, 0.229)) * (one.prologue + one.epilogue);
    };
    double full = std::floor(count / capacity), rest = count - full * capacity;
    return (full > 0 ? full * round(capacity) : 0) + (rest > 0 ? round(rest) * (full > 0 && one.resident > 1 ? C(43, 1.03) : 1) : 0);
  }

  /// What it takes to add up the partial sums of a tile, with `publishers` at work on the device.
  double combine(double contributors, double publishers) const {
    bool hasChiplets = chip.chiplets > 1;
    double latency = hasChiplets ? lastLevelLatency() : l2Latency(), bytes = outputs * 4;
    double move = bytes / chip.computeUnitsPerProcessor() * std::max(1.0 / 64, latency / windowBytes);
    double all = publishers * bytes * gigahertz / (hasChiplets ? chip.memory.lastLevelBandwidth : chip.memory.l2Bandwidth);
    double publish = softMax(move * std::ceil(publishers / processors), all) * C(44, 0.652) + C(45, 1.9) * latency;
    if (config.reduction == Reduction::Tree)
      return publish + std::ceil(std::log2(contributors)) * (C(46, 0.836) * move + C(47, 3.5) * latency) - C(48, 1.12) * (move + 2 * latency);
    if (config.reduction == Reduction::Atomic)
      return 4 * publish + move + latency;
    double batches = ceilDiv(contributors, std::clamp(std::floor(64 * waves * chip.waveSize() / outputs), 1.0, 16.0));
    return publish + softMax(contributors * move, all) * C(49, 0.421) + batches * latency * C(50, 0.892);
  }

  double total() {
    limit = {};
    if (config.partition == PartitionKind::DataParallel || config.partition == PartitionKind::Persistent)
      return rounds(tiles, steps, 1, 0, 1);
    double round = config.workgroups, unroll = config.unroll(), left = std::fmod(tiles, round);
    double shared = config.sharing == Sharing::All         ? tiles
                    : config.sharing == Sharing::Remainder ? left
                                                           : std::min(tiles, left + (left > 0 ? round : 0));
    double time = shared < tiles ? rounds(tiles - shared, steps, 1, 0, 1) : 0;
    if (shared == 0)
      return time;
    bool streams = config.partition == PartitionKind::StreamK;
    double workers = std::min(shared * steps / unroll, streams ? round : shared * config.splits);
    double length = ceilDiv(shared * steps / unroll, workers) * unroll, publishers = std::min(workers, capacity);
    if (!streams)
      return time + rounds(workers, length, workers / shared, combine(workers / shared, publishers), shared / workers);
    // A range that crosses into another tile starts the pipeline again, and few ranges are in step.
    double restarts = std::ceil(length / steps) * (dramLatency() + one.prologue + one.epilogue) * C(51, 0.676);
    return time + rounds(workers, length, std::max(1.0, workers * C(52, 0.844)),
                         C(53, 1.3) * combine(std::ceil(steps / length) + 1, publishers) + restarts, shared / workers);
  }

  const Problem &problem;
  const Chip &chip;
  const Config &config;
  const WorkgroupModel &one;
  double waves = config.waves.volume(), outputs = config.tile.m * config.tile.n;
  double processors = ceilDiv(chip.computeUnits, chip.computeUnitsPerProcessor());
  double capacity = processors * one.resident;
  double rows = ceilDiv(problem.size.m, config.tile.m), columns = ceilDiv(problem.size.n, config.tile.n);
  double tiles = problem.batch * rows * columns;
  double steps = ceilDiv(problem.size.k, config.tile.k * config.unroll()) * config.unroll();
  double gigahertz = std::midpoint(chip.loadedGigahertz, chip.peakGigahertz);
  llvm::StringRef limit;
  bool isMemoryBound = false;
};

} // namespace

Prediction ck::predict(const Problem &problem, const Chip &chip, const Config &config,
                       const WorkgroupModel &workgroup) {
  return DeviceModel(problem, chip, config, workgroup).run();
}
