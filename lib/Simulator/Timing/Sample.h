// One processor's worth of workgroups, timed, and what that says about any other workgroup.

#ifndef CK_LIB_SIMULATOR_TIMING_SAMPLE_H
#define CK_LIB_SIMULATOR_TIMING_SAMPLE_H

#include "Census.h"
#include "Processor.h"

namespace ck::sim::timing {

/// A workgroup is recorded and timed twice, the second time with its inner loops half as long. The
/// difference is the cost of a trip in the steady state, free of the loop's start and end.
template <typename T>
struct TwoCuts {
  T longer, shorter;
};

/// The longest workgroup, and a typical one to stand for those that share its processor.
struct Cast {
  TwoCuts<Recording> subject, companion;

  static llvm::Expected<Cast> record(Walker &walker, const Census &census, unsigned residents,
                                     const Figures &figures, BufferTable &buffers);
  /// One round of `residents` workgroups, the subject last.
  llvm::SmallVector<const Recording *> round(Recording TwoCuts<Recording>::*cut,
                                             unsigned residents) const;
};

class Measurement {
public:
  Measurement(const Walker &walker, const Figures &figures, const Surroundings &surroundings,
              const Cast &cast, unsigned residents, std::vector<Span> *timeline = nullptr);

  /// For a workgroup whose first wave takes `path`, with the processor as full as it was here.
  double cycles(const Path &path) const;
  double cyclesInBlock(unsigned block, const Path &path) const;
  /// In the steady state, for a block of an inner loop.
  double cyclesPerVisit(unsigned block) const;
  /// Over all the waves of the subject.
  double stallCycles(const Instruction &instruction, Stall cause) const;

  double shorterCycles() const { return tallies.shorter.cycles; }

private:
  /// From what a block cost over `cuts` to what it would cost over `path`.
  double extrapolate(unsigned block, TwoCuts<double> cost, TwoCuts<const Path *> cuts,
                     const Path &path) const;
  TwoCuts<const Path *> firstWave() const;

  const FlowGraph &graph;
  const TwoCuts<Recording> &subject;
  TwoCuts<Tally> tallies;
  double cyclesPerInstruction;
};

} // namespace ck::sim::timing

#endif // CK_LIB_SIMULATOR_TIMING_SAMPLE_H
