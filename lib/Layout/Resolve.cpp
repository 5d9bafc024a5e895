// Follows a point down a view's transforms to its address.

#include "ck/Layout/View.h"

#include "llvm/ADT/STLExtras.h"

using namespace ck;

namespace {

struct Coordinate {
  Index value;
  /// The part of the value that comes from the tile's origin, while a merge may need it.
  std::optional<Index> origin;
  /// Carries cancel each other, so the value's own range may be much wider than this.
  Interval range = value.range();
};

using Position = llvm::SmallVector<Coordinate, 4>;

Position lower(const Embed &embed, const Position &point, Address &) {
  Position result;
  for (auto [offset, weights] : llvm::zip_equal(embed.offsets, embed.weights)) {
    Coordinate &sum = result.emplace_back(Coordinate{offset, offset});
    for (auto [weight, coordinate] : llvm::zip_equal(weights, point)) {
      if (weight == 0)
        continue;
      sum.value += weight * coordinate.value;
      sum.range = sum.range + weight.range() * coordinate.range;
      if (sum.origin && coordinate.origin)
        *sum.origin += weight * *coordinate.origin;
      else
        sum.origin.reset();
    }
    sum.value = sum.value.recombined();
    sum.range = sum.range & sum.value.range();
  }
  return result;
}

Position lower(const Pad &pad, Position point, Address &address) {
  for (auto [coordinate, low, size] : llvm::zip_equal(point, pad.low, pad.sizes)) {
    auto &[value, origin, range] = coordinate;
    value = value - low;
    range = (range + (0 - low).range()) & value.range();
    if (origin)
      origin = *origin - low;
    if (size != Interval::unbounded && (range.min < 0 || range.max >= size.range().min))
      address.require({value, size});
  }
  return point;
}

/// Takes the last digit off `rest`.
Coordinate takeDigit(Coordinate &rest, const Index &radix) {
  Interval radices = radix.range();
  bool isSmall = rest.range.min >= 0 && rest.range.max < 2 * radices.min;
  Index quotient = !isSmall                       ? rest.value / radix
                   : rest.range.max < radices.min ? Index()
                                                  : carry(rest.value, radix);
  Coordinate digit{isSmall && quotient != rest.value / radix ? rest.value - quotient * radix
                                                             : rest.value % radix};
  digit.range = digit.range & Interval{0, std::max<int64_t>(radices.max - 1, 0)};
  rest = {quotient, std::nullopt,
          quotient.range() & Interval{0, std::max<int64_t>(rest.range.max, 0) /
                                             std::max<int64_t>(radices.min, 1)}};
  return digit;
}

Position digitsOf(Coordinate whole, llvm::ArrayRef<Index> sizes) {
  Position digits(sizes.size());
  for (size_t i = sizes.size() - 1; i > 0; --i)
    digits[i] = takeDigit(whole, sizes[i]);
  digits[0] = whole;
  return digits;
}

/// The digits of `origin + local`, from those of each.
Position addDigits(const Coordinate &whole, const Index &local, llvm::ArrayRef<Index> sizes) {
  Index period = 1;
  for (const Index &size : sizes.drop_front())
    period = period * size;
  // An origin that is before the start, but has elements after it, is moved on by whole periods.
  Index periods = whole.origin->range().min < 0 ? local.range().max / period + 1 : 0;
  Position sums = digitsOf({*whole.origin + periods * period, std::nullopt, {0, INT32_MAX}}, sizes);
  Position others = digitsOf({local}, sizes);
  Index carried;
  for (size_t i = sizes.size() - 1; i > 0; --i) {
    Index sum = sums[i].value + others[i].value + carried;
    Interval range = sums[i].range + others[i].range + carried.range();
    bool isWithin = range.max < sizes[i].range().min || others[i].value + carried == 0;
    carried = isWithin ? 0 : carry(sum, sizes[i]);
    sums[i] = {sum - carried * sizes[i]};
    sums[i].range = sums[i].range & Interval{0, std::max<int64_t>(sizes[i].range().max - 1, 0)};
  }
  sums[0] = {sums[0].value + others[0].value + carried - periods};
  sums[0].range = sums[0].range & Interval{0, std::max<int64_t>(whole.range.max, 0) /
                                                  std::max<int64_t>(period.range().min, 1)};
  return sums;
}

Position lower(const Merge &merge, const Position &point, Address &) {
  Position result;
  for (auto [coordinate, sizes] : llvm::zip_equal(point, merge.sizes)) {
    if (sizes.empty())
      continue;
    bool splits = sizes.size() > 1 && coordinate.origin && !coordinate.origin->asConstant();
    Index local = splits ? coordinate.value - *coordinate.origin : 0;
    result.append(splits && local.range().min >= 0 && local.range().max <= INT32_MAX
                      ? addDigits(coordinate, local, sizes)
                      : digitsOf(coordinate, sizes));
  }
  return result;
}

Position lower(const Gather &gather, const Position &point, Address &address) {
  Coordinates entry;
  for (size_t i = 0; i < gather.table->shape.size(); ++i)
    entry.push_back(point[i].value);
  Address place = gather.table->resolve(entry);
  Index found = gather.memory.terms().front().atom->context->operation(Atom::Kind::Lookup,
                                                                       place.offset, gather.memory);
  for (const Bound &bound : place.bounds)
    address.require(bound);
  address.require({found, gather.size});
  Position result{{found}};
  result.append(point.begin() + entry.size(), point.end());
  return result;
}

Position lower(const Swizzle &swizzle, const Position &point, Address &) {
  Coordinates values;
  for (const Coordinate &coordinate : point)
    values.push_back(coordinate.value);
  return {{swizzle.layout.offsetOf(values, swizzle.shape)}};
}

} // namespace

Address View::resolve(const Coordinates &origin, const Coordinates &local) const {
  bool merges = llvm::any_of(
      transforms, [](const Transform &step) { return std::holds_alternative<Merge>(step); });
  Position point;
  for (auto [start, rest] : llvm::zip_equal(origin, local))
    point.push_back({start + rest, merges ? std::optional(start) : std::nullopt});
  Address address;
  for (const Transform &transform : transforms)
    point = std::visit([&](const auto &kind) { return lower(kind, point, address); }, transform);
  address.offset = point.front().value;
  return address;
}
