#include "Sample.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

using namespace ck::sim;
using namespace ck::sim::timing;

/// How many instructions a processor runs in each loop of the longer cut.
static constexpr double budget = 80'000;
static constexpr unsigned leastInnerTrips = 12, leastOuterTrips = 2;

/// How many trips to keep of the inner loops, or of the others. They all get the same number, since
/// the waves of a workgroup may each have a loop of their own and still meet at its barriers.
static unsigned chooseTrips(const FlowGraph &graph, const Path &path, bool inner, unsigned waves) {
  constexpr double leastTripSize = 16;
  double affordable = budget / waves / leastTripSize;
  for (auto [loop, entries] : llvm::zip_equal(graph.loops, path.entries)) {
    double instructions = 0;
    for (unsigned block : loop.blocks.set_bits())
      instructions +=
          path.blocks[block] * static_cast<double>(graph.blocks[block].instructions.size());
    if (loop.isInnermost == inner && instructions * waves > budget * entries)
      affordable = std::min(affordable, budget / waves / instructions * path.blocks[loop.header]);
  }
  // A multiple of four, so that both cuts end on the same side of a double buffer.
  return std::max(static_cast<unsigned>(affordable) / 4 * 4,
                  inner ? leastInnerTrips : leastOuterTrips);
}

static TwoCuts<TripLimits> chooseCuts(const FlowGraph &graph, Path path, unsigned waves) {
  unsigned inner = chooseTrips(graph, path, true, waves);
  for (auto [loop, entries] : llvm::zip_equal(graph.loops, path.entries))
    if (double trips = path.blocks[loop.header]; loop.isInnermost && trips > inner * entries)
      for (unsigned block : loop.blocks.set_bits())
        path.blocks[block] *= inner * entries / trips;
  unsigned outer = chooseTrips(graph, path, false, waves);
  return {{inner, outer}, {inner / 2, outer}};
}

llvm::Expected<Cast> Cast::record(Walker &walker, const Census &census, unsigned residents,
                                  const Figures &figures, BufferTable &buffers) {
  auto trips = chooseCuts(walker.graph, census.longest().path,
                          residents * walker.launch.wavesPerWorkgroup());
  auto recordTwice = [&](uint64_t workgroup, TwoCuts<Recording> &cuts) {
    if (llvm::Error error =
            timing::record(walker, workgroup, trips.longer, figures, buffers).moveInto(cuts.longer))
      return error;
    return timing::record(walker, workgroup, trips.shorter, figures, buffers)
        .moveInto(cuts.shorter);
  };
  Cast cast;
  uint64_t longest = census.longest().workgroup, typical = census.median().workgroup;
  if (llvm::Error error = recordTwice(longest, cast.subject))
    return error;
  if (residents > 1 && typical != longest)
    if (llvm::Error error = recordTwice(typical, cast.companion))
      return error;
  return cast;
}

llvm::SmallVector<const Recording *> Cast::round(Recording TwoCuts<Recording>::*cut,
                                                 unsigned residents) const {
  const TwoCuts<Recording> &other = companion.longer.waves.empty() ? subject : companion;
  llvm::SmallVector<const Recording *> workgroups(residents, &(other.*cut));
  workgroups.back() = &(subject.*cut);
  return workgroups;
}

Measurement::Measurement(const Walker &walker, const Figures &figures,
                         const Surroundings &surroundings, const Cast &cast, unsigned residents,
                         std::vector<Span> *timeline)
    : graph(walker.graph), subject(cast.subject) {
  using Cuts = TwoCuts<Recording>;
  tallies.longer = runProcessor(walker, figures, surroundings, cast.round(&Cuts::longer, residents),
                                residents, timeline);
  auto [longer, shorter] = firstWave();
  cyclesPerInstruction = tallies.longer.cycles / longer->instructions(graph);
  tallies.shorter = longer->blocks == shorter->blocks
                        ? tallies.longer
                        : runProcessor(walker, figures, surroundings,
                                       cast.round(&Cuts::shorter, residents), residents);

  // The extra trips can also delay the subject outside its loops, when older workgroups crowd it
  // out. All of the difference is put down to them.
  auto isCut = [&](size_t block) { return longer->blocks[block] > shorter->blocks[block]; };
  auto cutBlocks = llvm::make_filter_range(llvm::seq(graph.blocks.size()), isCut);
  double unexplained = tallies.longer.cycles - tallies.shorter.cycles;
  for (size_t block : cutBlocks)
    unexplained -= tallies.longer.byBlock[block] - tallies.shorter.byBlock[block];
  double extraInstructions = longer->instructions(graph) - shorter->instructions(graph);
  if (residents > 1)
    for (size_t block : cutBlocks)
      tallies.shorter.byBlock[block] -=
          unexplained / extraInstructions * (longer->blocks[block] - shorter->blocks[block]) *
          static_cast<double>(graph.blocks[block].instructions.size());
}

TwoCuts<const Path *> Measurement::firstWave() const {
  return {&subject.longer.recorded.front(), &subject.shorter.recorded.front()};
}

double Measurement::extrapolate(unsigned block, TwoCuts<double> cost, TwoCuts<const Path *> cuts,
                                const Path &path) const {
  double longer = cuts.longer->blocks[block], shorter = cuts.shorter->blocks[block];
  if (longer <= shorter)
    return longer > 0 ? cost.longer * path.blocks[block] / longer : 0;
  unsigned loop = graph.blocks[block].loops.front();
  double entries = path.entries[loop] / cuts.longer->entries[loop];
  double perVisit = (cost.longer - cost.shorter) / (longer - shorter);
  return entries * cost.longer + (path.blocks[block] - entries * longer) * perVisit;
}

double Measurement::cyclesInBlock(unsigned block, const Path &path) const {
  // A block that the subject never ran is taken to go at its average pace.
  if (firstWave().longer->blocks[block] == 0)
    return cyclesPerInstruction * path.blocks[block] *
           static_cast<double>(graph.blocks[block].instructions.size());
  return extrapolate(block, {tallies.longer.byBlock[block], tallies.shorter.byBlock[block]},
                     firstWave(), path);
}

double Measurement::cycles(const Path &path) const {
  double total = 0;
  for (unsigned block : llvm::seq<unsigned>(graph.blocks.size()))
    total += cyclesInBlock(block, path);
  return std::max(total, path.instructions(graph));
}

double Measurement::cyclesPerVisit(unsigned block) const {
  Path more = *firstWave().longer;
  ++more.blocks[block];
  return cyclesInBlock(block, more) - cyclesInBlock(block, *firstWave().longer);
}

double Measurement::stallCycles(const Instruction &instruction, Stall cause) const {
  auto cost = [&](const Tally &tally) {
    return tally.stalls[instruction.index][static_cast<unsigned>(cause)];
  };
  unsigned block = graph.blockOf(instruction);
  for (auto [longer, shorter, whole] :
       llvm::zip_equal(subject.longer.recorded, subject.shorter.recorded, subject.longer.whole))
    if (whole.blocks[block] > 0)
      return extrapolate(block, {cost(tallies.longer), cost(tallies.shorter)}, {&longer, &shorter},
                         whole);
  return 0;
}
