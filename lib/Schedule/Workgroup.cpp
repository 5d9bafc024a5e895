#include "Workgroup.h"

#include "ck/Target/Lds.h"

using namespace ck;

namespace {

/// One operand's way to the matrix unit.
struct OperandCost {
  double registers = 0, ldsBytes = 0, lds = 0, cache = 0, bytes = 0;
  /// Per wave: instructions of any kind, and those that take the vector unit.
  double instructions = 0, vectorInstructions = 0;
  bool isDirect = false;
};

OperandCost costOf(const Problem::Operand &operand, Transport transport, int64_t rows, int64_t rowsPresent,
                   int64_t rowWaves, const Chip &chip, const MatrixInstruction &instruction,
                   const Config &config) {
  auto lanes = static_cast<double>(chip.waveSize()), waves = static_cast<double>(config.waves.volume());
  double element = bytesOf(instruction.input), loaded = static_cast<double>(operand.bytes);
  auto elements = static_cast<double>(rows * config.tile.k);
  // What a lane holds of a step as instruction operands, copies included.
  double held = static_cast<double>(rows / rowWaves / instruction.m * (config.tile.k / config.waves.k / instruction.k) *
                                    instruction.operandElements());
  bool bypasses = transport == Transport::Bypass;
  double perLane = bypasses ? held : std::ceil(elements / (lanes * waves));
  double width = std::min(static_cast<double>(operand.width), perLane);
  if (bypasses && !operand.alongK)
    width = 1;

  OperandCost cost;
  double directBytes = static_cast<double>(directToLdsBytes(chip));
  cost.isDirect = transport == Transport::Direct && operand.isPlain && directBytes > 0 &&
                  static_cast<double>(operand.width) * element >= directBytes &&
                  (operand.alongK || chip.generation == Generation::CDNA4) &&
                  std::fmod(elements * element, directBytes * lanes * waves) == 0;
  if (cost.isDirect)
    width = directBytes / element;
  double loads = std::ceil(perLane / width);
  cost.registers = (cost.isDirect ? 0 : static_cast<double>(config.prefetch) * loads * std::ceil(width * loaded / 4)) +
                   (rowsPresent % rows == 0 && width * loaded >= 16 ? 1 : loads);
  cost.instructions = loads * (cost.isDirect ? 2 : 1);

  // Memory is read in lines, and a run that is shorter than one wastes some of it.
  double present = std::min(1.0, static_cast<double>(rowsPresent) / static_cast<double>(rows));
  double run = loaded * static_cast<double>(operand.alongK ? config.tile.k : rows);
  cost.bytes = elements * loaded * present * (run < 128 && (operand.alongK || rows < rowsPresent) ? std::min(128 / run, 1.3) : 1);
  cost.cache = waves * loads * lanes / 64 * (width * loaded > 4 ? 16 : 4);
  if (bypasses)
    return cost;

  cost.ldsBytes = elements * element * static_cast<double>(config.buffers);
  bool transposes = !operand.alongK && !cost.isDirect;
  double writeBytes = std::min(16.0, (transposes ? loads : width) * element);
  double writes = cost.isDirect ? 0 : perLane * element / writeBytes;
  double readBytes = std::min(!operand.alongK && cost.isDirect ? 8.0 : 16.0,
                              held * element * static_cast<double>(instruction.m * rowWaves) / static_cast<double>(rows));
  double reads = held * element / readBytes;
  cost.lds = waves * (reads * ldsReadCycles(chip, static_cast<int64_t>(readBytes)) +
                      writes * ldsWriteCycles(chip, static_cast<int64_t>(writeBytes))) +
             (cost.isDirect ? elements * element / 128 : 0);
  cost.vectorInstructions = (transposes ? perLane * element / 4 : 0) + (operand.isPlain ? 0 : 2 * perLane);
  cost.registers += transposes || !operand.isPlain ? 4 : 0;
  cost.instructions += 1.5 * (reads + writes) + cost.vectorInstructions;
  return cost;
}

} // namespace

int64_t ck::registerCeiling(const Chip &chip, int64_t waves, int64_t least, int64_t ldsBytes) {
  auto resident = [&](int64_t registers) {
    return chip.residentWorkgroups(static_cast<int>(waves), static_cast<int>(registers), static_cast<int>(ldsBytes));
  };
  // More than four waves on a SIMD hide little that four do not.
  int64_t ceiling = std::min<int64_t>(chip.registers.perWave, chip.registers.size / 4), step = 8;
  int64_t wanted = std::clamp(resident(least), 1, std::max(1, resident(ceiling)));
  while (ceiling + step <= chip.registers.perWave && resident(ceiling + step) >= wanted)
    ceiling += step;
  return ceiling;
}

WorkgroupModel::WorkgroupModel(const Problem &problem, const Chip &chip,
                               const MatrixInstruction &instruction, const Config &config) {
  const MNK &tile = config.tile, &waves = config.waves;
  OperandCost a = costOf(problem.lhs, config.lhs, tile.m, problem.size.m, waves.m, chip, instruction, config);
  OperandCost b = costOf(problem.rhs, config.rhs, tile.n, problem.size.n, waves.n, chip, instruction, config);
  MNK repeats{tile.m / waves.m / instruction.m, tile.n / waves.n / instruction.n, tile.k / waves.k / instruction.k};
  int64_t sumWords = bytesOf(instruction.accumulator) / 4;
  int64_t sums = tile.m / waves.m * (tile.n / waves.n) / chip.waveSize();

  // The operand with fewer fragments is held for this slice of k and the next; the other streams.
  int64_t fragmentBytes = instruction.operandElements() * bytesOf(instruction.input);
  int64_t fragment = std::max(fragmentBytes, std::min<int64_t>(16, fragmentBytes * repeats.k)) / 4;
  int64_t fewer = std::min(repeats.m, repeats.n), more = std::max(repeats.m, repeats.n);
  bool isStaged = a.ldsBytes + b.ldsBytes > 0;
  int64_t fragments = config.schedule != WaveSchedule::Intrawave ? fewer + more + more / 2
                      : config.buffers == 1                      ? std::max(2 * fewer + 3, fewer + more + 2)
                                                                 : 2 * fewer + 3;
  registers = sums * sumWords + (isStaged ? fragments * fragment : 0) +
              static_cast<int64_t>(a.registers + b.registers) + 16;
  ldsBytes = static_cast<int64_t>(a.ldsBytes + b.ldsBytes);
  if (waves.k > 1)
    ldsBytes = std::max(ldsBytes, std::min<int64_t>(32768, waves.k * tile.m * tile.n * 4));
  resident = chip.residentWorkgroups(static_cast<int>(waves.volume()), static_cast<int>(registers), static_cast<int>(ldsBytes));
  // Past 256 registers, the rest can hold only accumulators.
  if (sums * sumWords > 256 || registers - (instruction.unit == MatrixInstruction::Unit::MFMA ? sums * sumWords : 0) > 256)
    resident = 0;

  double slot = chip.isRDNA() ? 1 : 4, products = static_cast<double>(repeats.volume());
  matrix = products * instruction.cycles + (chip.isRDNA() ? a.vectorInstructions + b.vectorInstructions : 0);
  issue = slot * (products + a.instructions + b.instructions + 20);
  lds = a.lds + b.lds;
  cache = (a.cache + b.cache) / chip.computeUnitsPerProcessor();
  lhsBytes = a.bytes;
  rhsBytes = b.bytes;
  depth = a.isDirect && b.isDirect ? static_cast<double>(config.buffers) - 1.25 : static_cast<double>(config.prefetch);
  depth = std::max(depth, 0.5);

  // Half a step's products can cover the barriers and the LDS's round trips.
  double barriers = !isStaged ? 0 : config.buffers == 1 ? 2 : 1;
  double together = matrix * std::ceil(static_cast<double>(waves.volume()) / Chip::simdsPerProcessor);
  exposed = barriers * (waves.volume() > Chip::simdsPerProcessor ? 16 : 40) +
            std::max(0.0, barriers * 110 + (config.buffers == 1 ? 0.4 * lds : 0) - together / 2) +
            (config.schedule == WaveSchedule::Intrawave ? 0 : 150);
  double outputs = static_cast<double>(tile.m * tile.n);
  epilogue = std::max(outputs * static_cast<double>(problem.epilogueBytes) / 64 / chip.computeUnitsPerProcessor(),
                      outputs / chip.waveSize() * static_cast<double>(problem.epilogueOps + 1) * slot /
                          static_cast<double>(std::min<int64_t>(waves.volume(), Chip::simdsPerProcessor))) +
             (waves.k > 1 ? 250 + outputs * static_cast<double>(waves.k) * 4 / 50 : 0);
}
