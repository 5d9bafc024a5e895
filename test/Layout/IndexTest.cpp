#include "Random.h"

#include "ck/Layout/Index.h"

#include <gtest/gtest.h>

using namespace ck;

TEST(Index, EqualSumsCompareEqual) {
  IndexContext context;
  Index a = context.variable({0, 99}), b = context.variable({0, 99});
  EXPECT_EQ((a + 2) * (b + 3), b * a + 6 + 2 * b + a * 3);
  EXPECT_EQ(a - a, 0);
}

TEST(Index, DivisionIgnoresWhatCannotCarry) {
  IndexContext context;
  Index k = context.variable({0, 4096}, 64), lane = context.variable({0, 63}, 1, perLane);
  EXPECT_EQ((k + lane) / 128, k / 128);
  EXPECT_EQ((k + lane) % 128, k % 128 + lane);
  EXPECT_TRUE(((k + lane) / 96).has(perLane));
}

TEST(Index, DigitsRecombine) {
  IndexContext context;
  Index x = context.variable({0, 1000}), size = context.variable({0, 50});
  EXPECT_EQ((x / 3 / 5 * 15 + x / 3 % 5 * 3 + x % 3).recombined(), x);
  EXPECT_EQ((x / size * size + x % size).recombined(), x);
  EXPECT_NE((x / 3 * 4 + x % 3).recombined(), x);
}

TEST(Index, XorOfDisjointBitsIsASum) {
  IndexContext context;
  Index low = context.variable({0, 7});
  EXPECT_EQ(low ^ 64, low + 64);
  EXPECT_EQ(low ^ 65, (low ^ 1) + 64);
}

TEST(Index, SimplifiedExpressionsKeepTheirValueRangeMultipleAndBits) {
  for (uint64_t seed = 0; seed < 3000; ++seed) {
    Random random(seed);
    IndexContext context;
    std::vector<std::pair<Index, int64_t>> pool;
    std::vector<int64_t> values;
    for (int i = 0; i < 3; ++i) {
      int64_t multiple = random.pick({1, 1, 2, 3, 8, 64}), most = random.pick({1, 3, 7, 63, 100});
      values.push_back(random.between(0, most) * multiple);
      pool.emplace_back(context.variable({0, most * multiple}, multiple), values.back());
    }
    for (int step = 0; step < 12; ++step) {
      auto any = [&] { return pool[random.between(0, std::ssize(pool) - 1)]; };
      auto [a, x] = any();
      auto [b, y] = any();
      int64_t c = random.pick({1, 2, 3, 4, 6, 8, 16, 24, 64, 96});
      if (std::max(a.range().max, b.range().max) > 1'000'000)
        continue;
      // A difference is used only where it is not negative, as a padded coordinate is.
      Index difference = x >= y ? a - b : a;
      int64_t gap = x >= y ? x - y : x;
      pool.push_back(random.pick<std::pair<Index, int64_t>>({{a + b, x + y},
                                                             {a + c, x + c},
                                                             {a * c + b, x * c + y},
                                                             {a * b, x * y},
                                                             {a / c, x / c},
                                                             {a % c, x % c},
                                                             {difference / c, gap / c},
                                                             {difference % c, gap % c},
                                                             {a / (b + 1), x / (y + 1)},
                                                             {a % (b + 1), x % (y + 1)},
                                                             {a & c, x & c},
                                                             {a ^ b, x ^ y},
                                                             {a ^ c, x ^ c}}));
      auto [index, value] = pool.back();
      auto variable = [&](const Atom &atom) { return values[atom.id]; };
      ASSERT_EQ(index.evaluate(variable), value) << "seed " << seed;
      ASSERT_EQ(index.recombined().evaluate(variable), value) << "seed " << seed;
      ASSERT_LE(index.range().min, value) << "seed " << seed;
      ASSERT_GE(index.range().max, value) << "seed " << seed;
      ASSERT_EQ(index.multiple() ? value % index.multiple() : value, 0) << "seed " << seed;
      ASSERT_EQ(value & ~index.possibleBits(), 0U) << "seed " << seed;
    }
  }
}
