// The conversions between float formats that are spelt `v_cvt_[scalef32_][pk_]<to>_<from>`. They
// differ only in which fields of which registers they read and write.

#include "VectorOperation.h"

using namespace ck::sim;

namespace {

/// The index of the source's first element within its register.
unsigned takeSourceIndex(Decoder &decoder, Type from, unsigned elements, bool scaled,
                         unsigned selects) {
  unsigned bits = bitsOf(from);
  if (auto field = takeSelector(decoder, "src0_sel"))
    return field->shift / bits;
  if (decoder.operand(1).range.halves == RegisterRange::highHalf)
    return 16 / bits;
  // Up to two bits of `op_sel` pick one of the groups of elements that a register holds.
  unsigned groups = std::max(32 / (bits * elements), 1U);
  return elements * (scaled || elements == 2 ? selects % groups : decoder.takeInteger("byte_sel"));
}

} // namespace

bool ck::sim::decodeConversion(Decoder &decoder) {
  llvm::StringRef name = decoder.syntax.name;
  if (!name.consume_front("v_cvt_"))
    return false;
  bool scaled = name.consume_front("scalef32_");
  unsigned elements = name.consume_front("pk_") ? 2 : 1;
  std::optional<Type> to = parseType(name.split('_').first);
  std::optional<Type> from = parseType(name.split('_').second);
  if (!to || !from || !isFloat(*to) || !isFloat(*from) || (elements == 1 && bitsOf(*from) > 8))
    return false;

  auto list = decoder.takeList("op_sel");
  list.resize(std::max<size_t>(list.size(), 3));
  unsigned firstSource = takeSourceIndex(decoder, *from, elements, scaled, list[0] | list[1] << 1);
  Operand result = decoder.operand(0);
  bool writesHigh = list.back() || result.range.halves == RegisterRange::highHalf;
  unsigned firstResult = writesHigh * 16 / bitsOf(*to);
  if (*to == Type::F4)
    firstResult += list.size() == 4 ? list[2] * 2 : 0;

  VectorOperation operation;
  bool narrows = bitsOf(*to) < bitsOf(*from);
  const LaneFunction *function = findLaneFunction(!scaled   ? "mov_b32"
                                                  : narrows ? "cvt_scale_down"
                                                            : "cvt_scale_up");
  for (unsigned element = 0; element < elements; ++element) {
    auto &part = operation.parts.emplace_back(VectorOperation::Part{function});
    part.sources.emplace_back(decoder.operand(*from == Type::F32 ? 1 + element : 1), *from,
                              Field::of(*from, firstSource + element));
    if (scaled)
      part.sources.emplace_back(decoder.syntax.operands.back(), Type::U32);
    part.destination = {result.word(element).range, *to, Field::of(*to, firstResult + element)};
  }
  operation.shuffle = LaneShuffle::decode(decoder);
  return operation.bind(decoder, Unit::Vector);
}
