// What the tables of instruction semantics are written with.

#ifndef CK_LIB_SIMULATOR_ISA_ARITHMETIC_H
#define CK_LIB_SIMULATOR_ISA_ARITHMETIC_H

#include "Syntax.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

namespace ck::sim {

using u16 = uint16_t;
using i16 = int16_t;
using u32 = uint32_t;
using i32 = int32_t;
using u64 = uint64_t;
using i64 = int64_t;
using f32 = float;
using f64 = double;

/// A 16-bit float operand or result, held as an f32.
template <Type>
struct Narrow {
  Narrow(float value) : value(value) {}
  operator float() const { return value; }
  float value;
};
using f16 = Narrow<Type::F16>;
using bf16 = Narrow<Type::BF16>;

/// A result and its carry, which goes to a lane mask or to SCC.
template <typename T>
struct Flagged {
  T value;
  bool flag;
};

template <typename T>
constexpr Type typeOf = Type::Flag;
template <>
inline constexpr Type typeOf<u16> = Type::U16;
template <>
inline constexpr Type typeOf<i16> = Type::I16;
template <>
inline constexpr Type typeOf<u32> = Type::U32;
template <>
inline constexpr Type typeOf<i32> = Type::I32;
template <>
inline constexpr Type typeOf<u64> = Type::U64;
template <>
inline constexpr Type typeOf<i64> = Type::I64;
template <Type T>
inline constexpr Type typeOf<Narrow<T>> = T;
template <>
inline constexpr Type typeOf<f32> = Type::F32;
template <>
inline constexpr Type typeOf<f64> = Type::F64;
template <typename T>
inline constexpr Type typeOf<Flagged<T>> = typeOf<T>;

template <typename T>
constexpr bool isFlagged = false;
template <typename T>
inline constexpr bool isFlagged<Flagged<T>> = true;

/// The operand types of an instruction, read off the lambda that defines it.
struct Signature {
  Type result = Type::Flag;
  bool flagged = false;
  uint8_t arity = 0;
  std::array<Type, 4> inputs{};

  template <typename Result, typename... Inputs>
  static constexpr Signature of() {
    return {typeOf<Result>, isFlagged<Result>, sizeof...(Inputs), {typeOf<Inputs>...}};
  }
};

inline Flagged<u32> addWithCarry(u32 a, u32 b, bool carry) {
  u64 sum = u64{a} + b + carry;
  return {static_cast<u32>(sum), sum >> 32 != 0};
}

inline Flagged<u32> subtractWithBorrow(u32 a, u32 b, bool borrow) {
  return {a - b - borrow, u64{b} + borrow > a};
}

/// A field of width zero is zero. The field of a signed value is sign-extended.
template <typename T>
T extractField(T value, u32 offset, u32 width) {
  constexpr u32 bits = sizeof(T) * 8;
  if (width == 0)
    return 0;
  u32 surplus = bits - std::min(width, bits);
  return static_cast<T>(static_cast<std::make_unsigned_t<T>>(value >> offset) << surplus) >>
         surplus;
}

// The bit searches give -1 when they find nothing.
template <typename T>
u32 leadingZeros(T value) {
  return value ? llvm::countl_zero(value) : ~0U;
}
template <typename T>
u32 trailingZeros(T value) {
  return value ? llvm::countr_zero(value) : ~0U;
}
template <typename T>
u32 leadingSigns(T value) {
  return leadingZeros<std::make_unsigned_t<T>>(value < 0 ? ~value : value);
}

/// A comparison is the set of relations between its operands for which it holds.
namespace relation {
constexpr u32 less = 1, equal = 2, greater = 4, unordered = 8;

template <typename T>
u32 between(T a, T b) {
  return a < b ? less : a == b ? equal : a > b ? greater : unordered;
}

/// From the middle of a mnemonic, such as "ge" or "nlt".
std::optional<u32> parse(llvm::StringRef predicate);
} // namespace relation

/// A table's rows by name. A row lists its names, which vary by generation, apart by spaces.
template <typename Entry>
void addNames(llvm::StringMap<const Entry *> &index, llvm::ArrayRef<Entry> rows) {
  for (const Entry &row : rows)
    for (llvm::StringRef name : llvm::split(row.names, ' '))
      index[name] = &row;
}

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_ISA_ARITHMETIC_H
