#include "LaneTile.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace ck;

Type ck::vectorOf(int64_t width, Type element) {
  return width == 1 ? element : VectorType::get(width, element);
}

int64_t ck::bytesIn(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return llvm::divideCeilSigned(
      (vector ? vector.getNumElements() : 1) * bitsOf(getElementTypeOrSelf(type)), 8);
}

/// LLVM's dialect has no floats of under 16 bits.
static Type withoutSmallFloats(Type type) {
  auto element = dyn_cast<FloatType>(getElementTypeOrSelf(type));
  if (!element || element.getWidth() >= 16)
    return type;
  Type integer = IntegerType::get(type.getContext(), element.getWidth());
  return isa<VectorType>(type) ? cast<VectorType>(type).clone(integer) : integer;
}

Value ck::withoutBitcasts(Value value) {
  while (isa_and_nonnull<LLVM::BitcastOp, arith::BitcastOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

Value ck::bitcast(ImplicitLocOpBuilder &builder, Value value, Type type) {
  if (value.getType() != type)
    value = withoutBitcasts(value);
  if (value.getType() == type)
    return value;
  if (Type from = withoutSmallFloats(value.getType()); from != value.getType())
    value = arith::BitcastOp::create(builder, from, value);
  if (Type to = withoutSmallFloats(type); to != value.getType())
    value = LLVM::BitcastOp::create(builder, to, value);
  return value.getType() == type ? value : arith::BitcastOp::create(builder, type, value);
}

Value ck::firstOf(ImplicitLocOpBuilder &builder, Value vector, int64_t count) {
  LaneTile elements(builder, count);
  elements.set(elements.runs(count).front(), vector);
  return elements.get(elements.runs(count).front());
}

Type ck::asWords(Type type) {
  type = withoutSmallFloats(type);
  auto vector = dyn_cast<VectorType>(type);
  if (!vector || vector.getElementTypeBitWidth() >= 32 || vector.getElementTypeBitWidth() == 1)
    return type;
  int64_t bits = vector.getNumElements() * vector.getElementTypeBitWidth();
  if (bits == 8 || bits == 16)
    return IntegerType::get(type.getContext(), bits);
  return bits % 32 == 0 ? vectorOf(bits / 32, IntegerType::get(type.getContext(), 32)) : type;
}

void LaneTile::set(ArrayRef<int64_t> registers, Value value) {
  bool isVector = isa<VectorType>(value.getType());
  for (auto [index, reg] : llvm::enumerate(registers))
    elements[reg] = {value, isVector ? static_cast<int64_t>(index) : 0};
}

void LaneTile::share(int64_t reg, LaneTile &source, int64_t sourceRegister) {
  source.fill(sourceRegister);
  elements[reg] = source.elements[sourceRegister];
}

void LaneTile::fill(ArrayRef<int64_t> registers) {
  Point missing;
  llvm::copy_if(registers, std::back_inserter(missing),
                [&](int64_t reg) { return !elements[reg].value; });
  if (!missing.empty())
    producer(*this, missing);
}

void LaneTile::fillAll() {
  for (const Point &run : runs(std::gcd(size(), 8)))
    fill(run);
}

SmallVector<Point> LaneTile::runs(int64_t width) const {
  SmallVector<Point> result;
  for (int64_t first = 0; first < size(); first += width)
    result.push_back(llvm::to_vector<4>(llvm::seq(first, first + width)));
  return result;
}

SmallVector<Point> LaneTile::pieces() {
  fillAll();
  SmallVector<Point> result;
  for (auto [reg, element] : llvm::enumerate(elements)) {
    if (element.index == 0 || reg == 0 ||
        elements[reg - 1] != Element{element.value, element.index - 1})
      result.emplace_back();
    result.back().push_back(static_cast<int64_t>(reg));
  }
  return result;
}

Value LaneTile::get(ArrayRef<int64_t> registers) {
  fill(registers);
  auto wanted = llvm::map_to_vector(registers, [&](int64_t reg) { return elements[reg]; });
  auto scalarOf = [&](const Element &element) -> Value {
    if (!isa<VectorType>(element.value.getType()))
      return element.value;
    return vector::ExtractOp::create(builder, element.value, element.index);
  };
  if (wanted.size() == 1)
    return scalarOf(wanted.front());

  Value first = wanted.front().value;
  auto type = VectorType::get(std::ssize(wanted), getElementTypeOrSelf(first));
  if (llvm::all_equal(wanted)) {
    if (Attribute constant;
        !isa<VectorType>(first.getType()) && matchPattern(first, m_Constant(&constant)))
      return arith::ConstantOp::create(builder, DenseElementsAttr::get(type, constant));
    return vector::BroadcastOp::create(builder, type, scalarOf(wanted.front()));
  }

  Value second = wanted.back().value;
  auto source = dyn_cast<VectorType>(first.getType());
  if (!source || second.getType() != source || llvm::any_of(wanted, [&](const Element &element) {
        return element.value != first && element.value != second;
      }))
    return vector::FromElementsOp::create(builder, type, llvm::map_to_vector(wanted, scalarOf));
  auto mask = llvm::map_to_vector(wanted, [&](const Element &element) {
    return element.index + (element.value == first ? 0 : source.getNumElements());
  });
  if (llvm::equal(mask, llvm::seq(source.getNumElements())))
    return first;
  return vector::ShuffleOp::create(builder, first, second, mask);
}
