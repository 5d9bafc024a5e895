// The instructions of one kernel, each decoded once.

#ifndef CK_SIMULATOR_PROGRAM_H
#define CK_SIMULATOR_PROGRAM_H

#include "ck/Simulator/Instruction.h"
#include "ck/Target/Chip.h"

#include "llvm/ADT/DenseMap.h"

#include <deque>
#include <memory>
#include <mutex>

namespace ck::sim {

class Program {
public:
  /// `image` is a loaded code object, and must outlive the result.
  static llvm::Expected<std::unique_ptr<Program>> create(const Chip &chip, unsigned waveSize,
                                                         llvm::ArrayRef<uint8_t> image);
  ~Program();

  /// Decodes all that direct branches reach from `offset`. Bytes that are no instruction, and an
  /// instruction that the simulator lacks, become one that faults when executed. Thread-safe.
  const Instruction &at(uint64_t offset);

private:
  class Disassembler;
  Program(const Chip &chip, unsigned waveSize, llvm::ArrayRef<uint8_t> image);

  const Chip &chip;
  unsigned waveSize;
  llvm::ArrayRef<uint8_t> image;
  std::unique_ptr<Disassembler> disassembler;

  std::mutex mutex;
  std::deque<Instruction> instructions;
  llvm::DenseMap<uint32_t, Instruction *> byOffset;
};

} // namespace ck::sim

#endif // CK_SIMULATOR_PROGRAM_H
