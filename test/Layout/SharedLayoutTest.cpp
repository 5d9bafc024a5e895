#include "Random.h"

#include "ck/Layout/Raked.h"
#include "ck/Target/Lds.h"
#include "ck/Target/ProductLayout.h"

#include <gtest/gtest.h>
#include <set>

using namespace ck;

static SharedAccess accessOf(const Distribution &distribution, int64_t width, BankPhases phases) {
  SharedAccess access{.width = width, .phases = std::move(phases)};
  for (int64_t lane = 0; lane < distribution.count(Holder::Lane); ++lane)
    access.points.push_back(distribution.offsets(Holder::Lane, lane, 2));
  return access;
}

TEST(SharedLayout, OddRowsSwapHalves) {
  SharedLayout layout{1, 8, {0, 0, 0, 4}};
  EXPECT_EQ(layout.offsetOf({0, 1}, {4, 8}), 1);
  EXPECT_EQ(layout.offsetOf({1, 1}, {4, 8}), 13);
  EXPECT_EQ(layout.contiguity(), 4);
}

TEST(SharedLayout, RefusesASwizzleThatIsNotItsOwnInverse) {
  EXPECT_TRUE(llvm::errorToBool(SharedLayout({1, 8, {0, 4, 2}}).verify({4, 8})));
}

TEST(SharedLayout, IsOneToOneAndAgreesWithItsSymbolicForm) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    Random random(seed);
    Point shape{random.pick({8, 16, 24, 32}), random.pick({32, 64, 96})};
    SharedLayout layout = SharedLayout::plain(shape, static_cast<int>(random.between(0, 1)));
    layout.swizzle.resize(6);
    for (int bit = 0; bit < 4; ++bit)
      layout.swizzle.push_back(random.between(0, 7) * 8);
    ASSERT_FALSE(llvm::errorToBool(layout.verify(shape)));

    IndexContext context;
    Index lane = context.variable({0, 7});
    std::set<int64_t> offsets;
    for (int64_t row = 0; row < shape[0]; ++row)
      for (int64_t column = 0; column < shape[1]; ++column) {
        int64_t offset = layout.offsetOf({row, column}, shape).constant(), own = row % 8;
        offsets.insert(offset);
        ASSERT_EQ(layout.pointAt(offset, shape), Coordinates({row, column}));
        ASSERT_EQ(layout.offsetOf({lane + (row - own), column}, shape).evaluate([&](const Atom &) {
          return own;
        }),
                  offset);
      }
    ASSERT_EQ(std::ssize(offsets), shape[0] * shape[1]);
    ASSERT_LT(*offsets.rbegin(), shape[0] * shape[1]);
  }
}

TEST(SharedLayout, DerivedSwizzlesRemoveEveryConflictOfAnOperand) {
  for (const Chip &chip : allChips())
    for (auto [depth, waves] : {std::pair(32, 8), {64, 8}, {64, 4}, {128, 8}})
      for (int64_t columnRun : {1, 2, 4, 8})
        for (int vectorDim : {0, 1}) {
          Point shape{256, depth};
          const MatrixInstruction &instruction = *instructionsFor(chip, Number::F16).front();
          Distribution read =
              layOutProduct(instruction, {256, 256, depth}, {waves / 2, 2, 1}, columnRun).rhs;
          Distribution written = RakedPattern{vectorDim == 1 ? Rake::Block : Rake::Thread,
                                              waves,
                                              chip.waveSize(),
                                              vectorDim,
                                              8,
                                              vectorDim == 1 ? 64 : 8}
                                     .distribute(shape);
          int64_t width = std::min<int64_t>(written.run(1), 8);
          std::array accesses{accessOf(written, width, ldsWritePhases(chip, 2 * width)),
                              accessOf(read, 8, ldsReadPhases(chip, 16))};
          SCOPED_TRACE(testing::Message() << chip.name.str() << " k " << depth << " run "
                                          << columnRun << " dim " << vectorDim);
          EXPECT_GT(bankConflicts(SharedLayout::plain(shape, 1), shape, 2, accesses[1]), 0);
          SharedLayout layout = deriveSharedLayout(shape, 1, 2, accesses);
          for (const SharedAccess &access : accesses)
            EXPECT_EQ(bankConflicts(layout, shape, 2, access), 0);
        }
}
