// Access to registers by a number that is computed.

#include "Decoder.h"

using namespace ck::sim;
using llvm::StringRef;

namespace {

/// CDNA's way to index registers: the low byte of M0 is added to the chosen operands' numbers.
bool decodeIndexMode(Decoder &decoder) {
  StringRef name = decoder.syntax.name;
  if (name == "s_set_gpr_idx_off")
    return decoder.bind(Unit::Scalar, [](Wave &wave) { wave.indexedOperands = 0; });
  if (name != "s_set_gpr_idx_on")
    return false;
  decoder.take("gpr_idx");
  decoder.define(Operand::ofRegisters(reg::m0));
  Uniform index(decoder.use(0), Type::U32);
  unsigned operands = decoder.immediate >> 8 & 0xf;
  return decoder.bind(Unit::Scalar, [=](Wave &wave) {
    wave.indexedOperands = operands;
    uint32_t &m0 = wave.scalar[reg::m0];
    m0 = (m0 & ~0xf0ffU) | operands << 12 | (index.read(wave) & 0xff);
  });
}

/// The other way: a move in which M0 is added to the number of the source, the destination or both.
bool decodeRelativeMove(Decoder &decoder) {
  StringRef name = decoder.syntax.name;
  if (!name.consume_front("s_movrel") && !name.consume_front("v_movrel"))
    return false;
  StringRef which = name.split('_').first;
  bool movesSource = which.contains('s'), movesDestination = which.contains('d');
  if (name.contains("_2_") || (movesSource && !decoder.operand(1).isRegister()))
    return false;
  // Which register an indexed operand means is not known until it runs.
  RegisterRange from = (movesSource ? decoder.operand(1) : decoder.use(1)).range;
  RegisterRange to = movesDestination ? decoder.operand(0).range : decoder.define(0);
  decoder.use(Operand::ofRegisters(reg::m0));
  Uniform fixed(decoder.operand(1), to.count == 2 ? Type::U64 : Type::U32);
  bool isVector = to.first >= reg::vgpr;
  return decoder.bind(isVector ? Unit::Vector : Unit::Scalar, [=](Wave &wave) {
    // Out of range, a source is the first register and a destination is dropped.
    uint64_t index = wave.scalar[reg::m0], first = isVector ? reg::vgpr : 0;
    uint64_t end = isVector ? reg::vgpr + wave.launch.ordinaryVectorRegisters() : reg::vcc;
    uint64_t source = from.first + index * movesSource,
             target = to.first + index * movesDestination;
    if (movesSource && source + from.count > end)
      source = first;
    if (movesDestination && target + to.count > end)
      return;
    for (unsigned word = 0; !isVector && word < to.count; ++word)
      wave.scalar[target + word] =
          movesSource ? wave.scalar[source + word] : fixed.read(wave) >> word * 32;
    forEachLane(isVector ? wave.exec() : 0, [&](unsigned lane) {
      wave.vector(target)[lane] = source < reg::vgpr ? fixed.read(wave) : wave.vector(source)[lane];
    });
  });
}

} // namespace

bool ck::sim::decodeIndexing(Decoder &decoder) {
  return decodeIndexMode(decoder) || decodeRelativeMove(decoder);
}
