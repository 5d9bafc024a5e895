#include "ck/Target/Chip.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace ck;

namespace {

constexpr int KiB = 1024;
constexpr int64_t MiB = int64_t{1024} * KiB;

constexpr RegisterFile cdnaRegisters{.size = 512, .perWave = 512, .granule = 8, .maxWaves = 8};
constexpr RegisterFile rdnaRegisters{.size = 1536, .perWave = 256, .granule = 24, .maxWaves = 16};

constexpr LocalMemory cdnaLds{64 * KiB, 64 * KiB, 512, 32};
constexpr LocalMemory cdna4Lds{160 * KiB, 160 * KiB, 1280, 64};
constexpr LocalMemory rdnaLds{64 * KiB, 128 * KiB, 512, 32};

// Each row describes the flagship product: MI210, MI300X, MI355X, RX 7900 XTX and RX 9070 XT.
// Capacities are from ROCm's "GPU hardware specifications" and bandwidths from origami's
// microbenchmarks. No loaded clock is published for gfx90a or RDNA, so theirs is the peak.
constexpr Chip chips[] = {
    {.name = "gfx90a",
     .generation = Generation::CDNA2,
     .computeUnits = 104,
     .chiplets = 1,
     .peakGigahertz = 1.7,
     .loadedGigahertz = 1.7,
     .f16OperationsPerCycle = 1024,
     .registers = cdnaRegisters,
     .lds = cdnaLds,
     .memory = {8 * MiB, 0, 5500, 0, 1200}},
    {.name = "gfx942",
     .generation = Generation::CDNA3,
     .computeUnits = 304,
     .chiplets = 8,
     .peakGigahertz = 2.1,
     .loadedGigahertz = 1.16,
     .f16OperationsPerCycle = 2048,
     .registers = cdnaRegisters,
     .lds = cdnaLds,
     .memory = {4 * MiB, 256 * MiB, 17000, 6000, 4000}},
    {.name = "gfx950",
     .generation = Generation::CDNA4,
     .computeUnits = 256,
     .chiplets = 8,
     .peakGigahertz = 2.4,
     .loadedGigahertz = 1.46,
     .f16OperationsPerCycle = 4096,
     .registers = cdnaRegisters,
     .lds = cdna4Lds,
     .memory = {4 * MiB, 256 * MiB, 17000, 7000, 6000}},
    {.name = "gfx1100",
     .generation = Generation::RDNA3,
     .computeUnits = 96,
     .chiplets = 1,
     .peakGigahertz = 2.5,
     .loadedGigahertz = 2.5,
     .f16OperationsPerCycle = 512,
     .registers = rdnaRegisters,
     .lds = rdnaLds,
     .memory = {6 * MiB, 96 * MiB, 7100, 3500, 730}},
    {.name = "gfx1201",
     .generation = Generation::RDNA4,
     .computeUnits = 64,
     .chiplets = 1,
     .peakGigahertz = 2.97,
     .loadedGigahertz = 2.97,
     .f16OperationsPerCycle = 1024,
     .registers = rdnaRegisters,
     .lds = rdnaLds,
     .memory = {8 * MiB, 64 * MiB, 5700, 2400, 460}},
};

} // namespace

int Chip::operationsPerCycle(llvm::StringRef type) const {
  if (type == "f64" || type == "i64")
    return isRDNA() ? 8 : generation == Generation::CDNA4 ? 128 : 256;
  if (type == "f32" || type == "i32")
    return 256;
  if (generation == Generation::CDNA4 && (type.starts_with("f4") || type.starts_with("f6")))
    return 4 * f16OperationsPerCycle;
  bool hasFastBytes = generation != Generation::CDNA2 && generation != Generation::RDNA3;
  bool isNativeFp8 =
      type.starts_with("f8") && type.ends_with("FNUZ") == (generation == Generation::CDNA3);
  return f16OperationsPerCycle * (hasFastBytes && (isNativeFp8 || type == "i8") ? 2 : 1);
}

int Chip::residentWorkgroups(int waves, int vectorRegisters, int ldsBytes) const {
  if (vectorRegisters > registers.perWave || ldsBytes > lds.bytesPerWorkgroup)
    return 0;
  int allocated = static_cast<int>(llvm::alignTo(std::max(vectorRegisters, 1), registers.granule));
  int wavesPerSimd = std::min(registers.maxWaves, registers.size / allocated);
  int resident = wavesPerSimd * simdsPerProcessor / waves;
  if (ldsBytes == 0)
    return resident;
  return std::min(resident,
                  lds.bytesPerProcessor / static_cast<int>(llvm::alignTo(ldsBytes, lds.granule)));
}

llvm::ArrayRef<Chip> ck::allChips() { return chips; }

llvm::Expected<const Chip &> ck::findChip(llvm::StringRef name) {
  for (const Chip &chip : chips)
    if (chip.name == name)
      return chip;
  auto names = llvm::map_range(chips, [](const Chip &chip) { return llvm::StringRef(chip.name); });
  return llvm::createStringError("unknown chip '" + name + "'; the known chips are " +
                                 llvm::join(names, ", "));
}
