// Where the chip has no instruction, every small type but E8M0 goes through f16, which holds it
// exactly and is worked on two at a time.

#include "SmallNumbers.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"

using namespace mlir;
using namespace ck;
using Predicate = arith::CmpIPredicate;

namespace {

Type retyped(Value value, Type element) { return vectorOf(elementsIn(value.getType()), element); }

/// An integer or a vector of them. Operations on it are added at its builder's insertion point.
struct Bits {
  ImplicitLocOpBuilder *builder;
  Value value;

  Bits like(Bits other) const { return other; }
  Bits like(uint64_t number) const {
    APInt bits(getElementTypeOrSelf(value).getIntOrFloatBitWidth(), number);
    return {builder,
            createScalarOrSplatConstant(*builder, builder->getLoc(), value.getType(), bits)};
  }
  template <typename Op>
  Bits apply(auto other) const {
    return {builder, Op::create(*builder, value, like(other).value)};
  }
  /// The back end would take a vector of i16 apart.
  template <typename Op>
  Bits onWords(auto other) const {
    auto words = [&](Bits bits) { return bitcast(*builder, bits.value, asWords(value.getType())); };
    return {builder, bitcast(*builder, Op::create(*builder, words(*this), words(like(other))),
                             value.getType())};
  }
  Bits operator+(auto other) const { return apply<arith::AddIOp>(other); }
  Bits operator-(auto other) const { return apply<arith::SubIOp>(other); }
  Bits operator*(auto other) const { return apply<arith::MulIOp>(other); }
  Bits operator&(auto other) const { return onWords<arith::AndIOp>(other); }
  Bits operator|(auto other) const { return onWords<arith::OrIOp>(other); }
  Bits operator^(auto other) const { return onWords<arith::XOrIOp>(other); }
  Bits operator<<(auto other) const { return apply<arith::ShLIOp>(other); }
  Bits operator>>(auto other) const { return apply<arith::ShRUIOp>(other); }
  /// The difference, or zero if that would be negative.
  Bits excessOver(auto other) const { return apply<LLVM::USubSat>(other); }

  Value is(Predicate predicate, auto other) const {
    return arith::CmpIOp::create(*builder, predicate, value, like(other).value);
  }
  /// This, but `other` where `condition` holds.
  Bits unless(Value condition, auto other) const {
    return {builder, arith::SelectOp::create(*builder, condition, like(other).value, value)};
  }
  Value as(Type element) const { return bitcast(*builder, value, retyped(value, element)); }
};

Bits bitsIn(ImplicitLocOpBuilder &builder, Value value) {
  Type element = builder.getIntegerType(getElementTypeOrSelf(value).getIntOrFloatBitWidth());
  return {&builder, bitcast(builder, value, retyped(value, element))};
}

template <typename Op>
Value withConstant(ImplicitLocOpBuilder &builder, Value floats, double number) {
  APFloat constant = builder.getFloatAttr(getElementTypeOrSelf(floats), number).getValue();
  return Op::create(
      builder, floats,
      createScalarOrSplatConstant(builder, builder.getLoc(), floats.getType(), constant));
}

bool isFnuz(Type type) { return isa<Float8E4M3FNUZType, Float8E5M2FNUZType>(type); }

/// How the chip's instructions spell `type`; empty if they do not convert it.
StringRef mnemonicOf(const Chip &chip, Type type) {
  if (!numberOf(type) || instructionsFor(chip, *numberOf(type)).empty())
    return "";
  return isa<Float8E4M3FNType, Float8E4M3FNUZType>(type) ? "fp8"
         : isa<Float8E5M2Type, Float8E5M2FNUZType>(type) ? "bf8"
         : isa<Float4E2M1FNType>(type)                   ? "fp4"
                                                         : "";
}

Value floatsToHalves(DwordPacker &words, Value value) {
  auto type = cast<FloatType>(getElementTypeOrSelf(value));
  Type half = words.builder.getF16Type();
  Bits top{&words.builder, words.halves(value, /*atTop=*/true)};
  // In the FNUZ types, minus zero is the NaN.
  auto withNaN = [&](Bits bits) {
    return isFnuz(type) ? top.like(1).excessOver(top ^ 0x8000) * 0x7e00 + bits : bits;
  };
  if (isa<Float8E5M2Type>(type))
    return top.as(half);
  if (isa<Float8E5M2FNUZType>(type)) {
    // Halved as an integer, since its highest exponent is f16's for infinity.
    Bits size = top & 0x7fff;
    return withNaN(size.excessOver(0x400).apply<arith::MaxUIOp>(size >> 1) | (top & 0x8000))
        .as(half);
  }
  // With the exponent's low bits where f16 has them, the value is right but for a power of two.
  unsigned width = type.getWidth(), fraction = type.getFPMantissaWidth() - 1;
  Bits bits = top.apply<arith::ShRSIOp>(6 - width + fraction) &
              (0x8000 | llvm::maskTrailingOnes<unsigned>(width - 1) << (10 - fraction));
  if (isa<Float8E4M3FNType>(type))
    bits = bits | ((bits + 0x80) & 0x4000); // Only the NaN carries.
  int lowest = APFloat::semanticsMinExponent(type.getFloatSemantics());
  return withConstant<arith::MulFOp>(words.builder, withNaN(bits).as(half),
                                     std::ldexp(1, 14 + lowest));
}

/// Where it lies in its byte, a nibble is a denormal. Two exact products bring it to size, and the
/// second fuses with whatever subtracts a zero point.
Value nibblesToHalves(DwordPacker &words, Value value, bool isSigned) {
  ImplicitLocOpBuilder &builder = words.builder;
  auto type = cast<ShapedType>(vectorOf(2, builder.getF16Type()));
  Value factors = arith::ConstantOp::create(
      builder, DenseElementsAttr::get(type, ArrayRef<Attribute>{builder.getF16FloatAttr(1 << 15),
                                                                builder.getF16FloatAttr(1 << 11)}));
  DenseMap<Value, std::pair<Value, Value>> nibbles;
  SmallVector<Value> pairs;
  for (int64_t i = 0; i < elementsIn(value.getType()); i += 2) {
    DwordPacker::Field byte = words.aligned(words.locate(value, 4 * i, 8), 8);
    auto &[low, high] = nibbles[byte.word];
    if (!low) {
      Bits word{&builder, byte.word};
      word = isSigned ? word ^ 0x88888888 : word;
      std::tie(low, high) = std::pair((word & 0x0f0f0f0f).value, (word & 0xf0f0f0f0).value);
    }
    Value tiny = words.permute(low, high, words.constant(byte.shift / 8 * 0x10001 + 0x0c040c00));
    pairs.push_back(bitcast(builder,
                            arith::MulFOp::create(builder, bitcast(builder, tiny, type), factors),
                            builder.getI32Type()));
  }
  Value whole = withConstant<arith::MulFOp>(
      builder, words.unite(pairs, retyped(value, builder.getF16Type())), 1 << 9);
  return isSigned ? withConstant<arith::AddFOp>(builder, whole, -8) : whole;
}

/// From 1024 up, f16 counts in ones.
Value integersToHalves(DwordPacker &words, Value value, bool isSigned) {
  unsigned width = getElementTypeOrSelf(value).getIntOrFloatBitWidth();
  if (width == 4 && elementsIn(value.getType()) % 2 == 0)
    return nibblesToHalves(words, value, isSigned);
  unsigned sign = isSigned ? 1U << (width - 1) : 0;
  Bits bits{&words.builder, words.halves(value, /*atTop=*/false)};
  return withConstant<arith::AddFOp>(
      words.builder, (bits ^ (0x6400 | sign)).as(words.builder.getF16Type()), -1024.0 - sign);
}

Value scalesToFloats(ImplicitLocOpBuilder &builder, Value value) {
  Bits exponent{&builder, arith::ExtUIOp::create(builder, retyped(value, builder.getI32Type()),
                                                 bitsIn(builder, value).value)};
  // The lowest is a denormal, and the highest a NaN.
  Bits bits = exponent << 23;
  return bits.unless((exponent - 1).is(Predicate::ugt, 253), bits | 0x400000)
      .as(builder.getF32Type());
}

/// Whether `value` is computed from constants alone.
bool isConstantExpression(Value value) {
  SetVector<Value> reached;
  reached.insert(value);
  for (size_t i = 0; i < reached.size(); ++i) {
    Operation *op = reached[i].getDefiningOp();
    if (!op || !(isa<LLVM::BitcastOp>(op) ||
                 isa<arith::ArithDialect, vector::VectorDialect>(op->getDialect())))
      return false;
    reached.insert_range(op->getOperands());
  }
  return true;
}

/// Null if the chip has no instruction for it. The result may be f32 in place of `element`. On
/// CDNA4, each pair is multiplied by the power of two that `scaleOf` gives for its first element.
Value widenNatively(DwordPacker &words, const Chip &chip, Value value, Type element,
                    function_ref<Value(int64_t)> scaleOf = nullptr) {
  ImplicitLocOpBuilder &builder = words.builder;
  Type from = getElementTypeOrSelf(value);
  StringRef name = isa<FloatType>(from) ? mnemonicOf(chip, from) : "";
  if (name.empty() || (isa<Float8E5M2Type>(from) && element.isF16()))
    return {};
  // On gfx12, LLVM 22 cuts a literal operand to 16 bits even where the instruction reads the high
  // half. It folds the other way's arithmetic.
  if (isConstantExpression(value))
    return {};
  bool scales = chip.capabilities().hasScaledConversions;
  if (!scales || element.isF64())
    element = builder.getF32Type();
  std::string intrinsic =
      llvm::formatv("cvt.{0}pk.{1}.{2}", scales ? "scalef32." : "", element, name);
  int64_t count = elementsIn(value.getType()), bits = bitsOf(from);
  LaneTile result(builder, count + 1);
  for (int64_t i = 0; i < count; i += 2) {
    DwordPacker::Field pair = words.aligned(
        words.locate(value, i * bits, std::min<int64_t>(2, count - i) * bits), 2 * bits);
    SmallVector<Value> operands{pair.word};
    if (scales)
      operands.push_back(scaleOf ? scaleOf(i)
                                 : arith::ConstantOp::create(builder, builder.getF32FloatAttr(1)));
    operands.push_back(
        arith::ConstantIntOp::create(builder, pair.shift / (2 * bits), bits == 4 ? 32 : 1));
    result.set({i, i + 1}, words.call(intrinsic, vectorOf(2, element), operands));
  }
  return result.get(result.runs(count).front());
}

/// In a byte of its own, a nibble is an E4M3 number, which counts evenly through its denormals and
/// its lowest exponent. Null if the chip cannot convert those two at a time.
Value nibblesToFloats(DwordPacker &words, const Chip &chip, Value value, bool isSigned) {
  ImplicitLocOpBuilder &builder = words.builder;
  FloatType byte = builder.getType<Float8E4M3FNType>();
  if (mnemonicOf(chip, byte).empty())
    byte = builder.getType<Float8E4M3FNUZType>();
  int64_t count = elementsIn(value.getType());
  if (mnemonicOf(chip, byte).empty() || count % 4 != 0 || isConstantExpression(value))
    return {};
  SmallVector<Value> bytes;
  for (int64_t first = 0; first < count; first += 4) {
    DwordPacker::Field four = words.aligned(words.locate(value, 4 * first, 16), 16);
    Bits word{&builder, four.word};
    word = isSigned ? word ^ 0x88888888 : word;
    Value even = (word & 0x0f0f0f0f).value, odd = (word >> 4 & 0x0f0f0f0f).value;
    bytes.push_back(
        words.permute(even, odd, words.constant(four.shift == 0 ? 0x05010400 : 0x07030602)));
  }
  Value tiny =
      widenNatively(words, chip, words.unite(bytes, retyped(value, byte)), builder.getF32Type());
  double unit = APFloat::getSmallest(byte.getFloatSemantics()).convertToDouble();
  Value whole = withConstant<arith::MulFOp>(builder, tiny, 1 / unit);
  return isSigned ? withConstant<arith::SubFOp>(builder, whole, 8) : whole;
}

/// Converts floats whose values `element` holds exactly, or that are out of its range.
Value recast(DwordPacker &words, Value value, Type element) {
  ImplicitLocOpBuilder &builder = words.builder;
  Type from = getElementTypeOrSelf(value);
  int64_t count = elementsIn(value.getType());
  if (from == element)
    return value;
  if (from.isF16() && element.isBF16())
    return recast(words, recast(words, value, builder.getF32Type()), element);
  if (bitsOf(element) > bitsOf(from))
    return arith::ExtFOp::create(builder, retyped(value, element), value);
  SmallVector<Value> pairs;
  for (int64_t i = 0; i < count; i += 2) {
    Value low = words.locate(value, 32 * i, 32).word;
    Value high = words.locate(value, 32 * std::min(i + 1, count - 1), 32).word;
    auto real = [&](Value word) { return bitcast(builder, word, from); };
    pairs.push_back(element.isBF16() ? words.permute(low, high, words.constant(0x07060302))
                                     : bitcast(builder,
                                               words.call("cvt.pkrtz", vectorOf(2, element),
                                                          {real(low), real(high)}),
                                               builder.getI32Type()));
  }
  return words.unite(pairs, retyped(value, element));
}

Value roundNatively(DwordPacker &words, StringRef name, Value floats, Type element) {
  ImplicitLocOpBuilder &builder = words.builder;
  int64_t count = elementsIn(floats.getType());
  LaneTile source(builder, count);
  source.set(source.runs(count).front(), floats);
  SmallVector<Value> packed;
  for (int64_t i = 0; i < count; i += 2) {
    if (i % 4 == 0)
      packed.push_back(LLVM::PoisonOp::create(builder, builder.getI32Type()));
    packed.back() =
        words.call(("cvt.pk." + name + ".f32").str(), builder.getI32Type(),
                   {source.get(i), source.get(std::min(i + 1, count - 1)), packed.back(),
                    arith::ConstantIntOp::create(builder, i / 2 % 2, 1)});
  }
  return words.unite(packed, retyped(floats, element));
}

/// The bits of the result, in integers as wide as `floats`.
Bits roundByArithmetic(ImplicitLocOpBuilder &builder, Value floats, FloatType type) {
  auto wide = cast<FloatType>(getElementTypeOrSelf(floats));
  const llvm::fltSemantics &semantics = type.getFloatSemantics();
  auto wideBits = [&](double number) {
    return builder.getFloatAttr(wide, number).getValue().bitcastToAPInt().getZExtValue();
  };
  unsigned dropped = wide.getFPMantissaWidth() - type.getFPMantissaWidth();
  uint64_t half = uint64_t{1} << (dropped - 1), sign = uint64_t{1} << (wide.getWidth() - 1);
  double lowest = APFloat::getSmallestNormalized(semantics).convertToDouble();
  uint64_t largest = APFloat::getLargest(semantics).bitcastToAPInt().getZExtValue();
  Bits bits = bitsIn(builder, floats), size = bits & (sign - 1);
  Value isNaN = size.is(Predicate::ugt, wideBits(INFINITY));

  if (isa<Float8E8M0FNUType>(type)) {
    Bits code = ((size + half) >> dropped) - ((wideBits(1) >> dropped) - 127);
    code =
        code.apply<arith::MinUIOp>(255).unless(size.is(Predicate::ult, wideBits(1.5 * lowest)), 0);
    return code.unless(bits.is(Predicate::ugt, sign), 255);
  }
  Bits normal = ((size + (half - 1) + (size >> dropped & 1)) >> dropped) -
                ((wideBits(lowest) >> dropped) - (1U << (type.getFPMantissaWidth() - 1)));
  // Adding a number whose last place is the smallest denormal does the rounding.
  double magic = std::ldexp(lowest, static_cast<int>(dropped));
  Bits denormal =
      bitsIn(builder, withConstant<arith::AddFOp>(builder, size.as(wide), magic)) - wideBits(magic);
  bool hasNaN = APFloat::semanticsHasNaN(semantics);
  Bits code = normal.unless(size.is(Predicate::ult, wideBits(lowest)), denormal)
                  .apply<arith::MinUIOp>(largest + hasNaN);
  Bits result = code | ((bits & sign) >> (wide.getWidth() - type.getWidth()));
  if (isFnuz(type))
    return result.unless(code.is(Predicate::eq, 0), 0);
  return result.unless(isNaN, hasNaN ? 0x7f : 0);
}

} // namespace

Value ck::widenSmall(DwordPacker &words, const Chip &chip, Value value, Type element,
                     bool isSigned) {
  ImplicitLocOpBuilder &builder = words.builder;
  Type from = getElementTypeOrSelf(value);
  if (isa<Float8E8M0FNUType>(from)) {
    Value floats = scalesToFloats(builder, value);
    return element.isF16() ? arith::TruncFOp::create(builder, retyped(value, element), floats)
                           : recast(words, floats, element);
  }
  bool needsFloats = from.isInteger(4) && !element.isF16();
  Value wide = needsFloats ? nibblesToFloats(words, chip, value, isSigned)
                           : widenNatively(words, chip, value, element);
  if (!wide)
    wide = firstOf(builder,
                   isa<FloatType>(from) ? floatsToHalves(words, value)
                                        : integersToHalves(words, value, isSigned),
                   elementsIn(value.getType()));
  return recast(words, wide, element);
}

Value ck::scaleSmall(DwordPacker &words, const Chip &chip, Value value, Value scales) {
  ImplicitLocOpBuilder &builder = words.builder;
  Type single = builder.getF32Type(), brain = builder.getBF16Type();
  DwordPacker::Field first = words.locate(scales, 0, 8);
  bool isUniform = llvm::all_of(llvm::seq(elementsIn(scales.getType())), [&](int64_t i) {
    DwordPacker::Field field = words.locate(scales, 8 * i, 8);
    return field.word == first.word && field.shift == first.shift;
  });
  if (isUniform && chip.capabilities().hasScaledConversions) {
    // The instruction reads nothing of its scale but the exponent.
    Value power = (Bits{&builder, words.aligned(first, 32).word} << 23).as(single);
    if (Value result = widenNatively(words, chip, value, brain, [&](int64_t) { return power; }))
      return result;
  }
  Value factors = scalesToFloats(builder, isUniform ? firstOf(builder, scales, 1) : scales);
  if (factors.getType() != retyped(value, single))
    factors = vector::BroadcastOp::create(builder, retyped(value, single), factors);
  return recast(
      words, arith::MulFOp::create(builder, widenSmall(words, chip, value, single, true), factors),
      brain);
}

Value ck::roundToSmall(DwordPacker &words, const Chip &chip, Value value, FloatType element) {
  ImplicitLocOpBuilder &builder = words.builder;
  if (bitsOf(getElementTypeOrSelf(value)) < 32)
    value = recast(words, value, builder.getF32Type());
  StringRef name = mnemonicOf(chip, element);
  if (!name.empty() && element.getWidth() == 8 && getElementTypeOrSelf(value).isF32())
    return roundNatively(words, name, value, element);
  Type integers = retyped(value, builder.getIntegerType(element.getWidth()));
  Value bits =
      arith::TruncIOp::create(builder, integers, roundByArithmetic(builder, value, element).value);
  return bitcast(builder, bits, retyped(value, element));
}

Value ck::lookUpNibbles(DwordPacker &words, Value value, Type element, bool isSigned) {
  std::array<uint32_t, 4> table{};
  for (uint32_t nibble = 0; nibble < 16; ++nibble) {
    uint32_t byte = isSigned ? llvm::SignExtend32<4>(nibble) & 0xff : nibble;
    if (auto to = dyn_cast<FloatType>(element)) {
      auto from = dyn_cast<FloatType>(getElementTypeOrSelf(value));
      APFloat number = from ? APFloat(from.getFloatSemantics(), APInt(4, nibble))
                            : APFloat(static_cast<double>(static_cast<int8_t>(byte)));
      bool isInexact = false;
      number.convert(to.getFloatSemantics(), APFloat::rmNearestTiesToEven, &isInexact);
      byte = number.bitcastToAPInt().getZExtValue();
    }
    table[nibble / 4] |= byte << nibble % 4 * 8;
  }

  SmallVector<Value> results;
  for (int64_t first = 0, count = elementsIn(value.getType()); first < count; first += 4) {
    SmallVector<DwordPacker::Field> bytes;
    for (int64_t i = first; i < std::min(first + 4, count); ++i) {
      bytes.push_back(words.aligned(words.locate(value, 4 * i, 4), 8));
      bytes.back().bits = 8;
    }
    Bits nibbles{&words.builder, words.aligned(words.join(bytes), 32).word};
    Value low = (nibbles & 0x07070707).value;
    auto pick = [&](size_t at) {
      return words.permute(words.constant(table[at]), words.constant(table[at + 1]), low);
    };
    results.push_back(
        words.permute(pick(0), pick(2), ((nibbles >> 1 & 0x04040404) | 0x03020100).value));
  }
  return words.unite(results, retyped(value, element));
}
