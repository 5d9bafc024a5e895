// The scalar ALU's integer instructions.

#include "Arithmetic.h"
#include "Decoder.h"

#include "llvm/ADT/StringSwitch.h"

using namespace ck::sim;
using llvm::StringRef;

namespace {

using Values = std::array<u64, 3>;

struct ScalarFunction {
  Signature signature;
  Flagged<u64> (*apply)(const Values &);
};

/// A `bool` parameter is SCC, as is the flag of a `Flagged` result. Any other parameter that the
/// instruction has no operand for comes first, and is the destination's old value.
template <typename Lambda, typename Result, typename... Inputs>
constexpr ScalarFunction adapt(Result (Lambda::*)(Inputs...) const) {
  return {Signature::of<Result, Inputs...>(), [](const Values &values) {
            return [&]<size_t... I>(std::index_sequence<I...>) -> Flagged<u64> {
              Result result = Lambda()(static_cast<Inputs>(values[I])...);
              if constexpr (isFlagged<Result>)
                return {static_cast<u64>(result.value), result.flag};
              else
                return {static_cast<u64>(result), false};
            }(std::index_sequence_for<Inputs...>());
          }};
}

struct Entry {
  template <typename Lambda>
  constexpr Entry(llvm::StringLiteral names, Lambda)
      : names(names), function(adapt(&Lambda::operator())) {}

  llvm::StringLiteral names;
  ScalarFunction function;
};

template <typename T>
Flagged<T> nonZero(T value) {
  return {value, value != 0};
}

Flagged<i32> checkOverflow(i64 value) { return {static_cast<i32>(value), !llvm::isInt<32>(value)}; }

Flagged<u32> shiftAndAdd(u32 a, u32 shift, u32 b) {
  u64 sum = (u64{a} << shift) + b;
  return {static_cast<u32>(sum), sum >> 32 != 0};
}

template <typename T>
Flagged<T> field(T value, u32 spec) {
  return nonZero(extractField(value, spec & (sizeof(T) * 8 - 1), spec >> 16 & 0x7f));
}

constexpr Entry instructions[] = {
    {"mov_b32 movk_i32", [](u32 a) { return a; }},
    {"mov_b64", [](u64 a) { return a; }},
    {"cmov_b32 cmovk_i32", [](u32 old, u32 a, bool scc) { return scc ? a : old; }},
    {"cmov_b64", [](u64 old, u64 a, bool scc) { return scc ? a : old; }},
    {"cselect_b32", [](u32 a, u32 b, bool scc) { return scc ? a : b; }},
    {"cselect_b64", [](u64 a, u64 b, bool scc) { return scc ? a : b; }},

    {"add_u32 add_co_u32", [](u32 a, u32 b) { return addWithCarry(a, b, false); }},
    {"sub_u32 sub_co_u32", [](u32 a, u32 b) { return subtractWithBorrow(a, b, false); }},
    {"addc_u32 add_co_ci_u32", [](u32 a, u32 b, bool scc) { return addWithCarry(a, b, scc); }},
    {"subb_u32 sub_co_ci_u32",
     [](u32 a, u32 b, bool scc) { return subtractWithBorrow(a, b, scc); }},
    {"add_i32 add_co_i32 addk_i32 addk_co_i32",
     [](i32 a, i32 b) { return checkOverflow(i64{a} + b); }},
    {"sub_i32 sub_co_i32", [](i32 a, i32 b) { return checkOverflow(i64{a} - b); }},
    {"add_nc_u64", [](u64 a, u64 b) { return a + b; }},
    {"sub_nc_u64", [](u64 a, u64 b) { return a - b; }},
    {"lshl1_add_u32", [](u32 a, u32 b) { return shiftAndAdd(a, 1, b); }},
    {"lshl2_add_u32", [](u32 a, u32 b) { return shiftAndAdd(a, 2, b); }},
    {"lshl3_add_u32", [](u32 a, u32 b) { return shiftAndAdd(a, 3, b); }},
    {"lshl4_add_u32", [](u32 a, u32 b) { return shiftAndAdd(a, 4, b); }},
    {"mul_i32 mulk_i32", [](u32 a, u32 b) { return a * b; }},
    {"mul_u64", [](u64 a, u64 b) { return a * b; }},
    {"mul_hi_u32", [](u32 a, u32 b) { return llvm::Hi_32(u64{a} * b); }},
    {"mul_hi_i32", [](i32 a, i32 b) { return llvm::Hi_32(i64{a} * b); }},
    {"abs_i32", [](i32 a) { return nonZero<u32>(std::abs(i64{a})); }},
    {"absdiff_i32",
     [](u32 a, u32 b) { return nonZero<u32>(std::abs(llvm::SignExtend64<32>(a - b))); }},
    {"min_i32", [](i32 a, i32 b) { return Flagged<i32>{std::min(a, b), a < b}; }},
    {"min_u32", [](u32 a, u32 b) { return Flagged<u32>{std::min(a, b), a < b}; }},
    {"max_i32", [](i32 a, i32 b) { return Flagged<i32>{std::max(a, b), a > b}; }},
    {"max_u32", [](u32 a, u32 b) { return Flagged<u32>{std::max(a, b), a > b}; }},

    {"not_b32", [](u32 a) { return nonZero(~a); }},
    {"not_b64", [](u64 a) { return nonZero(~a); }},
    {"lshl_b32", [](u32 a, u32 n) { return nonZero(a << (n & 31)); }},
    {"lshl_b64", [](u64 a, u32 n) { return nonZero(a << (n & 63)); }},
    {"lshr_b32", [](u32 a, u32 n) { return nonZero(a >> (n & 31)); }},
    {"lshr_b64", [](u64 a, u32 n) { return nonZero(a >> (n & 63)); }},
    {"ashr_i32", [](i32 a, u32 n) { return nonZero(a >> (n & 31)); }},
    {"ashr_i64", [](i64 a, u32 n) { return nonZero(a >> (n & 63)); }},
    {"bfe_u32", [](u32 a, u32 spec) { return field(a, spec); }},
    {"bfe_i32", [](i32 a, u32 spec) { return field(a, spec); }},
    {"bfe_u64", [](u64 a, u32 spec) { return field(a, spec); }},
    {"bfe_i64", [](i64 a, u32 spec) { return field(a, spec); }},
    {"bfm_b32", [](u32 width, u32 n) { return ((1U << (width & 31)) - 1) << (n & 31); }},
    {"bfm_b64", [](u32 width, u32 n) { return ((u64{1} << (width & 63)) - 1) << (n & 63); }},
    {"brev_b32", [](u32 a) { return llvm::reverseBits(a); }},
    {"brev_b64", [](u64 a) { return llvm::reverseBits(a); }},
    {"bitreplicate_b64_b32",
     [](u32 a) {
       u64 doubled = 0;
       forEachLane(a, [&](unsigned bit) { doubled |= u64{3} << 2 * bit; });
       return doubled;
     }},
    {"bcnt0_i32_b32", [](u32 a) { return nonZero<u32>(llvm::popcount(~a)); }},
    {"bcnt0_i32_b64", [](u64 a) { return nonZero<u32>(llvm::popcount(~a)); }},
    {"bcnt1_i32_b32", [](u32 a) { return nonZero<u32>(llvm::popcount(a)); }},
    {"bcnt1_i32_b64", [](u64 a) { return nonZero<u32>(llvm::popcount(a)); }},
    {"ff0_i32_b32", [](u32 a) { return trailingZeros(~a); }},
    {"ff0_i32_b64", [](u64 a) { return trailingZeros(~a); }},
    {"ff1_i32_b32 ctz_i32_b32", [](u32 a) { return trailingZeros(a); }},
    {"ff1_i32_b64 ctz_i32_b64", [](u64 a) { return trailingZeros(a); }},
    {"flbit_i32_b32 clz_i32_u32", [](u32 a) { return leadingZeros(a); }},
    {"flbit_i32_b64 clz_i32_u64", [](u64 a) { return leadingZeros(a); }},
    {"flbit_i32 cls_i32", [](i32 a) { return leadingSigns(a); }},
    {"flbit_i32_i64 cls_i32_i64", [](i64 a) { return leadingSigns(a); }},
    {"bitset0_b32", [](u32 old, u32 n) { return old & ~(1U << (n & 31)); }},
    {"bitset1_b32", [](u32 old, u32 n) { return old | 1U << (n & 31); }},
    {"bitset0_b64", [](u64 old, u32 n) { return old & ~(u64{1} << (n & 63)); }},
    {"bitset1_b64", [](u64 old, u32 n) { return old | u64{1} << (n & 63); }},
    {"bitcmp0_b32", [](u32 a, u32 n) { return (a >> (n & 31) & 1) == 0; }},
    {"bitcmp1_b32", [](u32 a, u32 n) { return (a >> (n & 31) & 1) != 0; }},
    {"bitcmp0_b64", [](u64 a, u32 n) { return (a >> (n & 63) & 1) == 0; }},
    {"bitcmp1_b64", [](u64 a, u32 n) { return (a >> (n & 63) & 1) != 0; }},
    {"sext_i32_i8", [](u32 a) { return llvm::SignExtend32<8>(a); }},
    {"sext_i32_i16", [](u32 a) { return llvm::SignExtend32<16>(a); }},
    {"pack_ll_b32_b16", [](u32 a, u32 b) { return (a & 0xffff) | b << 16; }},
    {"pack_lh_b32_b16", [](u32 a, u32 b) { return (a & 0xffff) | (b & 0xffff0000); }},
    {"pack_hl_b32_b16", [](u32 a, u32 b) { return a >> 16 | b << 16; }},
    {"pack_hh_b32_b16", [](u32 a, u32 b) { return a >> 16 | (b & 0xffff0000); }},
};

/// The immediate of the `k` forms has 16 bits.
Operand extendImmediate(const Decoder &decoder, bool isSigned) {
  int64_t value = isSigned ? llvm::SignExtend64<16>(decoder.immediate) : decoder.immediate;
  return {.kind = Operand::Kind::Integer, .integer = value};
}

void store(Wave &wave, RegisterRange to, u64 value) {
  if (to.count == 2)
    wave.setPair(to.first, value);
  else
    wave.scalar[to.first] = llvm::Lo_32(value);
}

bool bindFunction(Decoder &decoder, const ScalarFunction &function) {
  const Signature &signature = function.signature;
  const Operand scc = Operand::ofRegisters(reg::scc);
  auto operands = decoder.syntax.operands;
  if (decoder.syntax.name.contains("k_") && !decoder.syntax.name.contains("pack_"))
    operands.back() = extendImmediate(decoder, true);
  if (signature.result == Type::Flag)
    operands.insert(operands.begin(), scc);
  if (signature.inputs[signature.arity - 1] == Type::Flag)
    operands.push_back(scc);
  if (operands.size() < signature.arity)
    return false;

  std::array<Uniform, 3> sources;
  for (auto [index, source] : llvm::enumerate(llvm::ArrayRef(operands).take_back(signature.arity)))
    sources[index] = Uniform(decoder.use(source), signature.inputs[index]);
  RegisterRange to = decoder.define(operands.front());
  unsigned flag = signature.flagged ? decoder.define(scc).first : reg::sink;
  return decoder.bind(Unit::Scalar, [=, apply = function.apply](Wave &wave) {
    auto result = apply({sources[0].read(wave), sources[1].read(wave), sources[2].read(wave)});
    store(wave, to, result.value);
    wave.scalar[flag] = result.flag;
  });
}

/// The bitwise instructions, in both widths. The `saveexec` forms combine their source with EXEC,
/// put the result in EXEC, and keep its old value; the `wrexec` forms keep the new one.
bool decodeBitwise(Decoder &decoder, StringRef name, Type type) {
  bool savesNew = name.consume_back("_wrexec");
  bool savesExec = savesNew || name.consume_back("_saveexec");
  auto combine = llvm::StringSwitch<u64 (*)(u64, u64)>(name)
                     .Case("and", [](u64 a, u64 b) { return a & b; })
                     .Case("or", [](u64 a, u64 b) { return a | b; })
                     .Case("xor", [](u64 a, u64 b) { return a ^ b; })
                     .Case("nand", [](u64 a, u64 b) { return ~(a & b); })
                     .Case("nor", [](u64 a, u64 b) { return ~(a | b); })
                     .Case("xnor", [](u64 a, u64 b) { return ~(a ^ b); })
                     .Cases({"andn1", "and_not0"}, [](u64 a, u64 b) { return ~a & b; })
                     .Cases({"andn2", "and_not1"}, [](u64 a, u64 b) { return a & ~b; })
                     .Cases({"orn1", "or_not0"}, [](u64 a, u64 b) { return ~a | b; })
                     .Cases({"orn2", "or_not1"}, [](u64 a, u64 b) { return a | ~b; })
                     .Default(nullptr);
  if (!combine)
    return false;
  Operand exec = Operand::ofRegisters(reg::exec, bitsOf(type) / 32);
  Uniform left(decoder.use(1), type), right(savesExec ? decoder.use(exec) : decoder.use(2), type);
  RegisterRange to = savesExec ? decoder.define(exec) : decoder.define(0);
  RegisterRange saved = savesExec ? decoder.define(0) : RegisterRange{reg::sink, 1};
  decoder.define(Operand::ofRegisters(reg::scc));
  u64 mask = llvm::maskTrailingOnes<u64>(bitsOf(type));
  return decoder.bind(Unit::Scalar, [=](Wave &wave) {
    u64 old = right.read(wave), result = combine(left.read(wave), old) & mask;
    store(wave, saved, savesNew ? result : old);
    store(wave, to, result);
    wave.scalar[reg::scc] = result != 0;
  });
}

bool decodeComparison(Decoder &decoder, StringRef name, Type type) {
  bool hasImmediate = name.consume_front("cmpk_");
  if (!hasImmediate && !name.consume_front("cmp_"))
    return false;
  std::optional<u32> holdsFor = relation::parse(name);
  if (!holdsFor)
    return false;
  Uniform left(decoder.use(0), type);
  Uniform right(hasImmediate ? extendImmediate(decoder, type == Type::I32) : decoder.use(1), type);
  decoder.define(Operand::ofRegisters(reg::scc));
  // Flipping the sign bits makes unsigned order agree with signed order.
  u64 flip = type == Type::I32 ? 0x80000000 : 0;
  return decoder.bind(Unit::Scalar, [=, relations = *holdsFor](Wave &wave) {
    u32 found = relation::between(left.read(wave) ^ flip, right.read(wave) ^ flip);
    wave.scalar[reg::scc] = (found & relations) != 0;
  });
}

} // namespace

std::optional<u32> ck::sim::relation::parse(StringRef predicate) {
  // Each is at the index that has its relations as bits.
  constexpr llvm::StringLiteral names[] = {"f", "lt",  "eq",  "le",  "gt",  "lg",  "ge",  "o",
                                           "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "t"};
  StringRef name = predicate == "ne" ? "lg" : predicate == "tru" ? "t" : predicate;
  const auto *found = llvm::find(names, name);
  return found == std::end(names) ? std::nullopt : std::optional<u32>(found - names);
}

bool ck::sim::decodeScalar(Decoder &decoder) {
  static const auto index = [] {
    llvm::StringMap<const Entry *> byName;
    addNames<Entry>(byName, instructions);
    return byName;
  }();
  StringRef name = decoder.syntax.name;
  if (!name.consume_front("s_") || decoder.syntax.operands.empty())
    return false;
  if (const Entry *entry = index.lookup(name))
    return bindFunction(decoder, entry->function);

  auto [stem, suffix] = name.rsplit('_');
  std::optional<Type> type = parseType(suffix);
  return type && !isFloat(*type) &&
         (decodeBitwise(decoder, stem, *type) || decodeComparison(decoder, stem, *type));
}
