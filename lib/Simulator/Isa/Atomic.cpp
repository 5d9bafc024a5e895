// The read-modify-write operations, which every address space shares.

#include "Arithmetic.h"
#include "Floats.h"
#include "Transfer.h"

#include "llvm/ADT/StringSwitch.h"

#include <cmath>
#include <cstring>

using namespace ck::sim;
using llvm::bit_cast;
using llvm::StringRef;
using Function = AtomicUpdate::Function;

namespace {

/// `T` is the type that the operation works in; memory holds its bits.
template <typename T, auto Operation>
u64 typed(u64 old, u64 data, u64) {
  using Bits = std::conditional_t<sizeof(T) == 8, u64, u32>;
  auto value = [](u64 bits) { return bit_cast<T>(static_cast<Bits>(bits)); };
  return bit_cast<Bits>(static_cast<T>(Operation(value(old), value(data))));
}

template <typename T>
Function orderedOperation(StringRef name) {
  return llvm::StringSwitch<Function>(name)
      .Case("min", typed<T, [](T a, T b) { return std::isnan(a) || b < a ? b : a; }>)
      .Case("max", typed<T, [](T a, T b) { return std::isnan(a) || a < b ? b : a; }>)
      .Default(nullptr);
}

template <typename T>
Function floatOperation(StringRef name) {
  name.consume_back("_num");
  return name == "add" ? typed<T, std::plus<>{}> : orderedOperation<T>(name);
}

template <Format Half>
u64 addPairs(u64 old, u64 data, u64) {
  auto sum = [&](unsigned shift) {
    return encodeFloat(Half, decodeFloat(Half, old >> shift) + decodeFloat(Half, data >> shift));
  };
  return sum(16) << 16 | sum(0);
}

/// The operands are zero-extended and the result is truncated, so these serve both widths.
Function unsignedOperation(StringRef name) {
  return llvm::StringSwitch<Function>(name)
      .Case("add", [](u64 old, u64 data, u64) { return old + data; })
      .Case("sub", [](u64 old, u64 data, u64) { return old - data; })
      .Case("rsub", [](u64 old, u64 data, u64) { return data - old; })
      .Cases({"csub", "sub_clamp"},
             [](u64 old, u64 data, u64) { return old - std::min(old, data); })
      .Case("cond_sub", [](u64 old, u64 data, u64) { return old >= data ? old - data : old; })
      .Case("inc", [](u64 old, u64 data, u64) { return old >= data ? 0 : old + 1; })
      .Case("dec", [](u64 old, u64 data, u64) { return old == 0 || old > data ? data : old - 1; })
      .Case("and", [](u64 old, u64 data, u64) { return old & data; })
      .Case("or", [](u64 old, u64 data, u64) { return old | data; })
      .Case("xor", [](u64 old, u64 data, u64) { return old ^ data; })
      .Cases({"swap", "wrxchg", "storexchg"}, [](u64, u64 data, u64) { return data; })
      .Cases({"cmpswap", "cmpst", "cmpstore"},
             [](u64 old, u64 data, u64 compare) { return old == compare ? data : old; })
      .Default(orderedOperation<u64>(name));
}

Function findOperation(StringRef name, Type type) {
  switch (type) {
  case Type::F16:
    return name == "pk_add" ? addPairs<Format::F16> : nullptr;
  case Type::BF16:
    return name == "pk_add" ? addPairs<Format::BF16> : nullptr;
  case Type::F32:
    return floatOperation<f32>(name);
  case Type::F64:
    return floatOperation<f64>(name);
  case Type::I32:
    return orderedOperation<i32>(name);
  case Type::I64:
    return orderedOperation<i64>(name);
  case Type::U32:
  case Type::U64:
    return unsignedOperation(name);
  default:
    return nullptr;
  }
}

u32 &wordOf(Wave &wave, unsigned number, unsigned lane) {
  return number < reg::vgpr ? wave.scalar[number] : wave.vector(number)[lane];
}

} // namespace

std::optional<AtomicUpdate> AtomicUpdate::parse(StringRef name) {
  std::optional<Type> type = parseType(name.rsplit('_').second);
  if (type) {
    name = name.rsplit('_').first;
  } else { // CDNA's spelling for integers.
    bool wide = name.consume_back("_x2"), isSigned = name == "smin" || name == "smax";
    type = isSigned ? (wide ? Type::I64 : Type::I32) : (wide ? Type::U64 : Type::U32);
    if (name.ends_with("min") || name.ends_with("max"))
      name = name.take_back(3);
  }
  AtomicUpdate update{.bytes = bitsOf(*type) == 64 ? 8U : 4U,
                      .function = findOperation(name, *type),
                      .compares = name.starts_with("cmp")};
  return update.function ? std::optional(update) : std::nullopt;
}

void AtomicUpdate::readFrom(Decoder &decoder, const Operand &source) {
  data = decoder.use(source).range.first;
  compare = compares ? data + bytes / 4 : data;
}

void AtomicUpdate::apply(Wave &wave, Access &access, LaneMask lanes) const {
  access.reads = access.writes = true;
  HostPointers host;
  if (!locate(wave, access, host))
    return;
  forEachLane(lanes, [&](unsigned lane) {
    auto read = [&](unsigned first) {
      return llvm::Make_64(bytes == 8 ? wordOf(wave, first + 1, lane) : 0,
                           wordOf(wave, first, lane));
    };
    u64 old = 0;
    if (access.lanes >> lane & 1) {
      std::memcpy(&old, host[lane], bytes);
      u64 updated = function(old, read(data), read(compare));
      access.changed |= LaneMask{std::memcmp(host[lane], &updated, bytes) != 0} << lane;
      std::memcpy(host[lane], &updated, bytes);
      std::memcpy(access.dataOf(lane), &updated, bytes);
    }
    for (unsigned word = 0; word < result.count; ++word)
      wordOf(wave, result.first + word, lane) = old >> word * 32;
  });
  wave.changedMemory |= access.changed && access.space == Access::Space::Global;
}
