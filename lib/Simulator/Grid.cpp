// Runs a grid in rounds, so that no result depends on the number of host threads.
//
// In each round all resident workgroups run in parallel, each for a bounded time, and stop short of
// any instruction that communicates with other workgroups. Those that stopped then take turns, in
// dispatch order, on one thread.

#include "Checks/Checker.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/ThreadPool.h"
#include "llvm/Support/xxhash.h"

#include <thread>

using namespace ck;
using namespace ck::sim;

namespace {

/// Instructions per wave in a round's parallel part, and in a turn.
constexpr uint64_t sliceLength = 1 << 16;
constexpr uint64_t turnLength = 512;
/// Hashing every resident workgroup is dear, so it starts only after this many idle rounds.
constexpr unsigned idleRoundsBeforeHashing = 4;
/// How long a kernel may wait for the host, as `printf` does, before that counts as a deadlock.
constexpr std::chrono::milliseconds hostPatience(10000), hostPollInterval(1);

/// A seeded permutation of [0, count), which needs no table: a Feistel network over the next even
/// power of two, applied until the result is in range.
uint64_t shuffled(uint64_t position, uint64_t count, uint64_t seed) {
  if (seed == 0)
    return position;
  unsigned bits = llvm::divideCeil(llvm::Log2_64_Ceil(count) + 1, 2);
  uint64_t mask = llvm::maskTrailingOnes<uint64_t>(bits);
  do {
    for (uint64_t round = 0; round < 4; ++round) {
      const uint64_t key[] = {seed, round, position & mask};
      uint64_t mixed = llvm::xxh3_64bits({reinterpret_cast<const uint8_t *>(key), sizeof key});
      position = (position & mask) << bits | ((position >> bits ^ mixed) & mask);
    }
  } while (position >= count);
  return position;
}

/// What a workgroup needs while it runs. It is large, so finished workgroups pass it on.
struct Machine {
  Machine(const KernelLaunch &launch, const Coherence *coherence)
      : group(launch, coherence ? Fidelity::Checked : Fidelity::Exact) {
    if (coherence)
      group.setObserver(&checker.emplace(group, *coherence));
  }

  Workgroup group;
  std::optional<Checker> checker;
};

struct Resident {
  uint64_t index;
  std::unique_ptr<Machine> machine;
  bool finished = false;
  bool changedMemory = false;
  std::string fault;
  /// What it did to global memory, until the coherence check has read that.
  GlobalLog log;
};

class Grid {
public:
  explicit Grid(const KernelLaunch &launch)
      : launch(launch), options(launch.options), pool(llvm::hardware_concurrency(options.threads)),
        count(options.lastWorkgroups ? std::min(options.lastWorkgroups, launch.workgroups())
                                     : launch.workgroups()) {
    unsigned wgps = llvm::divideCeil(launch.computeUnits(),
                                     static_cast<unsigned>(launch.chip.computeUnitsPerWgp()));
    capacity = uint64_t{wgps} * launch.workgroupsPerWgp();
    if (options.residentWorkgroups)
      capacity = std::min<uint64_t>(capacity, options.residentWorkgroups);
    if (options.checks)
      coherence.emplace(launch);
  }

  /// A race comes first, since it may be the cause of a later fault. It does not end the launch, so
  /// that the workgroups which check a kernel's tables still get to run.
  llvm::Error run() {
    llvm::Error fault = runWorkgroups();
    if (firstRace.empty())
      return fault;
    llvm::consumeError(std::move(fault));
    return llvm::createStringError(firstRace);
  }

private:
  llvm::Error runWorkgroups() {
    if (llvm::Error stop = watch(/*isStart=*/true))
      return stop;
    while (started < count || !residents.empty()) {
      for (; started < count && residents.size() < capacity; ++started)
        residents.push_back({launch.workgroups() - count + shuffled(started, count, options.seed)});
      if (llvm::Error stop = runSlices())
        return stop;
      for (Resident &resident : residents)
        if (llvm::Error error = review(resident))
          return error;
      if (llvm::Error error = takeTurns())
        return error;
      if (isDeadlocked())
        return reportDeadlock();
      llvm::erase_if(residents, [](const Resident &resident) { return resident.finished; });
    }
    return llvm::Error::success();
  }

  llvm::Error watch(bool isStart = false) const {
    return options.watcher ? options.watcher({isStart, finished, count}) : llvm::Error::success();
  }

  /// It fails if the watcher does.
  llvm::Error runSlices() {
    std::atomic<size_t> next = 0;
    std::atomic<bool> faulted = false;
    // Workgroups are taken in order, so all before a faulty one still run and the first is found.
    auto work = [&](bool watches) -> llvm::Error {
      for (size_t position = 0; !faulted && (position = next++) < residents.size();) {
        advance(residents[position], sliceLength, false);
        if (!residents[position].fault.empty())
          faulted = true;
        if (llvm::Error stop = watches ? watch() : llvm::Error::success()) {
          faulted = true;
          return stop;
        }
      }
      return llvm::Error::success();
    };
    for (size_t helper = 1; helper < std::min<size_t>(pool.getMaxConcurrency(), residents.size());
         ++helper)
      pool.async([&] { cantFail(work(/*watches=*/false)); });
    llvm::Error stop = work(/*watches=*/true);
    pool.wait();
    return stop;
  }

  llvm::Error takeTurns() {
    for (Resident &resident : residents) {
      if (resident.finished || !resident.machine->group.wantsToCommunicate())
        continue;
      advance(resident, turnLength, true);
      if (llvm::Error error = review(resident))
        return error;
    }
    return llvm::Error::success();
  }

  void advance(Resident &resident, uint64_t budget, bool mayCommunicate) {
    if (!resident.machine) {
      resident.machine = obtainMachine();
      resident.machine->group.start(resident.index);
    }
    Machine &machine = *resident.machine;
    Workgroup &group = machine.group;
    group.run(budget, mayCommunicate);

    for (unsigned index = 0; index < group.waveCount(); ++index) {
      Wave &wave = group.wave(index);
      resident.changedMemory |= std::exchange(wave.changedMemory, false);
      if (options.instructionLimit && wave.executed >= options.instructionLimit)
        wave.fail("the wave has reached the limit of " + llvm::Twine(options.instructionLimit) +
                  " instructions");
    }
    if (machine.checker)
      resident.log = machine.checker->takeLog();
    resident.fault = llvm::toString(group.takeError());
    resident.finished = group.finished();
    if (resident.finished) {
      ++finished;
      std::scoped_lock lock(mutex);
      spares.push_back(std::move(resident.machine));
    }
  }

  std::unique_ptr<Machine> obtainMachine() {
    if (std::scoped_lock lock(mutex); !spares.empty())
      return spares.pop_back_val();
    return std::make_unique<Machine>(launch, coherence ? &*coherence : nullptr);
  }

  llvm::Error review(Resident &resident) {
    if (coherence)
      if (llvm::Error error = coherence->review(resident.index, std::exchange(resident.log, {}),
                                                resident.finished)) {
        std::string race = llvm::toString(std::move(error));
        if (firstRace.empty())
          firstRace = race;
      }
    if (!resident.fault.empty())
      return llvm::createStringError(resident.fault);
    return llvm::Error::success();
  }

  /// A round is a function of the state before it, so a state that recurs will recur for ever.
  bool isDeadlocked() {
    bool progressed = false;
    for (Resident &resident : residents)
      progressed |= std::exchange(resident.changedMemory, false) || resident.finished;
    if (progressed) {
      idleRounds = 0;
      idleStates.clear();
      waitedForHost = {};
      return false;
    }
    if (++idleRounds < idleRoundsBeforeHashing)
      return false;
    uint64_t state = 0;
    for (const Resident &resident : residents)
      state = llvm::hash_combine(state, resident.machine->group.hashState());
    if (idleStates.insert(state >> 1).second)
      return false;
    if (!launch.memory.isOpenToHost() || waitedForHost >= hostPatience)
      return true;
    std::this_thread::sleep_for(hostPollInterval);
    waitedForHost += hostPollInterval;
    return false;
  }

  llvm::Error reportDeadlock() {
    Workgroup &group = residents.front().machine->group;
    unsigned index = 0;
    while (group.wave(index).state != Wave::State::Running)
      ++index;
    Wave &wave = group.wave(index);
    wave.fail(*wave.next, llvm::countr_zero(wave.exec()) % maxLanes,
              llvm::formatv("deadlock: the wave loops for ever, and no resident workgroup makes "
                            "progress ({0} resident, {1} not yet started)",
                            residents.size(), count - started));
    return group.takeError();
  }

  const KernelLaunch &launch;
  const SimulatorOptions &options;
  llvm::DefaultThreadPool pool;
  std::optional<Coherence> coherence;
  std::string firstRace;

  const uint64_t count;
  uint64_t capacity = 0;
  uint64_t started = 0;
  std::atomic<uint64_t> finished = 0;
  std::vector<Resident> residents;

  std::mutex mutex;
  llvm::SmallVector<std::unique_ptr<Machine>> spares;

  unsigned idleRounds = 0;
  llvm::DenseSet<uint64_t> idleStates;
  std::chrono::milliseconds waitedForHost{};
};

} // namespace

llvm::Error sim::runGrid(const KernelLaunch &launch) { return Grid(launch).run(); }
