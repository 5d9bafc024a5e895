// Any bytes may be given to the simulator as code. It must execute them or fault, and not crash.

#include "ck/Simulator/Workgroup.h"

#include "llvm/ADT/StringSet.h"

#include "gtest/gtest.h"

#include <random>

using namespace ck;
using namespace ck::sim;

namespace {

constexpr size_t wordsPerSample = 5;
constexpr size_t samples = 40000;

/// Each sample is an instruction's worth of noise, then zeros and an `s_endpgm`. The opcode bits
/// are uniform. The others are mostly clear, since a reserved bit makes an encoding invalid.
std::vector<uint32_t> makeNoise(const Chip &chip) {
  std::mt19937 random(static_cast<unsigned>(chip.generation));
  auto sparse = [&] {
    uint32_t bits = random();
    for (unsigned thinnings = 1 + random() % 2; thinnings > 0; --thinnings)
      bits &= random();
    return bits;
  };
  std::vector<uint32_t> words;
  for (size_t sample = 0; sample < samples; ++sample) {
    uint32_t end = chip.isRDNA() ? 0xbfb00000 : 0xbf810000;
    uint32_t first = (random() & 0xffff0000) | (sparse() & 0xffff) | (sample % 4 ? 1U << 31 : 0);
    words.insert(words.end(), {first, sparse(), 0, end, end});
  }
  return words;
}

TEST(ArbitraryCode, ExecutesOrFaults) {
  for (const Chip &chip : allChips()) {
    std::vector<uint32_t> words = makeNoise(chip);
    llvm::ArrayRef image(reinterpret_cast<const uint8_t *>(words.data()), words.size() * 4);
    auto program = llvm::cantFail(Program::create(chip, chip.waveSize(), image));
    Memory memory;
    DeviceAddress buffer = llvm::cantFail(memory.allocate(4096)).address;
    Kernel kernel{.waveSize = static_cast<uint32_t>(chip.waveSize()), .scratchBytes = 64};
    SimulatorOptions options;
    KernelLaunch launch{chip,       options, kernel, *program, memory, {1, 1, 1},
                        {64, 1, 1}, 4096,    buffer, buffer,   buffer};
    Workgroup group(launch, Fidelity::Exact);

    llvm::StringSet<> executed;
    for (size_t sample = 0; sample < samples; ++sample) {
      kernel.entryAddress = sample * wordsPerSample * 4;
      group.start(0);
      Wave &wave = group.wave(0);
      // Every pair of scalar registers is a pointer that works.
      for (unsigned number = 0; number < reg::m0; number += 2)
        wave.setPair(number, buffer);
      group.step(wave);
      if (wave.state == Wave::State::Faulted)
        EXPECT_NE(wave.fault.find("wave 0, lane"), std::string::npos) << wave.fault;
      else
        executed.insert(wave.current->mnemonic());
    }
    EXPECT_GT(executed.size(), 400U) << chip.name.str();
  }
}

} // namespace
