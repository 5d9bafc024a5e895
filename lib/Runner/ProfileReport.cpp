// A profile as text and as JSON.

#include "Profile.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace ck;
using namespace ck::sim::timing;
using namespace llvm;

namespace {

/// What a kernel or a whole call does, and in how long.
struct Rate {
  explicit Rate(const Profile &profile)
      : microseconds(profile.microseconds), work(profile.work), floor(profile.floor) {}
  explicit Rate(const KernelProfile &kernel)
      : microseconds(kernel.microseconds), work(Work::of(*kernel.launch)), floor(kernel.floor) {}

  double teraflops() const { return work.totalOperations() / microseconds / 1e6; }
  double terabytesPerSecond() const { return work.bytes / microseconds / 1e6; }

  double microseconds;
  Work work;
  std::optional<Floor> floor;
};

std::string printSizes(const std::array<uint32_t, 3> &sizes) {
  return printShape({sizes[0], sizes[1], sizes[2]});
}

void printRate(const Rate &rate, raw_ostream &out) {
  out << formatv("{0:f2} us", rate.microseconds);
  if (rate.teraflops() > 0)
    out << formatv(", {0:f1} TFLOPS", rate.teraflops());
  if (rate.floor)
    out << formatv(", {0:p1} of the floor, which {1} sets",
                   rate.floor->microseconds / rate.microseconds,
                   rate.floor->isBoundByMemory ? "DRAM" : "arithmetic");
  out << "\n";
}

void printSites(StringRef title, ArrayRef<Site> sites, bool withCause, raw_ostream &out) {
  constexpr size_t mostSites = 10;
  if (!sites.empty())
    out << "  " << title << ":\n";
  for (const Site &site : sites.take_front(mostSites))
    out << formatv("  {0,7:p1}  {1,-8:x}{2,-27}{3}\n", site.share, site.offset,
                   withCause ? describe(site.cause) : "bank conflict", site.text);
}

void printEstimate(const Estimate &estimate, const Chip &chip, raw_ostream &out) {
  out << formatv("  {0:f0} cycles at {1:f2} GHz and the launch; {2} workgroups resident per {3}\n",
                 estimate.cycles, estimate.gigahertz, estimate.residentWorkgroups, chip.wgpName());
  out << formatv("  matrix units {0:p1} busy\n", estimate.matrixBusy);
  if (const std::optional<MainLoop> &loop = estimate.mainLoop)
    out << formatv(
        "  main loop at {0:x}: {1:f0} trips of {2:f0} cycles, matrix units {3:p1} busy\n",
        loop->offset, loop->trips, loop->cyclesPerTrip, loop->matrixBusy);
  out << formatv("  loads take {0:f1} MB from L2, {1:f1} MB from beyond it, {2:f1} MB from DRAM\n",
                 estimate.l2Bytes / 1e6, estimate.lastLevelBytes / 1e6, estimate.dramBytes / 1e6);
  out << formatv("  bank conflicts take {0:p1} of the LDS cycles\n", estimate.bankConflicts);
  printSites("conflicts, as a share of the LDS cycles", estimate.conflicts, false, out);
  printSites("stalls, as a share of the waves' time", estimate.stalls, true, out);
}

void writeRate(const Rate &rate, json::OStream &out) {
  out.attribute("microseconds", rate.microseconds);
  if (rate.teraflops() > 0)
    out.attribute("tflops", rate.teraflops());
  if (rate.terabytesPerSecond() > 0)
    out.attribute("terabytes_per_second", rate.terabytesPerSecond());
  if (rate.floor) {
    out.attribute("floor_microseconds", rate.floor->microseconds);
    out.attribute("floor_share", rate.floor->microseconds / rate.microseconds);
    out.attribute("floor_bound", rate.floor->isBoundByMemory ? "dram" : "arithmetic");
  }
}

void writeSites(StringRef key, ArrayRef<Site> sites, bool withCause, json::OStream &out) {
  out.attributeArray(key, [&] {
    for (const Site &site : sites)
      out.object([&] {
        out.attribute("offset", site.offset);
        out.attribute("instruction", site.text);
        if (withCause)
          out.attribute("cause", describe(site.cause));
        out.attribute("share", site.share);
      });
  });
}

void writeEstimate(const Estimate &estimate, json::OStream &out) {
  out.attribute("cycles", std::llround(estimate.cycles));
  out.attribute("gigahertz", estimate.gigahertz);
  out.attribute("resident_workgroups", estimate.residentWorkgroups);
  out.attribute("matrix_busy", estimate.matrixBusy);
  out.attribute("matrix_operations", std::round(estimate.matrixOperations));
  if (const std::optional<MainLoop> &loop = estimate.mainLoop)
    out.attribute("main_loop", json::Object{{"offset", loop->offset},
                                            {"trips", loop->trips},
                                            {"cycles_per_trip", loop->cyclesPerTrip},
                                            {"matrix_busy", loop->matrixBusy}});
  out.attribute("l2_bytes", std::round(estimate.l2Bytes));
  out.attribute("last_level_bytes", std::round(estimate.lastLevelBytes));
  out.attribute("dram_bytes", std::round(estimate.dramBytes));
  out.attribute("bank_conflict_share", estimate.bankConflicts);
  writeSites("bank_conflicts", estimate.conflicts, false, out);
  writeSites("stalls", estimate.stalls, true, out);
}

} // namespace

void ck::printProfile(const Profile &profile, raw_ostream &out) {
  out << formatv("{0} on {1} ({2}), {3}: ", profile.name, profile.device, profile.chip,
                 profile.isModelled ? "modelled" : "measured");
  printRate(Rate(profile), out);
  for (const KernelProfile &kernel : profile.kernels) {
    const CallLaunch &launch = *kernel.launch;
    out << formatv("kernel {0}, grid {1}, block {2}: ", launch.kernel, printSizes(launch.grid),
                   printSizes(launch.block));
    printRate(Rate(kernel), out);
    if (kernel.estimate)
      printEstimate(*kernel.estimate, cantFail(findChip(profile.chip)), out);
  }
}

void ck::printProfileAsJson(const Profile &profile, raw_ostream &stream) {
  json::OStream out(stream, 2);
  out.object([&] {
    out.attribute("device", profile.device);
    out.attribute("chip", profile.chip);
    out.attribute("modelled", profile.isModelled);
    writeRate(Rate(profile), out);
    if (profile.device == "sim") {
      double cycles = 0;
      for (const KernelProfile &kernel : profile.kernels)
        cycles += kernel.estimate->cycles;
      out.attribute("cycles", std::llround(cycles));
    }
    out.attributeArray("kernels", [&] {
      for (const KernelProfile &kernel : profile.kernels)
        out.object([&] {
          out.attribute("name", json::fixUTF8(kernel.launch->kernel));
          if (kernel.launch->line > 0)
            out.attribute("line", kernel.launch->line);
          out.attribute("grid", json::Array(kernel.launch->grid));
          out.attribute("block", json::Array(kernel.launch->block));
          writeRate(Rate(kernel), out);
          if (kernel.estimate)
            writeEstimate(*kernel.estimate, out);
        });
    });
  });
  stream << "\n";
}
