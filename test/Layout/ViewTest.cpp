#include "ck/Layout/View.h"

#include <gtest/gtest.h>

using namespace ck;

/// The left operand, (position, tap and channel), of a convolution with 3 taps over a signal of
/// 10 positions that is padded by one at each end.
static View windows(int64_t channels) {
  return {{Merge{{{10}, {3, channels}}}, Embed{{{1, 1, 0}, {0, 0, 1}}, {0, 0}},
           Pad{{1, 0}, {10, Interval::unbounded}}, Embed{{{channels, 1}}, {0}}},
          {10, 3 * channels}};
}

TEST(View, AConvolutionIsAChainOfTransforms) {
  Address address = windows(8).resolve({4, 2 * 8 + 5});
  EXPECT_EQ(address.offset, (4 + 2 - 1) * 8 + 5);
  EXPECT_TRUE(address.bounds.empty());
  EXPECT_TRUE(windows(8).resolve({0, 7}).neverExists());
  EXPECT_TRUE(windows(8).resolve({9, 16}).neverExists());
}

TEST(View, VectorsStopAtPadding) {
  IndexContext context;
  EXPECT_EQ(windows(8).contiguity(1, 16, context), 8);
  EXPECT_EQ(windows(12).contiguity(1, 8, context), 4);
  EXPECT_EQ(windows(3).contiguity(1, 8, context), 1);
  EXPECT_EQ(windows(8).contiguity(0, 8, context), 1);
}

TEST(View, MergingDenseDimensionsIsLinear) {
  IndexContext context;
  View dense{{Merge{{{5, 3}}}, Embed{{{3, 1}}, {0}}}, {15}};
  View gapped{{Merge{{{5, 3}}}, Embed{{{4, 1}}, {0}}}, {15}};
  EXPECT_EQ(dense.stride(0, context), Index(1));
  EXPECT_EQ(gapped.stride(0, context), std::nullopt);
}

TEST(View, ABroadcastDoesNotDependOnItsDimension) {
  IndexContext context;
  View bias{{Embed{{{0, 1}}, {0}}}, {64, 32}};
  EXPECT_FALSE(bias.dependsOn(0, context));
  EXPECT_TRUE(bias.dependsOn(1, context));
}
