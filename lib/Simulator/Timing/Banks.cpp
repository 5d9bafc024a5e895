// A wave's lanes are served in phases. A phase takes as many cycles as the most dwords that it
// needs from one bank. The groupings are the measured ones of nod-ai's "AMDGPU Kernel Optimization
// Guide" and of HipKittens. Where none is published, lanes go in runs that fill the banks once.

#include "Banks.h"

#include "llvm/ADT/STLExtras.h"

using namespace ck;
using namespace ck::sim;

namespace {

constexpr unsigned maxBanks = 64;

/// The phases of a wide read, for each 32 lanes.
constexpr uint32_t narrowGroups[] = {0x00f0000f, 0x000f00f0, 0xf0000f00, 0x0f00f000};
constexpr uint32_t wideGroups[] = {0x0ff0f00f, 0xf00f0ff0};

llvm::SmallVector<LaneMask, 8> phasesOf(const Chip &chip, unsigned waveSize, const Access &access,
                                        unsigned banks) {
  llvm::SmallVector<LaneMask, 8> phases;
  if (!access.writes && access.bytes > 8 && chip.generation != Generation::RDNA4) {
    for (unsigned first = 0; first < waveSize; first += 32)
      for (LaneMask group : banks == 64 ? llvm::ArrayRef(wideGroups) : llvm::ArrayRef(narrowGroups))
        phases.push_back(group << first);
    return phases;
  }
  unsigned run = std::min(waveSize, banks * 4 / std::max(llvm::bit_ceil(access.bytes), 4U));
  for (unsigned first = 0; first < waveSize; first += run)
    phases.push_back(llvm::maskTrailingOnes<LaneMask>(run) << first);
  return phases;
}

} // namespace

timing::BankCycles timing::countBankCycles(const Chip &chip, unsigned waveSize,
                                           const Access &access) {
  // gfx950 uses only half its banks for writes and for 12-byte reads.
  unsigned banks = access.writes || access.bytes == 12 ? 32 : chip.lds.banks;
  BankCycles cycles;
  for (LaneMask phase : phasesOf(chip, waveSize, access, banks)) {
    std::array<uint8_t, maxBanks> depth{};
    llvm::SmallVector<uint64_t, maxLanes> seen;
    unsigned deepest = 1;
    forEachLane(phase & access.lanes, [&](unsigned lane) {
      uint64_t dword = access.address[lane] / 4;
      // Lanes with one address share a broadcast, unless they update it.
      bool atomic = access.reads && access.writes;
      if (!atomic && depth[dword & (banks - 1)] > 0 && llvm::is_contained(seen, dword))
        return;
      seen.push_back(dword);
      for (unsigned word = 0; word < llvm::divideCeil(access.bytes, 4); ++word)
        deepest = std::max<unsigned>(deepest, ++depth[(dword + word) & (banks - 1)]);
    });
    ++cycles.ideal;
    cycles.conflicts += deepest - 1;
  }
  return cycles;
}
