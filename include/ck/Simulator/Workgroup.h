// The waves of one workgroup, with their LDS and their barrier.

#ifndef CK_SIMULATOR_WORKGROUP_H
#define CK_SIMULATOR_WORKGROUP_H

#include "ck/Simulator/Wave.h"

namespace ck::sim {

/// Watches a workgroup execute, and reports through `Wave::fail`.
class Observer {
public:
  virtual ~Observer() = default;
  virtual void start() = 0;
  /// Around each instruction, which is `wave.current`.
  virtual void before(Wave &wave) = 0;
  virtual void after(Wave &wave) = 0;
  /// When no wave is running: each has ended or is about to pass a barrier.
  virtual void allArrived() = 0;
};

/// Different workgroups of a launch may run on different threads.
class Workgroup {
public:
  Workgroup(const KernelLaunch &launch, Fidelity fidelity);

  /// Makes this the workgroup with that index, at its first instruction. It may be called again.
  void start(uint64_t index);
  void setObserver(Observer *watcher) { observer = watcher; }

  unsigned waveCount() const { return waves.size(); }
  Wave &wave(unsigned index) { return *waves[index]; }

  /// Executes `wave.next`, for a wave that is running. Results are there at once: when they would
  /// arrive on hardware is the caller's business. A barrier leaves the wave `AtBarrier`, until the
  /// step of the last wave to arrive sets them all running.
  void step(Wave &wave);

  /// Gives each wave up to `budget` instructions. Unless `mayCommunicate`, a wave stops short of an
  /// instruction that communicates with other workgroups.
  void run(uint64_t budget, bool mayCommunicate);
  bool wantsToCommunicate() const;

  /// Whether all waves have ended, or one has faulted.
  bool finished() const;
  /// The fault, if there is one.
  llvm::Error takeError() const;
  uint64_t hashState() const;

private:
  void runWave(Wave &wave, uint64_t stop, bool mayCommunicate);
  void resolveBarrier();
  const Wave *findWave(Wave::State state) const;

  std::vector<uint8_t> lds;
  std::vector<std::unique_ptr<Wave>> waves;
  Observer *observer = nullptr;
};

} // namespace ck::sim

#endif // CK_SIMULATOR_WORKGROUP_H
