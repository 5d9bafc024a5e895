#include "ck/Layout/View.h"

#include "llvm/ADT/STLExtras.h"

using namespace ck;

std::optional<bool> Bound::decide() const {
  Interval range = value.range(), room = (size - value).range();
  if (range.max < 0 || room.max <= 0)
    return false;
  if (range.min >= 0 && room.min > 0)
    return true;
  return std::nullopt;
}

void Address::require(const Bound &bound) {
  if (bound.decide() != true && !llvm::is_contained(bounds, bound))
    bounds.push_back(bound);
}

bool Address::neverExists() const {
  return llvm::any_of(bounds, [](const Bound &bound) { return bound.decide() == false; });
}

bool Address::has(Tags tags) const {
  return offset.has(tags) ||
         llvm::any_of(bounds, [&](const Bound &bound) { return bound.value.has(tags); });
}

static Coordinates lower(const Embed &embed, const Coordinates &point, Address &) {
  Coordinates result = embed.offsets;
  for (auto [sum, weights] : llvm::zip_equal(result, embed.weights)) {
    for (auto [weight, coordinate] : llvm::zip_equal(weights, point))
      if (weight != 0)
        sum += weight * coordinate;
    sum = sum.recombined();
  }
  return result;
}

static Coordinates lower(const Pad &pad, Coordinates point, Address &address) {
  for (auto [coordinate, low, size] : llvm::zip_equal(point, pad.low, pad.sizes)) {
    coordinate = coordinate - low;
    if (size != Interval::unbounded)
      address.require({coordinate, size});
  }
  return point;
}

static Coordinates lower(const Merge &merge, const Coordinates &point, Address &) {
  Coordinates result;
  for (auto [coordinate, sizes] : llvm::zip_equal(point, merge.sizes)) {
    if (sizes.empty())
      continue;
    Coordinates digits(sizes.size());
    digits[0] = coordinate;
    for (size_t i = sizes.size() - 1; i > 0; --i) {
      digits[i] = digits[0] % sizes[i];
      digits[0] = digits[0] / sizes[i];
    }
    result.append(digits);
  }
  return result;
}

static Coordinates lower(const Swizzle &swizzle, const Coordinates &point, Address &) {
  return {swizzle.layout.offsetOf(point, swizzle.shape)};
}

Address View::resolve(Coordinates point) const {
  Address address;
  for (const Transform &transform : transforms)
    point = std::visit([&](const auto &kind) { return lower(kind, point, address); }, transform);
  address.offset = point.front();
  return address;
}

/// A point anywhere in the view, at a multiple of `alignment` along `dim`.
static Coordinates anyPoint(const View &view, int dim, int64_t alignment, IndexContext &context) {
  Coordinates point;
  for (auto [i, size] : llvm::enumerate(view.shape)) {
    int64_t step = static_cast<int>(i) == dim ? alignment : 1;
    point.push_back(context.variable({0, std::max<int64_t>(size.range().max - 1, 0) / step}) *
                    step);
  }
  return point;
}

bool View::dependsOn(int dim, IndexContext &context) const {
  Coordinates point = anyPoint(*this, dim, 1, context);
  point[dim] = context.variable({0, INT32_MAX}, 1, probed);
  return resolve(point).has(probed);
}

int64_t View::contiguity(int dim, int64_t limit, IndexContext &context) const {
  int64_t width = limit;
  for (; width > 1; width /= 2) {
    Coordinates point = anyPoint(*this, dim, width, context);
    Index element = context.variable({0, width - 1}, 1, probed);
    point[dim] += element;
    Address address = resolve(point);
    auto sameForAll = [&](const Bound &bound) {
      return !bound.value.has(probed) || (bound.value.termsWith(probed) == element &&
                                          (bound.value - element).multiple() % width == 0 &&
                                          bound.size.multiple() % width == 0);
    };
    if (address.offset.termsWith(probed) == element && llvm::all_of(address.bounds, sameForAll))
      break;
  }
  return width;
}

std::optional<Index> View::stride(int dim, IndexContext &context) const {
  Coordinates point = anyPoint(*this, dim, 1, context);
  point[dim] = context.variable({0, INT32_MAX}, 1, probed);
  Address here = resolve(point);
  point[dim] += 1;
  Index step = resolve(point).offset - here.offset;
  if (step.has(probed))
    return std::nullopt;
  return step;
}
