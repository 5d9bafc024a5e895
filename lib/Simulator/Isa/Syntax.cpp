#include "Syntax.h"

#include "Floats.h"

#include "llvm/ADT/StringSwitch.h"

#include <numbers>

using namespace ck::sim;
using llvm::StringRef;

namespace {

struct NamedRegister {
  llvm::StringLiteral name;
  unsigned first;
  unsigned count;
};

constexpr NamedRegister namedRegisters[] = {
    {"vcc", reg::vcc, 2},
    {"vcc_lo", reg::vcc, 1},
    {"vcc_hi", reg::vcc + 1, 1},
    {"exec", reg::exec, 2},
    {"exec_lo", reg::exec, 1},
    {"exec_hi", reg::exec + 1, 1},
    {"m0", reg::m0, 1},
    {"src_scc", reg::scc, 1},
    {"flat_scratch", reg::flatScratch, 2},
    {"flat_scratch_lo", reg::flatScratch, 1},
    {"flat_scratch_hi", reg::flatScratch + 1, 1},
};

/// In descending order of their first register.
constexpr NamedRegister registerFiles[] = {
    {"a", reg::agpr, 256}, {"v", reg::vgpr, 256}, {"ttmp", reg::ttmp, 16}, {"s", 0, 106}};

std::optional<Operand> parseRegister(StringRef text) {
  for (const NamedRegister &named : namedRegisters)
    if (text == named.name)
      return Operand::ofRegisters(named.first, named.count);

  for (const NamedRegister &file : registerFiles) {
    StringRef rest = text;
    unsigned first = 0;
    if (!rest.consume_front(file.name))
      continue;
    rest.consume_front("[");
    if (rest.consumeInteger(10, first))
      continue;
    unsigned last = first;
    if ((rest.consume_front(":") && rest.consumeInteger(10, last)) || last >= file.count)
      continue;
    Operand operand = Operand::ofRegisters(file.first + first, last - first + 1);
    if (rest == ".l" || rest == ".h")
      operand.range.halves = rest == ".l" ? RegisterRange::lowHalf : RegisterRange::highHalf;
    return operand;
  }
  return std::nullopt;
}

std::optional<Operand> parseConstant(StringRef text) {
  using Kind = Operand::Kind;
  if (text == "off")
    return Operand();
  if (text == "null")
    return Operand{.kind = Kind::Integer};
  if (text == "src_shared_base" || text == "src_private_base") {
    int64_t aperture = text == "src_shared_base" ? ldsAperture : scratchAperture;
    return Operand{.kind = Kind::Integer, .integer = aperture << 32};
  }
  if (int64_t integer = 0; !text.getAsInteger(0, integer))
    return Operand{.kind = text.contains('x') ? Kind::Literal : Kind::Integer, .integer = integer};
  if (uint64_t bits = 0; !text.getAsInteger(0, bits))
    return Operand{.kind = Kind::Literal, .integer = static_cast<int64_t>(bits)};
  if (text.starts_with("0.159")) // Printed with too few digits.
    return Operand{.kind = Kind::Real, .real = std::numbers::inv_pi / 2};
  if (double real = 0; text.contains('.') && !text.getAsDouble(real))
    return Operand{.kind = Kind::Real, .real = real};
  return std::nullopt;
}

std::optional<Operand> parseOperand(StringRef text) {
  if (auto constant = parseConstant(text))
    return constant;
  auto unwrap = [&](StringRef open, StringRef close) {
    return text.consume_front(open) && text.consume_back(close);
  };
  unwrap("lit(", ")");
  bool negate = unwrap("-", "") || unwrap("neg(", ")");
  bool absolute = unwrap("|", "|");
  bool signExtend = unwrap("sext(", ")");
  std::optional<Operand> operand = parseRegister(text);
  if (!operand)
    operand = parseConstant(text);
  if (operand) {
    operand->negate = negate;
    operand->absolute = absolute;
    operand->signExtend = signExtend;
  }
  return operand;
}

/// Takes the text up to a space or comma that is outside all brackets.
StringRef takeToken(StringRef &text) {
  size_t length = 0;
  for (int depth = 0; length < text.size(); ++length) {
    char c = text[length];
    depth += (c == '(' || c == '[') - (c == ')' || c == ']');
    if (depth == 0 && (c == ' ' || c == ','))
      break;
  }
  StringRef token = text.take_front(length);
  text = text.drop_front(length).ltrim(" ,");
  return token;
}

} // namespace

std::optional<Type> ck::sim::parseType(StringRef name) {
  return llvm::StringSwitch<std::optional<Type>>(name)
      .Cases({"u16", "b16"}, Type::U16)
      .Case("i16", Type::I16)
      .Cases({"u32", "b32"}, Type::U32)
      .Case("i32", Type::I32)
      .Cases({"u64", "b64"}, Type::U64)
      .Case("i64", Type::I64)
      .Case("fp4", Type::F4)
      .Case("fp8", Type::F8)
      .Case("bf8", Type::BF8)
      .Case("f16", Type::F16)
      .Case("bf16", Type::BF16)
      .Case("f32", Type::F32)
      .Case("f64", Type::F64)
      .Default(std::nullopt);
}

std::string ck::sim::registerName(unsigned number) {
  for (const NamedRegister &file : registerFiles)
    if (number - file.first < file.count)
      return file.name.str() + std::to_string(number - file.first);
  for (const NamedRegister &named : namedRegisters)
    if (named.count == 1 && named.first == number)
      return named.name.str();
  return "null";
}

Operand Operand::ofRegisters(unsigned first, unsigned count) {
  return {.kind = Kind::Register,
          .range = {static_cast<uint16_t>(first), static_cast<uint8_t>(count)}};
}

Operand Operand::word(unsigned index) const {
  if (isRegister())
    return ofRegisters(range.first + std::min(index, range.count - 1U));
  return index == 0 ? *this : Operand{.kind = Kind::Integer, .integer = integer >> 32};
}

uint64_t Operand::constant(Type type) const {
  if (kind == Kind::Real) {
    if (bitsOf(type) == 64)
      return llvm::bit_cast<uint64_t>(real);
    if (type == Type::F16 || type == Type::BF16)
      return encodeFloat(type == Type::F16 ? Format::F16 : Format::BF16, static_cast<float>(real));
    return llvm::bit_cast<uint32_t>(static_cast<float>(real));
  }
  auto bits = static_cast<uint64_t>(integer);
  if (kind == Kind::Literal && llvm::isUInt<32>(bits)) {
    if (type == Type::F64)
      return bits << 32;
    if (type == Type::I64)
      return llvm::SignExtend64<32>(bits);
  }
  return bitsOf(type) == 64 ? bits : llvm::Lo_32(bits);
}

Uniform::Uniform(const Operand &operand, Type type) {
  if (!operand.isRegister()) {
    constant = operand.constant(type);
    return;
  }
  first = operand.range.first % reg::vgpr;
  words = std::min<uint8_t>(operand.range.count, 2);
}

Syntax Syntax::parse(StringRef text) {
  Syntax syntax;
  syntax.name = takeToken(text);
  for (StringRef suffix : {"_dpp", "_sdwa", "_e32", "_e64"})
    syntax.name.consume_back(suffix);

  while (!text.empty()) {
    StringRef token = takeToken(text);
    if (auto operand = parseOperand(token)) {
      syntax.operands.push_back(*operand);
      continue;
    }
    size_t end = std::min(token.find_first_of(":("), token.size());
    syntax.modifiers.push_back({token.take_front(end), token.drop_front(end).trim(":()[]")});
  }
  return syntax;
}
