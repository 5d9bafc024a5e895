// Data that passes between the workgroups of a launch.
//
// A flag is a word that a wave writes alone, at device scope. Whoever reads it at device scope
// learns what its writer knew. A workgroup may use bytes that another wrote only if it has learnt
// that the store was waited for, and written back if the chip has several L2s; and it must read
// past its own caches or have invalidated them since. Where workgroups run is never relied on.

#ifndef CK_LIB_SIMULATOR_CHECKS_COHERENCE_H
#define CK_LIB_SIMULATOR_CHECKS_COHERENCE_H

#include "GlobalLog.h"
#include "WaveOrder.h"

#include "llvm/ADT/DenseSet.h"

namespace ck::sim {

class Coherence {
public:
  explicit Coherence(const KernelLaunch &launch) : launch(launch) {}

  /// Whether the launch has written to an allocation, as far as the reviewed logs tell.
  bool isWritten(DeviceAddress allocation) const { return written.contains(allocation); }

  /// Takes the next part of a workgroup's log, and fails at the first race.
  llvm::Error review(uint64_t workgroup, const GlobalLog &log, bool finished);

private:
  /// One instruction's access. Index 0 of `records` stands for none.
  struct Record {
    const Instruction *instruction = nullptr;
    WaveId by{};
    uint32_t number = 0;
    bool isFlag = false;

    bool isAtomic() const { return instruction->memory.kind == MemoryEffect::Kind::Atomic; }
    /// A compare-and-swap loop may start from a plain load: a stale value only costs a retry.
    bool isCompareAndSwap() const {
      return isAtomic() && instruction->mnemonic().contains("cmpswap");
    }
    /// Whether it may meet a load or an atomic at device scope without being ordered.
    bool isRelaxed() const { return isFlag || (isAtomic() && instruction->memory.coherent); }
  };

  /// For each byte: its last writer, what that wrote, and a reader since.
  struct Page {
    static constexpr size_t size = 512;
    std::array<uint32_t, size> writers{};
    std::array<uint8_t, size> values{};
    std::unique_ptr<std::array<uint32_t, size>> readers;
  };

  struct Group {
    std::vector<WaveOrder> waves;
    Knowledge atBarrier;
  };

  /// The access under review.
  struct Visit {
    uint32_t record;
    const Knowledge &known;
    /// What the flags that it reads hold.
    Clock observed;
    std::string fault;
  };

  llvm::Error reviewAccess(WaveOrder &order, const GlobalLog::Event &event,
                           llvm::ArrayRef<Run> runs, const uint8_t *&data);
  template <typename Function>
  void forEachPage(const Run &run, Function function);
  void checkRead(Visit &visit, const Run &run);
  void noteRead(uint32_t record, const Run &run);
  void checkWrite(Visit &visit, const Run &run, const uint8_t *data);

  /// Why an earlier access of another workgroup is not safely before this one; null if it is.
  const char *whyUnpublished(const Record &write, const Knowledge &known) const;
  const char *whyUnreadable(const Record &write, const Record &read, const Knowledge &known) const;
  const char *whyUnwritable(const Record &earlier, const Record &write,
                            const Knowledge &known) const;
  void report(Visit &visit, const Run &run, DeviceAddress address, const Record &earlier,
              const char *reason) const;

  const KernelLaunch &launch;
  std::vector<Record> records{1};
  llvm::DenseMap<uint32_t, Clock> flags;
  llvm::DenseMap<uint64_t, std::unique_ptr<Page>> pages;
  llvm::DenseMap<uint64_t, Group> groups;

  llvm::DenseSet<DeviceAddress> written;
  /// Reads of each allocation that nothing has written yet. Most stay so, and never need pages.
  llvm::DenseMap<DeviceAddress, std::vector<std::pair<uint32_t, Run>>> earlyReads;
};

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_CHECKS_COHERENCE_H
