#include "ck/Layout/View.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace ck;

std::optional<bool> Bound::decide() const {
  Interval range = value.range(), room = (size - value).range();
  if (range.max < 0 || room.max <= 0)
    return false;
  if (range.min >= 0 && room.min > 0)
    return true;
  return std::nullopt;
}

void Address::require(const Bound &given) {
  // Tests of one carry are all the same test, or its opposite.
  Bound bound = given;
  if (llvm::ArrayRef<Index::Term> terms = given.value.terms();
      terms.size() == 1 && terms[0].atom->kind == Atom::Kind::Carry && given.size.asConstant()) {
    bool without = *Bound{given.value.constant(), given.size}.decide();
    bool with = *Bound{given.value.constant() + terms[0].weight, given.size}.decide();
    bound = {with == without ? Index(!with)
             : with          ? 1 - Index(terms[0].atom)
                             : Index(terms[0].atom),
             1};
  }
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

bool View::isLinear(int dim, IndexContext &context) const {
  Coordinates point = anyPoint(*this, dim, 1, context);
  point[dim] = context.variable({0, INT32_MAX}, 1, probed);
  return stride(dim, context) && llvm::none_of(resolve(point).bounds, [](const Bound &bound) {
           return bound.value.has(probed);
         });
}

bool View::continues(int outer, int inner, IndexContext &context) const {
  return isLinear(outer, context) && isLinear(inner, context) &&
         stride(outer, context) == *stride(inner, context) * shape[inner];
}

int64_t View::distance(int dim, int64_t steps) const {
  auto offsetAt = [&](int64_t coordinate) {
    Coordinates point(shape.size());
    point[dim] = coordinate;
    return resolve(point).offset.evaluate(
        [](const Atom &atom) { return std::clamp<int64_t>(1024, atom.range.min, atom.range.max); });
  };
  return std::abs(offsetAt(steps) - offsetAt(0));
}

Grain View::grain(int first, int64_t limit, IndexContext &context) const {
  int last = static_cast<int>(shape.size()) - 1;
  Grain best{last, 0};
  for (int dim = last; dim >= first; --dim)
    if (int64_t width = shape[dim] == 1 ? 1 : contiguity(dim, limit, context); width > best.width)
      best = {dim, width};
  if (last == first || best.dim != last || shape[last - 1] == 1)
    return best;
  // Rows that lie close together share cache lines, where a row's own elements may not.
  int64_t pitch = distance(last - 1);
  if (pitch == 0 || pitch > 2 * limit)
    return best;
  if (best.width == 1 && (shape[last] == 1 || distance(last, 2 * limit - 1) >= 2 * limit))
    return {last - 1, 1};
  if (pitch % best.width == 0 && llvm::isPowerOf2_64(pitch) && distance(last, pitch) > pitch)
    best.lanes = pitch / best.width;
  return best;
}

static Embed compose(const Embed &upper, const Embed &lower) {
  Embed both{{}, lower.offsets};
  for (auto [offset, row] : llvm::zip_equal(both.offsets, lower.weights)) {
    Coordinates &weights = both.weights.emplace_back();
    for (auto [weight, start, above] : llvm::zip_equal(row, upper.offsets, upper.weights)) {
      offset += weight * start;
      weights.resize(above.size());
      for (auto [sum, factor] : llvm::zip_equal(weights, above))
        sum += weight * factor;
    }
  }
  return both;
}

/// Joins the digits of `merge` that `source` steps evenly through. Gives the embed from what is
/// left of them to the source.
static Embed joinDigits(Merge &merge, const View &source, IndexContext &context) {
  // For each digit that is left, the dimension of the source that it runs along.
  llvm::SmallVector<int> heads;
  int end = 0;
  for (Coordinates &sizes : merge.sizes) {
    int begin = std::exchange(end, end + static_cast<int>(sizes.size())), inner = -1;
    size_t group = heads.size();
    Coordinates joined;
    for (int dim = end - 1; dim >= begin; --dim) {
      if (source.shape[dim] == 1 && (dim > begin || inner >= 0))
        continue;
      if (inner < 0 || !source.continues(dim, inner, context)) {
        joined.insert(joined.begin(), 1);
        heads.insert(heads.begin() + group, dim);
      }
      joined.front() = joined.front() * source.shape[dim];
      inner = dim;
    }
    if (joined.empty()) {
      joined.push_back(1);
      heads.push_back(-1);
    }
    sizes = joined;
  }
  Embed embed{llvm::SmallVector<Coordinates, 0>(end, Coordinates(heads.size())), Coordinates(end)};
  for (auto [digit, head] : llvm::enumerate(heads))
    if (head >= 0)
      embed.weights[head][digit] = 1;
  return embed;
}

View View::through(Transform transform, Coordinates newShape, IndexContext &context) const {
  View result{transforms, std::move(newShape)};
  auto push = [&](const Transform &top) {
    auto *below = std::get_if<Embed>(&result.transforms.front());
    if (const auto *embed = std::get_if<Embed>(&top); embed && below && !embed->weights.empty())
      *below = compose(*embed, *below);
    else
      result.transforms.insert(result.transforms.begin(), top);
  };
  if (auto *merge = std::get_if<Merge>(&transform)) {
    push(joinDigits(*merge, *this, context));
    if (llvm::all_of(merge->sizes, [](const Coordinates &sizes) { return sizes.size() == 1; }))
      return result;
  }
  push(transform);
  return result;
}
