// Enumerates configs, from the most promising tile down, until no tile that is left could win.

#include "Workgroup.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace ck;
using Key = Config::Key;
using llvm::SmallVector;

namespace {

int64_t ceilDiv(int64_t a, int64_t b) { return llvm::divideCeilSigned(a, b); }

class Search {
public:
  Search(const Problem &problem, const Chip &chip, const Config &request, const MatrixInstruction &instruction,
         size_t count)
      : problem(problem), chip(chip), request(request), instruction(instruction), count(count), config(request) {}

  llvm::Expected<std::vector<Candidate>> run() {
    SmallVector<std::pair<double, MNK>, 0> tiles;
    for (int64_t m : request.has(Key::Tile) ? Sizes{request.tile.m} : sides(problem.size.m, request.waves.m))
      for (int64_t n : request.has(Key::Tile) ? Sizes{request.tile.n} : sides(problem.size.n, request.waves.n))
        tiles.emplace_back(lowerBound(m, n), MNK{m, n});
    llvm::stable_sort(tiles, llvm::less_first());
    for (auto [bound, tile] : tiles) {
      if (best.size() == count && bound > best.back().prediction.microseconds)
        break;
      config.tile = tile;
      tryPipelines();
    }
    if (best.empty())
      return llvm::createStringError("the config '" + request.str() + "' cannot fit " + chip.name + ": " + refusal);
    for (Candidate &candidate : best)
      complete(candidate.config);
    return best;
  }

private:
  using Sizes = SmallVector<int64_t, 12>;

  /// Tile sides, without those that need as many tiles as a smaller one does.
  Sizes sides(int64_t size, int64_t waves) const {
    Sizes result;
    int64_t unit = std::max<int64_t>(instruction.n, instruction.unit == MatrixInstruction::Unit::VALU ? 8 : 16) * waves;
    for (int64_t side : {16, 32, 48, 64, 80, 96, 128, 160, 192, 224, 256}) {
      side = static_cast<int64_t>(llvm::alignTo(side, unit));
      bool isEven = llvm::isPowerOf2_64(side) && side < 2 * size;
      if (result.empty() || (side != result.back() && (isEven || ceilDiv(size, side) < ceilDiv(size, result.back()))))
        result.push_back(side);
    }
    return result;
  }

  /// No config with this tile can beat its padded products, or its traffic to L2.
  double lowerBound(int64_t m, int64_t n) const {
    auto work = static_cast<double>(problem.batch * ceilDiv(problem.size.m, m) * ceilDiv(problem.size.n, n)) *
                static_cast<double>(problem.size.k);
    double products = work * static_cast<double>(m * n * instruction.cycles) /
                      static_cast<double>(instruction.m * instruction.n * instruction.k * Chip::simdsPerProcessor * processors);
    double bytes = work * static_cast<double>(std::min(m, problem.size.m) * problem.lhs.bytes +
                                              std::min(n, problem.size.n) * problem.rhs.bytes);
    return 2.5 + std::max(products / chip.loadedGigahertz, bytes / chip.memory.l2Bandwidth) / 1000;
  }

  void refuse(int closeness, llvm::function_ref<std::string()> why) {
    if (best.empty() && closeness > refusalCloseness)
      std::tie(refusalCloseness, refusal) = std::pair(closeness, why());
  }

  void tryPipelines() {
    for (const Preset &preset : allPresets()) {
      // The others are never predicted to beat these, but can be asked for.
      bool isTried = llvm::is_contained<llvm::StringRef>({"compute-v3", "compute-v4", "compute-v6", "memory", "async"}, preset.name);
      if (request.has(Key::Pipeline) ? request.pipeline != preset.name
                                     : !isTried || (preset.transport == Transport::Direct && chip.generation != Generation::CDNA4))
        continue;
      preset.applyTo(config);
      for (int64_t bytes : {64, 128, 256, 512}) {
        int64_t depth = std::max(bytes / bytesOf(instruction.input) / (instruction.k == 1 ? 4 : 1), instruction.k * request.waves.k);
        config.tile.k = request.has(Key::Tile) ? request.tile.k : depth;
        tryWaves(preset);
        if (request.has(Key::Tile) || (depth >= problem.size.k && !best.empty()))
          break;
      }
    }
  }

  void tryWaves(const Preset &preset) {
    if (request.has(Key::Waves)) {
      tryWorkgroup();
      return;
    }
    // For each number of waves, the split whose waves read the least from LDS.
    const MNK &tile = config.tile;
    for (int64_t total : {1, 2, 4, 8})
      for (int64_t k : {1, 2, 4}) {
        if (k > total || (preset.waves && total != preset.waves) || (preset.kWaves && k != preset.kWaves))
          continue;
        std::optional<MNK> chosen;
        for (int64_t m = total / k; m >= 1; m /= 2) {
          MNK waves{m, total / k / m, k};
          auto reads = [&](MNK w) { return tile.m / w.m + tile.n / w.n; };
          if (divides(waves) && (!chosen || reads(waves) < reads(*chosen)))
            chosen = waves;
        }
        config.waves = chosen.value_or(MNK{total / k, 1, k});
        tryWorkgroup();
      }
  }

  bool divides(MNK waves) const {
    return config.tile.m % (waves.m * instruction.m) == 0 && config.tile.n % (waves.n * instruction.n) == 0 &&
           config.tile.k % (waves.k * instruction.k) == 0;
  }

  void tryWorkgroup() {
    const MNK &tile = config.tile, &waves = config.waves;
    if (!divides(waves))
      return refuse(1, [&] {
        return llvm::formatv("the tile must be a multiple of {0}x{1}x{2}, which is {3} times the waves",
                             waves.m * instruction.m, waves.n * instruction.n, waves.k * instruction.k, instruction.name);
      });
    WorkgroupModel workgroup(problem, chip, instruction, config);
    if (workgroup.ldsBytes > chip.lds.bytesPerWorkgroup)
      return refuse(2, [&] {
        return llvm::formatv("it needs {0} bytes of LDS, but there are {1}; use a smaller tile or fewer buffers",
                             workgroup.ldsBytes, chip.lds.bytesPerWorkgroup);
      });
    if (workgroup.resident == 0 || waves.volume() * chip.waveSize() > 1024)
      return refuse(3, [&] {
        return llvm::formatv("its {0} waves need about {1} registers each, which is more than there are; use a "
                             "smaller tile or less prefetch", waves.volume(), workgroup.registers);
      });

    int64_t rows = ceilDiv(problem.size.m, tile.m), tiles = problem.batch * rows * ceilDiv(problem.size.n, tile.n);
    int64_t capacity = processors * workgroup.resident, trips = ceilDiv(problem.size.k, tile.k * config.unroll());
    // The block of tiles that share an L2 has the shortest edges when it is square.
    if (!request.has(Key::Group))
      config.group = std::clamp<int64_t>(std::llround(std::sqrt(static_cast<double>(std::min(tiles, capacity)) / chip.chiplets *
                                                                workgroup.rhsBytes / workgroup.lhsBytes)), 1, rows);
    auto attempt = [&](PartitionKind kind, Sharing sharing, int64_t round, int64_t splits, Reduction reduction) {
      config.partition = kind;
      config.sharing = request.has(Key::Sharing) ? request.sharing : sharing;
      config.workgroups = request.has(Key::Workgroups) ? request.workgroups : round;
      config.splits = request.has(Key::Splits) ? request.splits : splits;
      config.reduction = request.has(Key::Reduction) ? request.reduction : reduction;
      keep(predict(problem, chip, config, workgroup));
    };
    auto allows = [&](PartitionKind kind, bool isPromising) {
      return request.has(Key::Partition) ? request.partition == kind : isPromising;
    };
    bool isUneven = tiles % capacity != 0 && tiles < 16 * capacity && trips >= 4;

    for (PartitionKind kind : {PartitionKind::DataParallel, PartitionKind::Persistent})
      if (allows(kind, kind == PartitionKind::DataParallel))
        attempt(kind, Sharing::All, capacity, 2, Reduction::Linear);
    if (allows(PartitionKind::SplitK, isUneven)) {
      int64_t left = tiles % capacity, last = 0;
      for (int64_t room : {processors / 2, processors, 2 * processors, capacity}) {
        int64_t splits = std::clamp<int64_t>(std::min(room, capacity) / std::max<int64_t>(left, 1), 2, 1024);
        if (std::exchange(last, splits) != splits)
          attempt(PartitionKind::SplitK, left == tiles || left == 0 ? Sharing::All : Sharing::Remainder, capacity, splits,
                  splits == 2 ? Reduction::Tree : Reduction::Linear);
      }
    }
    if (allows(PartitionKind::StreamK, isUneven))
      attempt(PartitionKind::StreamK, Sharing::TwoTile, capacity, 2,
              2 * tiles > capacity ? Reduction::Tree : Reduction::Linear);
  }

  void keep(const Prediction &prediction) {
    auto at = llvm::partition_point(best, [&](const Candidate &other) {
      return other.prediction.microseconds <= prediction.microseconds;
    });
    if (static_cast<size_t>(at - best.begin()) == count)
      return;
    best.insert(at, {config, prediction});
    if (best.size() > count)
      best.pop_back();
  }

  /// Marks the keys that matter to this config.
  void complete(Config &chosen) const {
    chosen.instruction = instruction.name;
    chosen.mark({Key::Tile, Key::Waves, Key::Instruction, Key::Pipeline, Key::Partition, Key::Group});
    if (chosen.partition != PartitionKind::DataParallel)
      chosen.mark({Key::Workgroups});
    if (chosen.partition == PartitionKind::SplitK)
      chosen.mark({Key::Splits});
    if (chosen.partition == PartitionKind::SplitK || chosen.partition == PartitionKind::StreamK)
      chosen.mark({Key::Sharing, Key::Reduction});
  }

  const Problem &problem;
  const Chip &chip;
  const Config &request;
  const MatrixInstruction &instruction;
  size_t count;
  int64_t processors = ceilDiv(chip.computeUnits, chip.computeUnitsPerProcessor());

  Config config;
  std::vector<Candidate> best;
  /// Why the config that came closest did not fit.
  std::string refusal;
  int refusalCloseness = 0;
};

} // namespace

llvm::Expected<std::vector<Candidate>> ck::rankConfigs(const Problem &problem, const Chip &chip,
                                                       const Config &request, size_t count) {
  auto instructions = instructionsFor(chip, problem.input);
  auto names = llvm::to_vector(llvm::map_range(instructions, [](auto *i) { return llvm::StringRef(i->name); }));
  if (request.has(Key::Instruction))
    llvm::erase_if(instructions, [&](auto *instruction) { return instruction->name != request.instruction; });
  if (instructions.empty())
    return llvm::createStringError(chip.name + " has no instruction '" + request.instruction + "' for " +
                                   nameOf(problem.input) + "; it has " + llvm::join(names, ", "));
  // A tile that is too shallow for the preferred instruction may suit another.
  const auto *fitting = llvm::find_if(instructions, [&](const MatrixInstruction *instruction) {
    return !request.has(Key::Tile) || request.tile.k % (instruction->k * request.waves.k) == 0;
  });
  Problem nonEmpty = problem;
  for (int64_t *size : {&nonEmpty.batch, &nonEmpty.size.m, &nonEmpty.size.n, &nonEmpty.size.k})
    *size = std::max<int64_t>(*size, 1);
  return Search(nonEmpty, chip, request, fitting == instructions.end() ? *instructions.front() : **fitting, count).run();
}
