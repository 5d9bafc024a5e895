// The figures of each supported GPU: one table row per chip.

#ifndef CK_TARGET_CHIP_H
#define CK_TARGET_CHIP_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <cstdint>

namespace ck {

/// Chips of one generation share an instruction set. GCN 5.1 adds dot products to GCN 5.
enum class Generation : uint8_t { GCN5, GCN51, CDNA1, CDNA2, CDNA3, CDNA4, RDNA3, RDNA4 };

/// The vector register file of one SIMD, counted in registers per lane.
struct RegisterFile {
  int size;
  /// The most that one wave can take. CDNA1 gives it as many accumulation registers again.
  int perWave;
  int granule;
  int maxWaves;
};

struct LocalMemory {
  int bytesPerWorkgroup;
  int bytesPerProcessor;
  int granule;
  int banks;
};

/// Capacities in bytes; sustained bandwidths for the whole device in bytes per nanosecond.
struct MemorySystem {
  int64_t l2BytesPerChiplet;
  int64_t lastLevelBytes;
  double l2Bandwidth;
  double lastLevelBandwidth;
  double dramBandwidth;
};

struct Chip {
  llvm::StringLiteral name;
  Generation generation;
  int computeUnits;
  /// Dies with an L2 of their own. Workgroups are dealt to them in rotation.
  int chiplets;
  double peakGigahertz;
  /// The clock that the chip holds while its matrix units are fully busy.
  double loadedGigahertz;
  RegisterFile registers;
  LocalMemory lds;
  MemorySystem memory;

  bool isRDNA() const { return generation >= Generation::RDNA3; }
  /// Whether matrix instructions can add in ordinary registers, and the two kinds share one file.
  bool hasUnifiedRegisters() const { return generation >= Generation::CDNA2 && !isRDNA(); }
  /// The wave size that the compiler uses.
  int waveSize() const { return isRDNA() ? 32 : 64; }
  /// A processor is what a workgroup runs on: a compute unit on CDNA, a pair of them on RDNA.
  int computeUnitsPerProcessor() const { return isRDNA() ? 2 : 1; }
  static constexpr int simdsPerProcessor = 4;

  /// The peak per compute unit for inputs of `type`, as MLIR spells it, or "xf32". A multiply-add
  /// counts as two. A narrow type that the chip lacks runs as f16.
  int operationsPerCycle(llvm::StringRef type) const;

  /// How many workgroups with these needs fit one processor together; zero if none does.
  int residentWorkgroups(int waves, int vectorRegisters, int ldsBytes) const;
};

llvm::ArrayRef<Chip> allChips();

/// Fails with a message that lists the known chips.
llvm::Expected<const Chip &> findChip(llvm::StringRef name);

} // namespace ck

#endif // CK_TARGET_CHIP_H
