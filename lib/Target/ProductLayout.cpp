#include "ck/Target/ProductLayout.h"

#include "llvm/ADT/STLExtras.h"

#include <numeric>

using namespace ck;

/// The digits of `holder`, with the strides along each dimension multiplied by `factors`.
static Digits stretched(const Distribution &unit, Holder holder, std::array<int64_t, 2> factors) {
  Digits digits(unit.digits(holder));
  for (Digit &digit : digits)
    if (digit.dim != Digit::replicated)
      digit.stride *= factors[digit.dim];
  return digits;
}

ProductLayout ck::layOutProduct(const MatrixInstruction &instruction, MNK tile, MNK waves,
                                int64_t columnRun) {
  MNK repeats{tile.m / (instruction.m * waves.m), tile.n / (instruction.n * waves.n),
              tile.k / (instruction.k * waves.k)};
  int64_t interleave = std::gcd(repeats.n, columnRun);
  // A lane takes its k for several instructions from one 128-bit read.
  int64_t laneK = instruction.rhs().count(Holder::Register);
  int64_t pack =
      std::gcd(repeats.k, std::max<int64_t>(1, 16 / (laneK * bytesOf(instruction.input))));

  // Waves come before repeats in significance, so that an address is a wave's part plus a constant
  // with no carry between them, even when the repeats are not a power of two.
  int64_t blockN = instruction.n * interleave, blockK = instruction.k * pack;
  auto waveM = [&](int dim) { return Digit{dim, waves.m, instruction.m}; };
  auto waveN = [&](int dim) { return Digit{dim, waves.n, blockN}; };
  auto repeatM = [&](int dim) { return Digit{dim, repeats.m, instruction.m * waves.m}; };
  auto repeatN = [&](int dim) { return Digit{dim, repeats.n / interleave, blockN * waves.n}; };
  Digit waveK{1, waves.k, tile.k / waves.k}, repeatK{1, repeats.k / pack, blockK};
  Digit withinK{1, pack * laneK, 1};

  ProductLayout layout;
  layout.lhs = {{waveK, waveM(0), Digit::copies(waves.n)},
                stretched(instruction.lhs(), Holder::Lane, {1, pack}),
                {repeatK, repeatM(0), withinK}};
  layout.rhs = {{waveK, Digit::copies(waves.m), waveN(0)},
                stretched(instruction.rhs(), Holder::Lane, {interleave, pack}),
                {repeatK, repeatN(0), {0, interleave, 1}, withinK}};

  Digits registers{repeatM(0), repeatN(1), {1, interleave, 1}};
  registers.append(stretched(instruction.result(), Holder::Register, {1, interleave}));
  layout.result = {{{2, waves.k, 1}, waveM(0), waveN(1)},
                   stretched(instruction.result(), Holder::Lane, {1, interleave}),
                   registers};
  if (waves.k > 1)
    layout.result = layout.result.withDims({1, 2, 0});
  return layout;
}
