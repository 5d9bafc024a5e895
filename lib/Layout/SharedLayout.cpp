#include "ck/Layout/SharedLayout.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>
#include <random>

using namespace ck;
using llvm::ArrayRef;

static int64_t flippedBits(ArrayRef<int64_t> swizzle) {
  return std::reduce(swizzle.begin(), swizzle.end(), int64_t{0}, std::bit_or());
}

static int64_t flippingBits(ArrayRef<int64_t> swizzle) {
  int64_t bits = 0;
  for (auto [bit, flips] : llvm::enumerate(swizzle))
    bits |= int64_t{flips != 0} << bit;
  return bits;
}

static int64_t applySwizzle(ArrayRef<int64_t> swizzle, int64_t offset) {
  int64_t result = offset;
  for (auto [bit, flips] : llvm::enumerate(swizzle))
    result ^= (offset >> bit & 1) * flips;
  return result;
}

static Index applySwizzle(ArrayRef<int64_t> swizzle, const Index &offset) {
  // Terms that share no bit with the swizzle or with the other terms pass through it.
  uint64_t involved = flippedBits(swizzle) | flippingBits(swizzle);
  Index passing = offset.filter([&](Index::Term term) {
    Index alone(term.atom, term.weight);
    return !(alone.possibleBits() & (involved | (offset - alone).possibleBits()));
  });
  // The swizzle is linear over xor. Where adding the constant is an xor too, the constant is
  // swizzled apart, and accesses that differ only in it share the work on the rest.
  Index varying = offset - passing - offset.constant();
  int64_t constant = offset.constant();
  if (constant < 0 || (varying.possibleBits() & constant)) {
    int64_t low = llvm::mod(constant, static_cast<int64_t>(llvm::NextPowerOf2(involved)));
    passing += constant - low;
    varying += low;
    constant = 0;
  }
  Index result = varying;
  for (int shift = 1; shift < static_cast<int>(swizzle.size()); ++shift) {
    uint64_t sources = 0;
    for (int bit = shift; bit < static_cast<int>(swizzle.size()); ++bit)
      sources |= (swizzle[bit] << shift) & (int64_t{1} << bit);
    result = result ^ ((varying & sources) / (int64_t{1} << shift));
  }
  return (result ^ applySwizzle(swizzle, constant)) + passing;
}

template <typename T>
static T unswizzledOffset(const SharedLayout &layout, ArrayRef<T> point, ArrayRef<int64_t> shape) {
  T offset = point[layout.innerDim] / layout.panelWidth;
  for (int dim = 0; dim < static_cast<int>(shape.size()); ++dim)
    if (dim != layout.innerDim)
      offset = offset * shape[dim] + point[dim];
  return offset * layout.panelWidth + point[layout.innerDim] % layout.panelWidth;
}

SharedLayout SharedLayout::plain(ArrayRef<int64_t> shape, int innerDim) {
  return {innerDim, shape[innerDim] & -shape[innerDim], {}};
}

llvm::Error SharedLayout::verify(ArrayRef<int64_t> shape) const {
  if (innerDim < 0 || innerDim >= static_cast<int>(shape.size()))
    return llvm::createStringError("the inner dimension is not one of the tile's");
  if (panelWidth < 1 || shape[innerDim] % panelWidth != 0)
    return llvm::createStringError("the panel width must divide the inner dimension");
  int64_t flipped = flippedBits(swizzle);
  if (swizzle.size() > 20 || flipped < 0 ||
      (flipped && llvm::bit_width<uint64_t>(flipped) >
                      llvm::countr_zero<uint64_t>(flippingBits(swizzle) | llvm::product_of(shape))))
    return llvm::createStringError(
        "the swizzle may only flip bits below those that it reads, and must stay inside the tile");
  return llvm::Error::success();
}

Index SharedLayout::offsetOf(ArrayRef<Index> point, ArrayRef<int64_t> shape) const {
  return applySwizzle(swizzle, unswizzledOffset(*this, point, shape));
}

Coordinates SharedLayout::pointAt(const Index &offset, ArrayRef<int64_t> shape) const {
  Index plain = applySwizzle(swizzle, offset), rest = plain / panelWidth;
  Coordinates point(shape.size());
  for (int dim = static_cast<int>(shape.size()) - 1; dim >= 0; --dim)
    if (dim != innerDim) {
      point[dim] = rest % shape[dim];
      rest = rest / shape[dim];
    }
  point[innerDim] = rest * panelWidth + plain % panelWidth;
  return point;
}

int64_t SharedLayout::contiguity() const {
  int64_t flipped = flippedBits(swizzle);
  return std::gcd(panelWidth, flipped & -flipped);
}

namespace {

/// An access, reduced to what the bank model needs: the distinct offsets of each phase.
class ConflictCounter {
public:
  ConflictCounter(const SharedLayout &layout, ArrayRef<int64_t> shape, int elementBytes,
                  const SharedAccess &access)
      : elementBytes(elementBytes), slotBytes(std::max<int64_t>(4, access.width * elementBytes)),
        slots(int64_t{access.phases.banks} * 4 / slotBytes) {
    for (uint64_t lanes : access.phases.laneMasks) {
      auto &offsets = phases.emplace_back();
      for (auto [lane, point] : llvm::enumerate(access.points)) {
        int64_t offset = unswizzledOffset<int64_t>(layout, point, shape);
        offset -= offset % (slotBytes / elementBytes);
        if ((lanes >> lane & 1) && !llvm::is_contained(offsets, offset))
          offsets.push_back(offset);
      }
    }
  }

  struct Count {
    int64_t cycles = 0;
    /// Pairs of lanes on one bank. It falls sooner than the cycles do, which guides the search.
    int64_t pairs = 0;
  };

  Count count(ArrayRef<int64_t> swizzle) const {
    Count total;
    for (ArrayRef<int64_t> offsets : phases) {
      std::array<int, 64> users{};
      int worst = 0;
      for (int64_t offset : offsets) {
        int earlier = users[applySwizzle(swizzle, offset) * elementBytes / slotBytes % slots]++;
        total.pairs += earlier;
        worst = std::max(worst, earlier);
      }
      total.cycles += worst;
    }
    return total;
  }

private:
  int64_t elementBytes, slotBytes, slots;
  llvm::SmallVector<llvm::SmallVector<int64_t, 16>> phases;
};

} // namespace

int64_t ck::bankConflicts(const SharedLayout &layout, ArrayRef<int64_t> shape, int elementBytes,
                          const SharedAccess &access) {
  return ConflictCounter(layout, shape, elementBytes, access).count(layout.swizzle).cycles;
}

SharedLayout ck::deriveSharedLayout(ArrayRef<int64_t> shape, int innerDim, int elementBytes,
                                    ArrayRef<SharedAccess> accesses) {
  SharedLayout layout = SharedLayout::plain(shape, innerDim);
  llvm::SmallVector<ConflictCounter, 2> counters;
  int64_t unit = std::max(1, 4 / elementBytes), line = 1;
  for (const SharedAccess &access : accesses) {
    counters.emplace_back(layout, shape, elementBytes, access);
    unit = std::max(unit, access.width);
    line = std::max<int64_t>(line, access.phases.banks * 4 / elementBytes);
  }
  auto cost = [&] {
    int64_t pairs = 0;
    for (const ConflictCounter &counter : counters)
      pairs += counter.count(layout.swizzle).pairs;
    return pairs;
  };

  // The bits that pick a line of banks flip those that pick a vector within it. Each takes in turn
  // the flips that help most, until none can improve. If conflicts remain, it starts again
  // elsewhere.
  constexpr int attempts = 8;
  int64_t elements = llvm::product_of(shape), best = cost();
  if (elements % line != 0)
    return layout;
  layout.swizzle.resize(llvm::Log2_64_Ceil(elements));
  auto free = llvm::drop_begin(layout.swizzle, llvm::Log2_64(line));
  Point bestSwizzle = layout.swizzle;
  std::minstd_rand random;
  for (int attempt = 0; attempt < attempts && best > 0; ++attempt) {
    int64_t current = cost();
    for (int64_t before = current + 1; current > 0 && current < before;) {
      before = current;
      for (int64_t &flips : free) {
        int64_t chosen = flips;
        // Of equals, the smallest wins, so a bit that does not matter flips nothing.
        for (flips = 0; flips < line; flips += unit)
          if (int64_t now = cost(); std::pair(now, flips) < std::pair(current, chosen))
            std::tie(current, chosen) = std::pair(now, flips);
        flips = chosen;
      }
    }
    if (current < best)
      std::tie(best, bestSwizzle) = std::pair(current, layout.swizzle);
    for (int64_t &flips : free)
      flips = static_cast<int64_t>(random()) % line / unit * unit;
  }
  layout.swizzle = bestSwizzle;
  while (!layout.swizzle.empty() && layout.swizzle.back() == 0)
    layout.swizzle.pop_back();
  return layout;
}
