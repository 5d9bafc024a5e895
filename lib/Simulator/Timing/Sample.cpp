#include "Sample.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

using namespace ck::sim;
using namespace ck::sim::timing;

/// How many instructions a processor runs in each loop of the longer cut.
static constexpr double budget = 80'000;
static constexpr unsigned leastInnerTrips = 12, leastOuterTrips = 2;

static TwoCuts<std::vector<unsigned>> chooseTrips(const FlowGraph &graph, Path path,
                                                  unsigned waves) {
  TwoCuts<std::vector<unsigned>> trips;
  for (auto [loop, entries] : llvm::zip_equal(graph.loops, path.entries)) {
    double visits = std::max(path.blocks[loop.header], 1.0), perTrip = 0;
    for (unsigned block : loop.blocks.set_bits())
      perTrip += path.blocks[block] / visits *
                 static_cast<double>(graph.blocks[block].instructions.size());
    // A multiple of four, so that both cuts end on the same side of a double buffer.
    auto affordable = static_cast<unsigned>(budget / waves / std::max(perTrip, 16.0));
    unsigned kept =
        std::max(affordable / 4 * 4, loop.isInnermost ? leastInnerTrips : leastOuterTrips);
    trips.longer.push_back(kept);
    trips.shorter.push_back(loop.isInnermost ? kept / 2 : kept);
    // Inner loops come first, so the loops around this one see it as it is cut.
    for (unsigned block : loop.blocks.set_bits())
      path.blocks[block] *= std::min(1.0, kept * entries / visits);
  }
  return trips;
}

llvm::Expected<Cast> Cast::record(Walker &walker, const Census &census, unsigned residents,
                                  const Figures &figures, BufferTable &buffers) {
  auto trips = chooseTrips(walker.graph, census.longest().path,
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
