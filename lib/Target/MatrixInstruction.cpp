#include "ck/Target/MatrixInstruction.h"

#include "llvm/ADT/STLExtras.h"

using namespace ck;

namespace {

using enum Generation;
using enum Number;
using enum MatrixInstruction::Unit;

struct NumberInfo {
  llvm::StringLiteral name;
  int bytes;
};
constexpr NumberInfo numbers[] = {{"f16", 2}, {"bf16", 2}, {"f32", 4},
                                  {"f64", 8}, {"i8", 1},   {"i32", 4}};

// Cycles are from AMD's Matrix Instruction Calculator, and for CDNA4 from LLVM's scheduling model.
// The small shapes come first: they do the same work per cycle for less power. The last rows are
// outer products on the vector unit, for the types that a chip's matrix unit lacks.
constexpr MatrixInstruction instructions[] = {
    {"mfma_16x16x32_f16", MFMA, CDNA4, CDNA4, F16, F32, 16, 16, 32, 16},
    {"mfma_16x16x32_bf16", MFMA, CDNA4, CDNA4, BF16, F32, 16, 16, 32, 16},
    {"mfma_16x16x64_i8", MFMA, CDNA4, CDNA4, I8, I32, 16, 16, 64, 16},
    {"mfma_32x32x16_f16", MFMA, CDNA4, CDNA4, F16, F32, 32, 32, 16, 32},
    {"mfma_32x32x16_bf16", MFMA, CDNA4, CDNA4, BF16, F32, 32, 32, 16, 32},
    {"mfma_16x16x16_f16", MFMA, CDNA3, CDNA4, F16, F32, 16, 16, 16, 16},
    {"mfma_16x16x16_bf16", MFMA, CDNA3, CDNA4, BF16, F32, 16, 16, 16, 16},
    {"mfma_16x16x32_i8", MFMA, CDNA3, CDNA4, I8, I32, 16, 16, 32, 16},
    {"mfma_32x32x8_f16", MFMA, CDNA3, CDNA4, F16, F32, 32, 32, 8, 32},
    {"mfma_32x32x8_bf16", MFMA, CDNA3, CDNA4, BF16, F32, 32, 32, 8, 32},
    {"mfma_16x16x16_f16", MFMA, CDNA2, CDNA2, F16, F32, 16, 16, 16, 32},
    {"mfma_16x16x16_bf16", MFMA, CDNA2, CDNA2, BF16, F32, 16, 16, 16, 32},
    {"mfma_16x16x16_i8", MFMA, CDNA2, CDNA2, I8, I32, 16, 16, 16, 32},
    {"mfma_32x32x8_f16", MFMA, CDNA2, CDNA2, F16, F32, 32, 32, 8, 64},
    {"mfma_32x32x8_bf16", MFMA, CDNA2, CDNA2, BF16, F32, 32, 32, 8, 64},
    {"mfma_16x16x4_f32", MFMA, CDNA2, CDNA4, F32, F32, 16, 16, 4, 32},
    {"wmma_16x16x16_f16", WMMA, RDNA3, RDNA3, F16, F32, 16, 16, 16, 32},
    {"wmma_16x16x16_bf16", WMMA, RDNA3, RDNA3, BF16, F32, 16, 16, 16, 32},
    {"wmma_16x16x16_i8", WMMA, RDNA3, RDNA3, I8, I32, 16, 16, 16, 32},
    {"wmma_16x16x16_f16", WMMA, RDNA4, RDNA4, F16, F32, 16, 16, 16, 16},
    {"wmma_16x16x16_bf16", WMMA, RDNA4, RDNA4, BF16, F32, 16, 16, 16, 16},
    {"wmma_16x16x16_i8", WMMA, RDNA4, RDNA4, I8, I32, 16, 16, 16, 8},
    {"fma_4x8x1_f32", VALU, RDNA3, RDNA4, F32, F32, 4, 8, 1, 1},
    {"fma_4x8x1_f64", VALU, RDNA3, RDNA4, F64, F64, 4, 8, 1, 32},
    {"fma_4x8x1_i32", VALU, RDNA3, RDNA4, I32, I32, 4, 8, 1, 4},
    {"fma_8x8x1_f64", VALU, CDNA2, CDNA4, F64, F64, 8, 8, 1, 4},
    {"fma_8x8x1_i32", VALU, CDNA2, CDNA4, I32, I32, 8, 8, 1, 16},
};

bool runsOn(const MatrixInstruction &instruction, const Chip &chip) {
  return instruction.first <= chip.generation && chip.generation <= instruction.last;
}

/// How many times the lanes of a wave cover the instruction's columns.
int64_t laneGroups(const MatrixInstruction &instruction) {
  return (instruction.first >= RDNA3 ? 32 : 64) / instruction.n;
}

} // namespace

int ck::bytesOf(Number number) { return numbers[static_cast<int>(number)].bytes; }
llvm::StringRef ck::nameOf(Number number) { return numbers[static_cast<int>(number)].name; }

Distribution MatrixInstruction::lhs() const {
  return unit == VALU ? Distribution({}, {{0, m, 1}, Digit::copies(n)}, {}) : rhs();
}

int64_t MatrixInstruction::operandElements() const {
  return unit == VALU || first == RDNA3 ? k : k / laneGroups(*this);
}

Distribution MatrixInstruction::rhs() const {
  int64_t groups = laneGroups(*this), own = operandElements();
  return {{}, {own == k ? Digit::copies(groups) : Digit{1, groups, own}, {0, n, 1}}, {{1, own, 1}}};
}

Distribution MatrixInstruction::result() const {
  // A lane holds rows in runs, and the runs are dealt to the lane groups in turn.
  int64_t groups = laneGroups(*this);
  int64_t run = unit == MFMA ? 4 : unit == WMMA && first == RDNA4 ? 8 : 1;
  return {{}, {{0, groups, run}, {1, n, 1}}, {{0, m / (groups * run), groups * run}, {0, run, 1}}};
}

bool MatrixInstruction::fits(const Distribution &lhsTile, const Distribution &rhsTile,
                             const Distribution &resultTile, int resultRank) const {
  std::array own{lhs(), rhs(), result()};
  std::array tiles{&lhsTile, &rhsTile, &resultTile};
  for (auto [unit, tile] : llvm::zip(own, tiles))
    if (tile->count(Holder::Lane) != unit.count(Holder::Lane) ||
        tile->count(Holder::Wave) != resultTile.count(Holder::Wave) ||
        tile->count(Holder::Register) % unit.count(Holder::Register) != 0)
      return false;
  if (lhsTile.count(Holder::Register, 1) != rhsTile.count(Holder::Register, 1))
    return false;

  // Follow each product of the first instruction of each wave back to its two factors.
  for (int64_t wave = 0; wave < resultTile.count(Holder::Wave); ++wave) {
    auto factor = [&](int side, int64_t row, int64_t step) {
      Point point{row, step};
      return tiles[side]->position(wave, own[side].locate<int64_t>(Holder::Lane, point),
                                   own[side].locate<int64_t>(Holder::Register, point), 2);
    };
    for (int64_t i = 0; i < std::max({m, n, k}); ++i) {
      Point at{i % m, i % n};
      Point sum = resultTile.position(wave, own[2].locate<int64_t>(Holder::Lane, at),
                                      own[2].locate<int64_t>(Holder::Register, at), resultRank);
      Point a = factor(0, at[0], i % k), b = factor(1, at[1], i % k);
      if (a[0] != sum[resultRank - 2] || b[0] != sum[resultRank - 1] || a[1] != b[1])
        return false;
    }
  }
  return true;
}

llvm::SmallVector<const MatrixInstruction *> ck::instructionsFor(const Chip &chip, Number input) {
  llvm::SmallVector<const MatrixInstruction *> found;
  for (const MatrixInstruction &instruction : instructions)
    if (runsOn(instruction, chip) && instruction.input == input)
      found.push_back(&instruction);
  return found;
}

const MatrixInstruction *ck::findInstruction(const Chip &chip, llvm::StringRef name) {
  for (const MatrixInstruction &instruction : instructions)
    if (runsOn(instruction, chip) && instruction.name == name)
      return &instruction;
  return nullptr;
}
