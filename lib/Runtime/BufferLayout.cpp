#include "ck/Runtime/Call.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace ck;
using namespace llvm;

uint64_t BufferLayout::bytes() const {
  if (is_contained(shape, 0))
    return 0;
  uint64_t elements = 1;
  for (auto [size, stride] : zip_equal(shape, strides))
    elements = SaturatingMultiplyAdd<uint64_t>(size - 1, stride, elements);
  uint64_t bits = SaturatingMultiply<uint64_t>(elements, type.deviceBits());
  if (bits == UINT64_MAX)
    return bits;
  // A kernel may update a packed element through the aligned word that holds it.
  return type.deviceBits() < 8 ? divideCeil(bits, 32) * 4 : bits / 8;
}

static bool isLikeHost(const BufferLayout &layout) {
  return layout.type.deviceBits() >= 8 && layout.strides == rowMajorStrides(layout.shape);
}

Expected<Array> BufferLayout::pack(const Array &array) const {
  if (isLikeHost(*this))
    return array;
  Expected<Array> packed = Array::create(ElementType(), {static_cast<int64_t>(bytes())});
  if (!packed)
    return packed;
  fill(packed->bytes, 0xff);
  size_t bits = type.deviceBits(), size = type.hostBytes();
  forEachElement(shape, strides, [&](size_t index, size_t offset) {
    uint8_t *to = &packed->bytes[offset * bits / 8];
    if (bits >= 8)
      std::memcpy(to, &array.bytes[index * size], size);
    else
      for (size_t bit = 0, at = offset * bits % 8; bit < bits; ++bit, ++at)
        to[at / 8] ^= (~array.bytes[index] >> bit & 1) << at % 8;
  });
  return packed;
}

Expected<Array> BufferLayout::unpack(Array packed) const {
  if (isLikeHost(*this))
    return Array{type, shape, std::move(packed.bytes)};
  Expected<Array> array = Array::create(type, shape);
  if (!array)
    return array;
  size_t bits = type.deviceBits(), size = type.hostBytes();
  forEachElement(shape, strides, [&](size_t index, size_t offset) {
    const uint8_t *from = &packed.bytes[offset * bits / 8];
    if (bits >= 8)
      std::memcpy(&array->bytes[index * size], from, size);
    else
      array->setBits(index, (*from | packed.bytes[((offset + 1) * bits - 1) / 8] << 8) >>
                                (offset * bits % 8));
  });
  return array;
}
