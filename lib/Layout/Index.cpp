#include "ck/Layout/Index.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <numeric>

using namespace ck;
using Kind = Atom::Kind;

static int64_t saturate(int64_t value) {
  return std::clamp(value, -Interval::unbounded, Interval::unbounded);
}

static int64_t saturatingProduct(int64_t a, int64_t b) {
  int64_t product = 0;
  if (llvm::MulOverflow(a, b, product))
    return (a < 0) == (b < 0) ? Interval::unbounded : -Interval::unbounded;
  return saturate(product);
}

Interval ck::operator+(Interval a, Interval b) {
  bool noMin = std::min(a.min, b.min) == -Interval::unbounded;
  bool noMax = std::max(a.max, b.max) == Interval::unbounded;
  return {noMin ? -Interval::unbounded : saturate(a.min + b.min),
          noMax ? Interval::unbounded : saturate(a.max + b.max)};
}

Interval ck::operator&(Interval a, Interval b) {
  return {std::max(a.min, b.min), std::min(a.max, b.max)};
}

Interval ck::operator*(Interval a, Interval b) {
  auto [min, max] = std::minmax({saturatingProduct(a.min, b.min), saturatingProduct(a.min, b.max),
                                 saturatingProduct(a.max, b.min), saturatingProduct(a.max, b.max)});
  return {min, max};
}

static uint64_t bitsOf(Interval range, int64_t multiple) {
  if (range.min < 0)
    return ~uint64_t{0};
  auto below = [](int bit) { return llvm::maskTrailingOnes<uint64_t>(bit); };
  return below(llvm::bit_width<uint64_t>(range.max)) &
         ~below(llvm::countr_zero<uint64_t>(multiple));
}

static Index makeOperation(Kind kind, const Index &lhs, const Index &rhs) {
  const Atom *any = (lhs.terms().empty() ? rhs : lhs).terms().front().atom;
  return any->context->operation(kind, lhs, rhs);
}

std::strong_ordering Index::Term::operator<=>(const Term &other) const {
  return std::tie(atom->id, weight) <=> std::tie(other.atom->id, other.weight);
}

std::strong_ordering Index::operator<=>(const Index &other) const {
  if (offset != other.offset)
    return offset <=> other.offset;
  return std::lexicographical_compare_three_way(summands.begin(), summands.end(),
                                                other.summands.begin(), other.summands.end());
}

std::optional<int64_t> Index::asConstant() const {
  return summands.empty() ? std::optional(offset) : std::nullopt;
}

Interval Index::range() const {
  Interval sum{offset, offset};
  for (auto [atom, weight] : summands)
    sum = sum + atom->range * Interval{weight, weight};
  return sum;
}

int64_t Index::multiple() const {
  int64_t divisor = std::abs(offset);
  for (auto [atom, weight] : summands)
    divisor = std::gcd(divisor, weight * atom->multiple);
  return divisor;
}

uint64_t Index::possibleBits() const {
  // Without carries, a sum has only the bits of its terms.
  uint64_t bits = offset;
  for (auto [atom, weight] : summands) {
    uint64_t term = weight > 0 && llvm::isPowerOf2_64(weight)
                        ? atom->possibleBits * weight
                        : bitsOf(Index(atom, weight).range(), weight * atom->multiple);
    if (bits & term)
      return bitsOf(range(), multiple());
    bits |= term;
  }
  return bits;
}

bool Index::has(Tags tags) const {
  return llvm::any_of(summands, [&](const Term &term) { return term.atom->tags & tags; });
}

Index Index::filter(llvm::function_ref<bool(const Term &)> keep) const {
  Index kept;
  llvm::copy_if(summands, std::back_inserter(kept.summands), keep);
  return kept;
}

Index Index::termsWith(Tags tags) const {
  return filter([&](const Term &term) { return term.atom->tags & tags; });
}

Index Index::recombined() const {
  for (auto [atom, weight] : llvm::reverse(summands)) {
    if (atom->kind != Kind::Remainder)
      continue;
    Index whole = makeOperation(Kind::Quotient, atom->lhs, atom->rhs) * atom->rhs * weight;
    if (llvm::all_of(whole.terms(), [&](Term term) { return llvm::is_contained(summands, term); }))
      return (*this - whole - Index(atom, weight) + atom->lhs * weight).recombined();
  }
  return *this;
}

/// The most that `atom` can be, as an expression without `tags`.
static std::optional<Index> mostOf(const Atom *atom, Tags tags) {
  if (atom->range.min < 0)
    return std::nullopt;
  if (!(atom->tags & tags))
    return Index(atom);
  if (atom->kind == Kind::Product) {
    std::optional<Index> a = mostOf(atom->lhs.terms().front().atom, tags),
                         b = mostOf(atom->rhs.terms().front().atom, tags);
    return a && b ? std::optional(*a * *b) : std::nullopt;
  }
  if (atom->kind == Kind::Quotient && !atom->rhs.has(tags))
    if (std::optional<Index> dividend = atom->lhs.most(tags))
      return (*dividend + atom->lhs - atom->lhs.termsWith(tags)) / atom->rhs;
  return atom->range.max;
}

std::optional<Index> Index::most(Tags tags) const {
  Index sum;
  for (auto [atom, weight] : summands) {
    if (!(atom->tags & tags))
      continue;
    std::optional<Index> largest = mostOf(atom, tags);
    if (!largest)
      return std::nullopt;
    sum += *largest * std::max<int64_t>(weight, 0);
  }
  return sum;
}

int64_t Index::evaluate(llvm::function_ref<int64_t(const Atom &)> variable) const {
  auto valueOf = [&](const Atom &atom) {
    int64_t a = atom.lhs.evaluate(variable), b = atom.rhs.evaluate(variable);
    switch (atom.kind) {
    case Kind::Variable:
    case Kind::Lookup:
      return variable(atom);
    case Kind::Product:
      return a * b;
    case Kind::Quotient:
      return a / std::max<int64_t>(b, 1);
    case Kind::Remainder:
      return a % std::max<int64_t>(b, 1);
    case Kind::Carry:
      return static_cast<int64_t>(a >= b);
    case Kind::And:
      return a & b;
    case Kind::Xor:
      return a ^ b;
    }
    llvm_unreachable("unknown kind of atom");
  };
  int64_t sum = offset;
  for (auto [atom, weight] : summands)
    sum += weight * valueOf(*atom);
  return sum;
}

Index &Index::operator+=(const Index &other) {
  offset += other.offset;
  for (Term term : llvm::to_vector<4>(other.summands)) {
    auto *at = llvm::partition_point(summands, [&](Term t) { return t.atom->id < term.atom->id; });
    if (at == summands.end() || at->atom != term.atom)
      summands.insert(at, term);
    else if (at->weight == -term.weight)
      summands.erase(at);
    else
      at->weight += term.weight;
  }
  return *this;
}

Index Index::scaled(int64_t factor) const {
  if (factor == 0)
    return 0;
  Index result = *this;
  result.offset *= factor;
  for (Term &term : result.summands)
    term.weight *= factor;
  return result;
}

namespace {

/// `whole + rest`, where `whole` is a multiple of some unit.
struct Split {
  Index whole, rest;
};

Split splitAt(const Index &x, int64_t unit) {
  Index whole = x.filter([&](Index::Term t) { return t.weight * t.atom->multiple % unit == 0; }) +
                (x.constant() - llvm::mod(x.constant(), unit));
  return {whole, x - whole};
}

/// Splits off as much of `x` as cannot change `x / divisor`, because it never reaches the next
/// multiple of a factor of the divisor.
Split splitBelowFactor(const Index &x, int64_t divisor) {
  llvm::SmallVector<int64_t> units{divisor};
  for (auto [atom, weight] : x.terms())
    units.push_back(std::gcd(divisor, weight * atom->multiple));
  llvm::sort(units, std::greater());
  for (int64_t unit : units) {
    Split split = splitAt(x, unit);
    if (Interval rest = split.rest.range(); rest.min >= 0 && rest.max < unit)
      return split;
  }
  return {x, 0};
}

/// The greatest common divisor of `divisor`, the weights and the constant.
int64_t commonWeight(const Index &x, int64_t divisor) {
  for (auto [atom, weight] : x.terms())
    divisor = std::gcd(divisor, weight);
  return std::gcd(divisor, x.constant());
}

/// `x / divisor` where the divisor divides every term.
Index divideExactly(const Index &x, int64_t divisor) {
  Index quotient = x.constant() / divisor;
  for (auto [atom, weight] : x.terms()) {
    int64_t common = std::gcd(weight, divisor);
    quotient += common == divisor ? Index(atom, weight / divisor)
                                  : makeOperation(Kind::Quotient, Index(atom), divisor / common) *
                                        (weight / common);
  }
  return quotient;
}

struct Division {
  Index quotient, remainder;
};

Division divide(const Index &x, int64_t divisor) {
  Split outer = splitAt(x, divisor);
  if (outer.rest.range().min < 0)
    outer = {0, x};
  Index quotient = divideExactly(outer.whole, divisor);
  Split inner = splitBelowFactor(outer.rest, divisor);
  if (inner.whole.range().min >= 0 && inner.whole.range().max < divisor)
    return {quotient, outer.rest};
  int64_t common = commonWeight(inner.whole, divisor);
  Index reduced = divideExactly(inner.whole, common);
  return {quotient + makeOperation(Kind::Quotient, reduced, divisor / common),
          makeOperation(Kind::Remainder, reduced, divisor / common) * common + inner.rest};
}

} // namespace

Index ck::operator*(const Index &a, const Index &b) {
  Index product = a.scaled(b.offset) + (b - b.offset).scaled(a.offset);
  for (auto [x, xWeight] : a.summands)
    for (auto [y, yWeight] : b.summands) {
      auto [first, second] = x->id <= y->id ? std::pair(x, y) : std::pair(y, x);
      product +=
          makeOperation(Kind::Product, Index(first), Index(second)).scaled(xWeight * yWeight);
    }
  return product;
}

Index ck::operator/(const Index &a, const Index &b) {
  if (std::optional<int64_t> divisor = b.asConstant())
    return divide(a, std::max<int64_t>(*divisor, 1)).quotient;
  if (int64_t common = commonWeight(b, 0); common > 1)
    return a / common / divideExactly(b, common);
  return a == 0 ? a : makeOperation(Kind::Quotient, a, b);
}

Index ck::operator%(const Index &a, const Index &b) {
  if (std::optional<int64_t> divisor = b.asConstant())
    return divide(a, std::max<int64_t>(*divisor, 1)).remainder;
  if (int64_t common = commonWeight(b, 0); common > 1)
    return a / common % divideExactly(b, common) * common + a % common;
  return a == 0 ? a : makeOperation(Kind::Remainder, a, b);
}

Index ck::carry(const Index &a, const Index &b) {
  if (Interval lead = (a - b).range(); lead.max < 0 || lead.min >= 0)
    return lead.min >= 0 ? 1 : 0;
  // What stays below a factor of `b` cannot tip the comparison.
  int64_t factor = commonWeight(b, 0);
  Index whole = splitBelowFactor(a, factor).whole;
  int64_t common = commonWeight(whole, factor);
  if (whole != a || common > 1)
    return carry(divideExactly(whole, common), divideExactly(b, common));
  return makeOperation(Kind::Carry, a, b);
}

Index ck::operator&(const Index &a, uint64_t mask) {
  uint64_t bits = a.possibleBits();
  if ((bits & mask) == bits)
    return a;
  if (a.asConstant() || !(bits & mask))
    return static_cast<int64_t>(a.offset & bits & mask);
  return makeOperation(Kind::And, a, static_cast<int64_t>(mask & bits));
}

Index ck::operator^(const Index &a, const Index &b) {
  if (a.asConstant() && b.asConstant())
    return a.offset ^ b.offset;
  if (a.asConstant())
    return b ^ a;
  uint64_t shared = a.possibleBits() & b.possibleBits();
  if (!shared)
    return a + b;
  // The bits of a constant that meet nothing are added, and so can be an instruction's offset.
  if (b.asConstant())
    return makeOperation(Kind::Xor, a, b & shared) + (b & ~shared);
  return makeOperation(Kind::Xor, a, b);
}

const Atom *IndexContext::add(Atom atom) {
  atom.possibleBits &= bitsOf(atom.range, atom.multiple);
  atom.id = atoms.size();
  atom.context = this;
  return &atoms.emplace_back(std::move(atom));
}

Index IndexContext::variable(Interval range, int64_t multiple, Tags tags) {
  if (range.min == range.max)
    return range.min;
  return Index(add({.kind = Kind::Variable, .range = range, .multiple = multiple, .tags = tags}));
}

Index IndexContext::operation(Kind kind, const Index &lhs, const Index &rhs) {
  const Atom *&known = operations[{kind, lhs, rhs}];
  if (known)
    return Index(known);

  Atom atom{.kind = kind, .lhs = lhs, .rhs = rhs};
  for (const Index::Term &term : llvm::concat<const Index::Term>(lhs.terms(), rhs.terms()))
    atom.tags |= term.atom->tags;
  Interval a = lhs.range(), b = rhs.range();
  switch (kind) {
  case Kind::Variable:
    llvm_unreachable("a variable is not an operation");
  case Kind::Product:
    atom.range = a * b;
    atom.multiple = lhs.multiple() * rhs.multiple();
    break;
  case Kind::Quotient:
    atom.range = {0, std::max<int64_t>(a.max, 0) / std::max<int64_t>(b.min, 1)};
    if (rhs.asConstant() && lhs.multiple() % b.min == 0)
      atom.multiple = lhs.multiple() / b.min;
    break;
  case Kind::Remainder:
    atom.multiple = std::gcd(lhs.multiple(), rhs.multiple());
    atom.range = {0, std::max<int64_t>(std::min(a.max, b.max - atom.multiple), 0)};
    break;
  case Kind::Lookup:
    atom.range = {0, INT32_MAX};
    break;
  case Kind::Carry:
    atom.range = {0, 1};
    break;
  case Kind::And:
  case Kind::Xor:
    atom.possibleBits = kind == Kind::And ? lhs.possibleBits() & rhs.possibleBits()
                                          : lhs.possibleBits() | rhs.possibleBits();
    atom.range = {0,
                  static_cast<int64_t>(std::min<uint64_t>(atom.possibleBits, Interval::unbounded))};
    atom.multiple = int64_t{1} << std::min(llvm::countr_zero(atom.possibleBits), 30);
    break;
  }
  known = add(std::move(atom));
  return Index(known);
}
