#include "Random.h"

#include "ck/Layout/Raked.h"
#include "ck/Layout/Redistribution.h"
#include "ck/Target/ProductLayout.h"

#include "llvm/ADT/STLExtras.h"

#include <gtest/gtest.h>
#include <map>
#include <set>

using namespace ck;
using Route = Redistribution::Route;

/// The example of CK's `tile_distribution_encoding`.
static const Distribution example({{0, 4, 32}}, {{0, 16, 2}, {1, 4, 8}}, {{0, 2, 1}, {1, 8, 1}});

/// How many times each element of the tile is held.
static std::map<Point, int> holdings(const Distribution &distribution, const Point &shape) {
  std::map<Point, int> counts;
  for (int64_t wave = 0; wave < distribution.count(Holder::Wave); ++wave)
    for (int64_t lane = 0; lane < distribution.count(Holder::Lane); ++lane)
      for (int64_t reg = 0; reg < distribution.count(Holder::Register); ++reg)
        if (Point at = distribution.position(wave, lane, reg, static_cast<int>(shape.size()));
            llvm::equal(at, shape, std::less()))
          ++counts[at];
  return counts;
}

static RakedPattern randomPattern(Random &random, int rank) {
  return {random.pick({Rake::Thread, Rake::Warp, Rake::Block}),
          random.pick({1, 2, 3, 4, 8}),
          random.pick({32, 64}),
          static_cast<int>(random.between(0, rank - 1)),
          random.pick({1, 2, 4, 8}),
          random.pick({8, 64})};
}

TEST(Distribution, FollowsItsDigits) {
  EXPECT_EQ(example.position(1, 5, 9, 2), Point({35, 9}));
  EXPECT_EQ(example.extent(0), 128);
  EXPECT_EQ(example.run(1), 8);
}

TEST(Distribution, EqualMeaningsCompareEqual) {
  EXPECT_EQ(Distribution({}, {{0, 8, 8}, {1, 1, 5}, {0, 8, 1}}, {}),
            Distribution({}, {{0, 64, 1}}, {}));
}

TEST(Distribution, RefusesGapsAndOverlaps) {
  EXPECT_FALSE(llvm::errorToBool(example.verify()));
  EXPECT_TRUE(llvm::errorToBool(Distribution({}, {{0, 64, 2}}, {}).verify()));
  EXPECT_TRUE(llvm::errorToBool(Distribution({}, {{0, 64, 1}}, {{0, 2, 1}}).verify()));
}

TEST(Distribution, ReducingADimensionLeavesCopies) {
  EXPECT_EQ(example.withoutDim(1),
            Distribution({{0, 4, 32}}, {{0, 16, 2}, Digit::copies(4)}, {{0, 2, 1}}));
  for (const auto &[point, count] : holdings(example.withoutDim(1), {128}))
    EXPECT_EQ(count, 4);
}

TEST(Raked, ThreadWarpAndBlockDifferInWhoOwnsNeighbouringRows) {
  auto rowOfSecondVector = [](Rake rake) {
    return RakedPattern{rake, 4, 64, 1, 8}.distribute({128, 32}).position(0, 0, 8, 2)[0];
  };
  EXPECT_EQ(RakedPattern({Rake::Thread, 4, 64, 1, 8}).distribute({128, 32}), example);
  EXPECT_EQ(rowOfSecondVector(Rake::Warp), 16);
  EXPECT_EQ(rowOfSecondVector(Rake::Block), 64);
}

TEST(Raked, OddFactorsLeaveNoLaneIdle) {
  Distribution distribution = RakedPattern{Rake::Block, 4, 64, 1, 8}.distribute({224, 64});
  EXPECT_EQ(distribution.count(Holder::Register), 56);
  EXPECT_EQ(RakedPattern({Rake::Block, 4, 64, 1, 8}).distribute({128, 96}).count(Holder::Register),
            48);
}

TEST(Raked, HoldsEachElementOfAnyTileOnce) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    Random random(seed);
    Point shape;
    for (int64_t dim = random.between(1, 3); dim > 0; --dim)
      shape.push_back(random.between(1, dim == 3 ? 3 : 50));
    int rank = static_cast<int>(shape.size());
    RakedPattern pattern = randomPattern(random, rank);
    Distribution distribution = pattern.distribute(shape);
    ASSERT_FALSE(llvm::errorToBool(distribution.verify())) << "seed " << seed;
    ASSERT_EQ(distribution.count(Holder::Wave), pattern.waves) << "seed " << seed;
    ASSERT_EQ(distribution.count(Holder::Lane), pattern.lanes) << "seed " << seed;
    auto counts = holdings(distribution, shape);
    ASSERT_EQ(std::ssize(counts), llvm::product_of(shape)) << "seed " << seed;
    for (auto &[point, count] : counts) {
      auto holder = [&](Holder kind) { return distribution.locate<int64_t>(kind, point); };
      ASSERT_EQ(count, 1) << "seed " << seed;
      ASSERT_EQ(distribution.position(holder(Holder::Wave), holder(Holder::Lane),
                                      holder(Holder::Register), rank),
                point);
    }
  }
}

TEST(Redistribution, AShuffledFormOnlyRenamesRegisters) {
  Distribution shuffled = example.shuffled(0);
  EXPECT_EQ(shuffled.position(0, 0, 1, 2), Point({1, 0}));
  Redistribution plan = planRedistribution(example, shuffled, {128, 32});
  EXPECT_EQ(plan.route, Route::Registers);
  EXPECT_EQ(plan.sources[1], Point({8}));
}

TEST(Redistribution, TakesTheCheapestRoute) {
  Distribution swapped({{0, 4, 32}}, {{1, 4, 8}, {0, 16, 2}}, {{0, 2, 1}, {1, 8, 1}});
  EXPECT_EQ(planRedistribution(example, swapped, {128, 32}).route, Route::Lanes);
  Distribution byBlock = RakedPattern{Rake::Block, 4, 64, 1, 8}.distribute({128, 32});
  EXPECT_EQ(planRedistribution(example, byBlock, {128, 32}).route, Route::Lds);
}

TEST(Redistribution, APlanWithinWavesFindsEveryElement) {
  int planned = 0;
  for (uint64_t seed = 0; seed < 400; ++seed) {
    Random random(seed);
    Point shape{random.pick({4, 16, 24, 64}), random.pick({8, 16, 40})};
    RakedPattern first = randomPattern(random, 2), second = randomPattern(random, 2);
    std::tie(second.waves, second.lanes) =
        std::pair(first.waves = random.pick({1, 1, 2}), first.lanes);
    Distribution from = first.distribute(shape), to = second.distribute(shape);
    Redistribution plan = planRedistribution(from, to, shape);
    planned += plan.route != Route::Lds;
    for (auto &[point, count] :
         plan.route == Route::Lds ? std::map<Point, int>() : holdings(to, shape)) {
      auto agree = [&](Holder holder) {
        return from.locate<int64_t>(holder, point) == to.locate<int64_t>(holder, point);
      };
      ASSERT_TRUE(agree(Holder::Wave) && (plan.route == Route::Lanes || agree(Holder::Lane)))
          << "seed " << seed;
      ASSERT_TRUE(llvm::is_contained(plan.sources[to.locate<int64_t>(Holder::Register, point)],
                                     from.locate<int64_t>(Holder::Register, point)))
          << "seed " << seed;
    }
  }
  EXPECT_GT(planned, 50);
}

TEST(MatrixInstruction, ResultsLieWhereTheManualsSay) {
  auto row = [](llvm::StringRef chip, llvm::StringRef name, int64_t lane, int64_t reg) {
    return findInstruction(cantFail(findChip(chip)), name)->result().position(0, lane, reg, 2)[0];
  };
  EXPECT_EQ(row("gfx942", "mfma_16x16x16_f16", 37, 3), 4 * 2 + 3);
  EXPECT_EQ(row("gfx942", "mfma_32x32x8_f16", 37, 6), 8 + 4 + 2);
  EXPECT_EQ(row("gfx1100", "wmma_16x16x16_f16", 21, 3), 2 * 3 + 1);
  EXPECT_EQ(row("gfx1201", "wmma_16x16x16_f16", 21, 3), 8 + 3);
}

TEST(ProductLayout, IsMadeOfWholeInstructionsAndHoldsEachSumOnce) {
  Random random(0);
  for (const Chip &chip : allChips())
    for (Number input :
         {Number::F16, Number::BF16, Number::F32, Number::F64, Number::I8, Number::I32})
      for (const MatrixInstruction *instruction : instructionsFor(chip, input))
        for (int trial = 0; trial < 4; ++trial) {
          MNK waves{random.between(1, 2), random.between(1, 2), random.between(1, 2)};
          MNK tile{instruction->m * waves.m * random.pick({1, 2, 3}),
                   instruction->n * waves.n * random.pick({1, 3, 4}),
                   instruction->k * waves.k * random.pick({1, 2, 3})};
          ProductLayout layout = layOutProduct(*instruction, tile, waves, random.pick({1, 8}));
          Point shape = waves.k > 1 ? Point{waves.k, tile.m, tile.n} : Point{tile.m, tile.n};
          for (const Distribution *part : {&layout.lhs, &layout.rhs, &layout.result})
            ASSERT_FALSE(llvm::errorToBool(part->verify())) << instruction->name;
          ASSERT_TRUE(instruction->fits(layout.lhs, layout.rhs, layout.result,
                                        static_cast<int>(shape.size())));
          ASSERT_EQ(std::ssize(holdings(layout.result, shape)), llvm::product_of(shape));
          ASSERT_EQ(layout.result.count(Holder::Register) * chip.waveSize() * waves.volume(),
                    llvm::product_of(shape));
        }
}

TEST(ProductLayout, DoesNotFitWhenTheColumnsDisagree) {
  const MatrixInstruction &instruction =
      *instructionsFor(cantFail(findChip("gfx942")), Number::F16).front();
  ProductLayout plain = layOutProduct(instruction, {32, 64, 32}, {1, 1, 1}, 1);
  ProductLayout interleaved = layOutProduct(instruction, {32, 64, 32}, {1, 1, 1}, 4);
  EXPECT_EQ(interleaved.result.run(1), 4);
  EXPECT_FALSE(instruction.fits(plain.lhs, plain.rhs, interleaved.result, 2));
}
