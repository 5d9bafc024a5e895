// Turns the arithmetic of one lane, written as a lambda, into a loop over a wave.

#ifndef CK_LIB_SIMULATOR_ISA_LANEFUNCTION_H
#define CK_LIB_SIMULATOR_ISA_LANEFUNCTION_H

#include "Arithmetic.h"

namespace ck::sim {

/// A 64-bit value spans two rows. A narrow float has been widened, and a flag is 0 or 1.
struct LaneInput {
  const Row *low;
  const Row *high;
};
using LaneInputs = std::array<LaneInput, 4>;

struct LaneResults {
  Row low, high, flag;
};

struct LaneFunction {
  Signature signature;
  void (*apply)(const LaneInputs &, LaneResults &, unsigned lanes);
};

namespace detail {

template <typename T>
T load(const LaneInput &input, unsigned lane) {
  if constexpr (sizeof(T) == 8)
    return llvm::bit_cast<T>(llvm::Make_64((*input.high)[lane], (*input.low)[lane]));
  else if constexpr (std::is_integral_v<T>)
    return static_cast<T>((*input.low)[lane]);
  else
    return llvm::bit_cast<f32>((*input.low)[lane]);
}

template <typename T>
void store(LaneResults &results, unsigned lane, T value) {
  if constexpr (isFlagged<T>) {
    store(results, lane, value.value);
    results.flag[lane] = value.flag;
  } else if constexpr (std::is_same_v<T, bool>) {
    results.flag[lane] = value;
  } else if constexpr (sizeof(T) == 8) {
    results.low[lane] = llvm::Lo_32(llvm::bit_cast<u64>(value));
    results.high[lane] = llvm::Hi_32(llvm::bit_cast<u64>(value));
  } else if constexpr (std::is_integral_v<T>) {
    results.low[lane] = static_cast<std::make_unsigned_t<T>>(value);
  } else {
    results.low[lane] = llvm::bit_cast<u32>(value);
  }
}

template <typename Lambda, typename Indices, typename... Inputs>
struct Loop;

template <typename Lambda, size_t... I, typename... Inputs>
struct Loop<Lambda, std::index_sequence<I...>, Inputs...> {
  static void apply(const LaneInputs &inputs, LaneResults &__restrict results, unsigned lanes) {
    for (unsigned lane = 0; lane < lanes; ++lane)
      store(results, lane, Lambda()(load<Inputs>(inputs[I], lane)...));
  }
};

template <typename Lambda, typename Result, typename... Inputs>
constexpr LaneFunction perLane(Result (Lambda::*)(Inputs...) const) {
  return {Signature::of<Result, Inputs...>(),
          Loop<Lambda, std::index_sequence_for<Inputs...>, Inputs...>::apply};
}

} // namespace detail

/// A row of a table of vector instructions, named without the `v_`. A name that ends in `:clamp`
/// is the instruction with that modifier. A `bool` is a lane's bit of a mask. When the instruction
/// has no operand for the last parameter, that is VCC if a `bool`, else the destination's old
/// value.
struct LaneEntry {
  template <typename Lambda>
  constexpr LaneEntry(llvm::StringLiteral names, Lambda)
      : names(names), function(detail::perLane(&Lambda::operator())) {}

  llvm::StringLiteral names;
  LaneFunction function;
};

llvm::ArrayRef<LaneEntry> integerInstructions();
llvm::ArrayRef<LaneEntry> floatInstructions();
/// Null if neither table has the name.
const LaneFunction *findLaneFunction(const llvm::Twine &name);

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_ISA_LANEFUNCTION_H
