// Symbolic integers for addresses and bounds.
//
// An `Index` is a constant plus a weighted sum of atoms. Sums stay flat and atoms are unique, so
// equal expressions compare equal, and an address splits into its uniform, per-lane and constant
// parts by sorting its terms. Division uses what is known of ranges and multiples: if `k` is a
// multiple of 64 and `lane` is below 64, then `(k + lane) / 128` is `k / 128`.

#ifndef CK_LAYOUT_INDEX_H
#define CK_LAYOUT_INDEX_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"

#include <compare>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>

namespace ck {

/// The closed range that a value lies in. Arithmetic saturates at `unbounded`.
struct Interval {
  static constexpr int64_t unbounded = int64_t{1} << 61;
  int64_t min = -unbounded;
  int64_t max = unbounded;

  friend Interval operator+(Interval a, Interval b);
  friend Interval operator*(Interval a, Interval b);
  /// What lies in both.
  friend Interval operator&(Interval a, Interval b);
};

/// A set of flags that a variable passes on to every expression that contains it.
using Tags = uint8_t;
/// Differs between the lanes of a wave.
inline constexpr Tags perLane = 1;
/// Marks the variable that an analysis is asking about.
inline constexpr Tags probed = 2;

struct Atom;

class Index {
public:
  struct Term {
    const Atom *atom;
    int64_t weight;
    bool operator==(const Term &) const = default;
    std::strong_ordering operator<=>(const Term &other) const;
  };

  Index(int64_t constant = 0) : offset(constant) {}
  explicit Index(const Atom *atom, int64_t weight = 1) : summands{{atom, weight}} {}

  int64_t constant() const { return offset; }
  llvm::ArrayRef<Term> terms() const { return summands; }
  std::optional<int64_t> asConstant() const;

  Interval range() const;
  /// A number that divides every value; zero for the constant zero.
  int64_t multiple() const;
  /// A superset of the bits that a value can have set.
  uint64_t possibleBits() const;
  bool has(Tags tags) const;
  /// The sum of the terms that satisfy `keep`, without the constant.
  Index filter(llvm::function_ref<bool(const Term &)> keep) const;
  Index termsWith(Tags tags) const;
  /// Turns each `x / d * d + x % d` back into `x`.
  Index recombined() const;
  /// An expression without `tags` that the terms with them never add up to more than. There is none
  /// if one of their factors can be negative.
  std::optional<Index> most(Tags tags) const;

  int64_t evaluate(llvm::function_ref<int64_t(const Atom &)> variable) const;

  Index &operator+=(const Index &other);
  friend Index operator+(Index a, const Index &b) { return a += b; }
  friend Index operator-(const Index &a, const Index &b) { return a + b.scaled(-1); }
  friend Index operator*(const Index &a, const Index &b);
  /// Division is defined for a dividend of at least zero and a divisor of at least one.
  friend Index operator/(const Index &a, const Index &b);
  friend Index operator%(const Index &a, const Index &b);
  /// `a / b` where that is known to be 0 or 1, and so takes only a comparison.
  friend Index carry(const Index &a, const Index &b);
  /// The bitwise operators are defined for values of at least zero.
  friend Index operator&(const Index &a, uint64_t mask);
  friend Index operator^(const Index &a, const Index &b);

  bool operator==(const Index &) const = default;
  std::strong_ordering operator<=>(const Index &other) const;

private:
  Index scaled(int64_t factor) const;

  int64_t offset = 0;
  /// In the order in which their atoms were made.
  llvm::SmallVector<Term, 4> summands;
};

using Coordinates = llvm::SmallVector<Index, 4>;

class IndexContext;

struct Atom {
  /// A lookup is the entry at offset `lhs` in the table that the variable `rhs` stands for.
  enum class Kind : uint8_t { Variable, Product, Quotient, Remainder, Carry, And, Xor, Lookup };

  Kind kind;
  Index lhs, rhs;
  Interval range;
  int64_t multiple = 1;
  uint64_t possibleBits = ~uint64_t{0};
  Tags tags = 0;
  unsigned id = 0;
  IndexContext *context = nullptr;
};

/// Owns the atoms, and must outlive every `Index` that is built from its variables.
class IndexContext {
public:
  Index variable(Interval range, int64_t multiple = 1, Tags tags = 0);
  /// The atom for an operation that does not simplify.
  Index operation(Atom::Kind kind, const Index &lhs, const Index &rhs);

private:
  const Atom *add(Atom atom);

  std::deque<Atom> atoms;
  std::map<std::tuple<Atom::Kind, Index, Index>, const Atom *> operations;
};

} // namespace ck

#endif // CK_LAYOUT_INDEX_H
