// The figures are those of LLVM's GCNHazardRecognizer, which follows the tables of required
// independent instructions in the CDNA manuals. A pass is four cycles.

#include "WaitStates.h"

#include "llvm/Support/FormatVariadic.h"

using namespace ck;
using namespace ck::sim;
using Kind = MatrixEffect::Kind;

namespace {

constexpr unsigned mostWaitStates = 20;
/// One allowance goes beyond LLVM's. Packed f32 instructions wait for the matrix unit to fall idle,
/// and AMD's hand-written kernels for gfx942 and gfx950 read a result after just two of them.
constexpr unsigned packedWaitStates = 2;

struct Dependence {
  unsigned waitStates = 0;
  const char *verb = "";
  unsigned number = 0;

  /// Keeps the strictest.
  void require(unsigned needed, const char *how, RegisterRange first, RegisterRange second) {
    if (needed > waitStates && first.overlaps(second))
      *this = {needed, how, std::max(first.first, second.first)};
  }
};

bool isVectorAlu(const Instruction &instruction) {
  return instruction.unit == Unit::Vector || instruction.unit == Unit::Transcendental;
}

bool isMemory(const Instruction &instruction) {
  return instruction.unit == Unit::VectorMemory || instruction.unit == Unit::Lds;
}

/// The rules for an MFMA that comes first.
class Mfma {
public:
  Mfma(const Instruction &instruction, const Chip &chip)
      : effect(instruction.matrix), generation(chip.generation), passes(effect.cycles / 4) {}

  Dependence dependenceOf(const Instruction &later) const {
    if (generation == Generation::CDNA1)
      return dependenceOnCdna1(later);
    Dependence found;
    if (later.unit == Unit::Matrix) {
      // C has rules of its own, but the same registers may be A or B as well.
      bool seenC = false;
      for (RegisterRange read : llvm::reverse(later.reads))
        if (read != later.matrix.c || std::exchange(seenC, true))
          found.require(beforeRead(), "reads", read, effect.d);
      found.require(beforeAccumulating(later.matrix), "accumulates onto", later.matrix.c, effect.d);
    } else if (isVectorAlu(later) || isMemory(later)) {
      bool slowPath = isDouble() && isMemory(later);
      for (RegisterRange read : later.reads)
        found.require(slowPath ? (passes == 4 ? 9 : 18) : beforeRead(), "reads", read, effect.d);
      for (RegisterRange written : later.writes) {
        found.require(isDouble() ? std::min(beforeRead(), 11U) : beforeRead(), "overwrites",
                      written, effect.d);
        found.require(usesXdl(effect) ? passes - 1 : 0, "overwrites", written, effect.c);
      }
    }
    return found;
  }

private:
  Dependence dependenceOnCdna1(const Instruction &later) const {
    Dependence found;
    if (later.unit == Unit::Matrix) {
      for (RegisterRange read : later.reads)
        found.require(read == effect.d         ? 0
                      : read == later.matrix.c ? 2
                                               : 4,
                      "reads", read, effect.d);
      return found;
    }
    for (RegisterRange read : later.reads)
      found.require(passes + 2, "reads", read, effect.d);
    for (RegisterRange written : later.writes)
      found.require(passes - 1, "overwrites", written, effect.d);
    return found;
  }

  bool isDouble() const { return effect.kind == Kind::Double; }

  /// From gfx942 on, f32 products have left the main matrix pipeline, as f64 always had.
  bool usesXdl(const MatrixEffect &other) const {
    return other.kind == Kind::Narrow ||
           (other.kind == Kind::Single && generation == Generation::CDNA2);
  }

  unsigned gfx950Extra() const { return generation == Generation::CDNA4 && passes != 2; }

  unsigned beforeRead() const {
    if (isDouble())
      return passes == 4 ? 6 : passes + 3;
    return usesXdl(effect) ? passes + 3 + gfx950Extra() : passes + 2;
  }

  unsigned beforeAccumulating(const MatrixEffect &next) const {
    if (usesXdl(next) && !usesXdl(effect))
      return 0;
    // The result is forwarded to an instruction of the same length that takes exactly it as C.
    if (next.c == effect.d && (next.cycles == effect.cycles || generation == Generation::CDNA2))
      return isDouble() ? (passes == 4 ? 4 : 0)
                        : (passes == 2 && generation != Generation::CDNA2 ? 2 : 0);
    if (isDouble())
      return passes == 4 ? 4 : passes + 1;
    if (generation == Generation::CDNA2)
      return passes + (next.kind == Kind::Double);
    if (!usesXdl(effect))
      return passes;
    return passes + 1 + (usesXdl(next) ? generation == Generation::CDNA4 : gfx950Extra());
  }

  const MatrixEffect &effect;
  Generation generation;
  unsigned passes;
};

Dependence dependenceOnCdna(const Instruction &earlier, const Instruction &later,
                            const Chip &chip) {
  if (earlier.unit == Unit::Matrix)
    return Mfma(earlier, chip).dependenceOf(later);
  Dependence found;
  if (later.unit == Unit::Matrix && isVectorAlu(earlier))
    for (RegisterRange written : earlier.writes) {
      found.require(4, "depends on", written, {reg::exec, 2});
      bool isCdna1Agpr = chip.generation == Generation::CDNA1 && written.first >= reg::agpr;
      for (RegisterRange read : later.reads)
        found.require(!isCdna1Agpr ? 2 : read == later.matrix.c ? 1 : 3, "reads", read, written);
    }
  return found;
}

/// A WMMA's result may be the next one's A or B only with a vector instruction between them.
Dependence dependenceOnRdna(const Instruction &earlier, const Instruction &later) {
  Dependence found;
  if (earlier.unit == Unit::Matrix && later.unit == Unit::Matrix)
    for (RegisterRange read : llvm::ArrayRef(later.reads).take_front(2))
      found.require(1, "reads", read, earlier.matrix.d);
  return found;
}

} // namespace

void WaitStates::checkPath(Wave &wave) const {
  const Chip &chip = wave.launch.chip;
  const Instruction &later = *wave.current;
  unsigned elapsed = 0, packed = 0;
  for (size_t back = 1; back <= std::min(executed, history.size()) && elapsed < mostWaitStates;
       ++back) {
    const Instruction &earlier = *history[(executed - back) % history.size()];
    Dependence found =
        chip.isRDNA() ? dependenceOnRdna(earlier, later) : dependenceOnCdna(earlier, later, chip);
    unsigned stalled = packed ? earlier.matrix.cycles / 4 + packed * packedWaitStates : 0;
    if (found.waitStates > std::max(elapsed, earlier.unit == Unit::Matrix ? stalled : 0))
      return wave.fail(llvm::formatv(
          "missing wait states: it {0} {1} only {2} after {3}, and needs {4}{5}", found.verb,
          registerName(found.number), elapsed, earlier.describe(), found.waitStates,
          chip.isRDNA() ? " (a vector instruction, such as v_nop)" : ""));
    elapsed +=
        chip.isRDNA() ? isVectorAlu(earlier) || earlier.unit == Unit::Matrix : earlier.waitStates;
    packed += earlier.isPackedSingle && chip.generation != Generation::CDNA2;
  }
  later.cleanPath.store(path, std::memory_order_relaxed);
}
