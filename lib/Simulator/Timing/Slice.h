// The few instructions that decide where a wave goes and what it addresses.
//
// A trip of a matmul's main loop has hundreds of instructions, of which a handful keep its counter
// and its pointers. Executing only those passes over the trip quickly.

#ifndef CK_LIB_SIMULATOR_TIMING_SLICE_H
#define CK_LIB_SIMULATOR_TIMING_SLICE_H

#include "FlowGraph.h"

#include "ck/Simulator/Launch.h"

namespace ck::sim::timing {

class Slice {
public:
  enum class Goal : uint8_t { Branches, Addresses };

  /// `Addresses` includes what `Branches` needs.
  Slice(const KernelLaunch &launch, const FlowGraph &graph, Goal goal);

  bool contains(const Instruction &instruction) const { return members[instruction.index]; }
  /// The members in a block. Branches and barriers are always among them.
  llvm::ArrayRef<const Instruction *> of(unsigned block) const { return byBlock[block]; }

private:
  llvm::BitVector members;
  std::vector<Instructions> byBlock;
};

} // namespace ck::sim::timing

#endif // CK_LIB_SIMULATOR_TIMING_SLICE_H
