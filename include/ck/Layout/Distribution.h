// Which wave, lane and register holds each element of a tile.
//
// The index of a wave, of a lane and of a register are each written in mixed radix, and every digit
// steps along one dimension of the tile. For a 128x32 tile on four waves of 64 lanes:
//
//   wave = [d0:4*32], lane = [d0:16*2, d1:4*8], register = [d0:2*1, d1:8*1]
//
// says that row = 32 wave + 2 (lane / 4) + register / 8 and column = 8 (lane % 4) + register % 8.
// This is the information in CK's `tile_distribution_encoding`, indexed by holder and not by
// dimension. Digits need not be powers of two.

#ifndef CK_LAYOUT_DISTRIBUTION_H
#define CK_LAYOUT_DISTRIBUTION_H

#include "ck/Layout/Index.h"

#include "llvm/ADT/Hashing.h"
#include "llvm/Support/Error.h"

#include <array>

namespace ck {

enum class Holder : uint8_t { Wave, Lane, Register };
inline constexpr std::array allHolders{Holder::Wave, Holder::Lane, Holder::Register};

struct Digit {
  /// The `dim` of a digit that moves nowhere: holders that differ only in it hold copies.
  static constexpr int replicated = -1;

  int dim;
  int64_t size;
  int64_t stride;

  static Digit copies(int64_t count) { return {replicated, count, 0}; }
  bool operator==(const Digit &) const = default;
};

using Digits = llvm::SmallVector<Digit, 4>;
using Point = llvm::SmallVector<int64_t, 4>;

/// A distribution may reach past the edge of its tile. The positions out there hold nothing.
class Distribution {
public:
  Distribution() = default;
  /// Digits come most significant first. Those of size one are dropped and neighbours that continue
  /// each other are joined, so that distributions are equal exactly when they mean the same.
  Distribution(llvm::ArrayRef<Digit> wave, llvm::ArrayRef<Digit> lane,
               llvm::ArrayRef<Digit> registers);

  /// Checks that the digits count through each dimension with no gap and no overlap.
  llvm::Error verify() const;

  llvm::ArrayRef<Digit> digits(Holder holder) const { return lists[static_cast<int>(holder)]; }
  /// How many waves, lanes or registers there are.
  int64_t count(Holder holder) const;
  /// The part of `extent(dim)` that is spread over `holder`.
  int64_t count(Holder holder, int dim) const;
  int64_t extent(int dim) const;
  /// One more than the highest dimension that any digit steps along.
  int minimumRank() const;

  /// What holder number `index` adds to the coordinates. The three holders' parts sum to the whole.
  template <typename T>
  llvm::SmallVector<T, 4> offsets(Holder holder, T index, int rank) const {
    llvm::SmallVector<T, 4> result(rank, T());
    int64_t weight = count(holder);
    for (const Digit &digit : digits(holder)) {
      weight /= digit.size;
      if (digit.dim != Digit::replicated)
        result[digit.dim] += index / weight % digit.size * digit.stride;
    }
    return result;
  }
  Point position(int64_t wave, int64_t lane, int64_t reg, int rank) const;

  /// The first wave, lane or register that holds `point`.
  template <typename T>
  T locate(Holder holder, llvm::ArrayRef<T> point) const {
    T index{};
    for (const Digit &digit : digits(holder))
      index = index * digit.size +
              (digit.dim == Digit::replicated ? T() : point[digit.dim] / digit.stride % digit.size);
    return index;
  }

  /// How many consecutive elements along `dim` one lane holds.
  int64_t run(int dim) const;
  /// Groups the registers into vectors of `width` consecutive elements along `dim`, ordered by
  /// their first register. `width` must divide `run(dim)`.
  llvm::SmallVector<Point> vectors(int dim, int64_t width, int rank) const;

  /// The distribution after a reduction along `dim`, or before a broadcast along it.
  Distribution withoutDim(int dim) const;
  /// Renumbers the dimensions: `d` becomes `newDims[d]`.
  Distribution withDims(llvm::ArrayRef<int> newDims) const;
  /// CK's shuffled form: the same elements in each lane, with the registers along `dim` adjacent.
  Distribution shuffled(int dim) const;

  bool operator==(const Distribution &) const = default;
  friend llvm::hash_code hash_value(const Distribution &distribution); // NOLINT(*-naming)

private:
  std::array<Digits, 3> lists;
};

} // namespace ck

#endif // CK_LAYOUT_DISTRIBUTION_H
