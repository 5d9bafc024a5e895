#include "Trace.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"

using namespace ck;
using namespace llvm;

void ck::writeTraceEvents(json::OStream &out, unsigned process, StringRef kernel,
                          const sim::timing::Estimate &estimate) {
  auto label = [&](StringRef kind, unsigned track, StringRef name) {
    out.value(json::Object{{"ph", "M"},
                           {"name", kind},
                           {"pid", process},
                           {"tid", track},
                           {"args", json::Object{{"name", json::fixUTF8(name)}}}});
  };
  label("process_name", 0, kernel);
  StringMap<unsigned> tracks;
  auto slice = [&](const std::string &trackName, StringRef name, double from, double to,
                   const sim::Instruction &instruction) {
    auto [track, isNew] = tracks.try_emplace(trackName, tracks.size() + 1);
    if (isNew)
      label("thread_name", track->second, trackName);
    // Whole nanoseconds keep neighbours from overlapping once Perfetto has rounded them.
    auto nanoseconds = [&](double cycles) { return std::floor(cycles / estimate.gigahertz); };
    out.object([&] {
      auto time = [&](StringRef key, double value) {
        out.attributeBegin(key);
        out.rawValue(formatv("{0:f3}", value / 1e3).str());
        out.attributeEnd();
      };
      out.attribute("ph", "X");
      out.attribute("name", name);
      out.attribute("pid", process);
      out.attribute("tid", track->second);
      time("ts", nanoseconds(from));
      time("dur", nanoseconds(to) - nanoseconds(from));
      out.attribute("args", json::Object{{"at", instruction.describe()}, {"cycle", from}});
    });
  };

  for (const sim::timing::Span &span : estimate.timeline) {
    const sim::Instruction &instruction = *span.instruction;
    std::string wave =
        formatv("SIMD {0}: workgroup {1}, wave {2}", span.simd, span.workgroup, span.wave);
    if (span.issued > span.reached)
      slice(wave, describe(span.cause), span.reached, span.issued, instruction);
    slice(wave, instruction.mnemonic(), span.issued, span.issued + 1, instruction);
    if (instruction.unit == sim::Unit::Matrix)
      slice(formatv("SIMD {0}: matrix unit", span.simd), instruction.mnemonic(), span.issued,
            span.done, instruction);
  }
}
