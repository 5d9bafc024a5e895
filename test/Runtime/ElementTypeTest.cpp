#include "ck/Runtime/ElementType.h"

#include "llvm/ADT/APFloat.h"

#include <gtest/gtest.h>

#include <cmath>

using namespace ck;
using llvm::APFloat;

static FloatCodec codecOf(llvm::StringRef name) {
  return FloatCodec(llvm::cantFail(ElementType::parse(name)));
}

// Each value of the type, each tie between two, and the doubles on either side of that tie.
TEST(FloatCodec, RoundsAsAPFloatDoes) {
  for (const char *name : {"f16", "bf16", "f8E4M3FN", "f8E4M3FNUZ", "f8E5M2", "f8E5M2FNUZ",
                           "f6E2M3FN", "f6E3M2FN", "f4E2M1FN"}) {
    ElementType type = llvm::cantFail(ElementType::parse(name));
    FloatCodec codec(type);
    for (uint64_t bits = 0; bits + 1 < uint64_t{1} << type.bits; ++bits) {
      double value = codec.decode(bits), tie = (value + codec.decode(bits + 1)) / 2;
      if (std::isnan(value))
        continue;
      ASSERT_EQ(codec.encode(value), bits) << name;
      if (!std::isfinite(tie))
        continue;
      for (double near : {tie, std::nextafter(tie, 0.0), std::nextafter(tie, 2 * tie)}) {
        APFloat expected(near);
        bool inexact = false;
        expected.convert(*type.semantics, APFloat::rmNearestTiesToEven, &inexact);
        ASSERT_EQ(codec.encode(near), expected.bitcastToAPInt().getZExtValue()) << name << near;
      }
    }
  }
}

TEST(FloatCodec, MapsWhatATypeCannotHold) {
  EXPECT_EQ(codecOf("f16").encode(65520), 0x7c00U);
  EXPECT_EQ(codecOf("f16").encode(65519), 0x7bffU);
  EXPECT_EQ(codecOf("f8E4M3FN").encode(1000), 0x7fU);
  EXPECT_EQ(codecOf("f8E4M3FNUZ").encode(NAN), 0x80U);
  EXPECT_EQ(codecOf("f8E4M3FNUZ").encode(-0.0), 0U);
  EXPECT_EQ(codecOf("f4E2M1FN").encode(-INFINITY), 0xfU);
  EXPECT_EQ(codecOf("f8E8M0FNU").encode(0.25), 125U);
  EXPECT_EQ(codecOf("f8E8M0FNU").encode(-1), 0xffU);
}
