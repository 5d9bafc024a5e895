#include "ck/Layout/Distribution.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

using namespace ck;
using llvm::ArrayRef;

static Digits canonical(ArrayRef<Digit> digits) {
  Digits result;
  for (const Digit &digit : digits) {
    if (digit.size == 1)
      continue;
    if (!result.empty() && result.back().dim == digit.dim &&
        result.back().stride == digit.size * digit.stride)
      result.back() = {digit.dim, result.back().size * digit.size, digit.stride};
    else
      result.push_back(digit);
  }
  return result;
}

Distribution::Distribution(ArrayRef<Digit> wave, ArrayRef<Digit> lane, ArrayRef<Digit> registers)
    : lists{canonical(wave), canonical(lane), canonical(registers)} {}

llvm::Error Distribution::verify() const {
  if (count(Holder::Register, Digit::replicated) != 1)
    return llvm::createStringError("registers cannot hold copies");
  for (int dim = 0; dim < minimumRank(); ++dim) {
    Digits along;
    for (const Digits &list : lists)
      llvm::copy_if(list, std::back_inserter(along), [&](Digit d) { return d.dim == dim; });
    llvm::stable_sort(along, [](Digit a, Digit b) { return a.stride < b.stride; });
    int64_t next = 1;
    for (const Digit &digit : along) {
      if (digit.stride != next)
        return llvm::createStringError(
            llvm::formatv("d{0} needs a digit of stride {1} next, but has one of stride {2}", dim,
                          next, digit.stride));
      next *= digit.size;
    }
  }
  return llvm::Error::success();
}

int64_t Distribution::count(Holder holder) const {
  return llvm::product_of(llvm::map_range(digits(holder), [](Digit d) { return d.size; }));
}

int64_t Distribution::count(Holder holder, int dim) const {
  return llvm::product_of(
      llvm::map_range(digits(holder), [&](Digit d) { return d.dim == dim ? d.size : 1; }));
}

int64_t Distribution::extent(int dim) const {
  return count(Holder::Wave, dim) * count(Holder::Lane, dim) * count(Holder::Register, dim);
}

int Distribution::minimumRank() const {
  int rank = 0;
  for (const Digits &list : lists)
    for (const Digit &digit : list)
      rank = std::max(rank, digit.dim + 1);
  return rank;
}

Point Distribution::position(int64_t wave, int64_t lane, int64_t reg, int rank) const {
  Point point(rank, 0);
  for (auto [holder, index] : llvm::zip(allHolders, std::array{wave, lane, reg}))
    for (auto [sum, part] : llvm::zip(point, offsets(holder, index, rank)))
      sum += part;
  return point;
}

int64_t Distribution::run(int dim) const {
  ArrayRef<Digit> registers = digits(Holder::Register);
  int64_t length = 1;
  while (true) {
    const auto *next =
        llvm::find_if(registers, [&](Digit d) { return d.dim == dim && d.stride == length; });
    if (next == registers.end())
      return length;
    length *= next->size;
  }
}

llvm::SmallVector<Point> Distribution::vectors(int dim, int64_t width, int rank) const {
  llvm::SmallVector<Point> result;
  for (int64_t reg = 0, end = count(Holder::Register); reg < end; ++reg) {
    Point point = offsets(Holder::Register, reg, rank);
    if (point[dim] % width != 0)
      continue;
    Point &registers = result.emplace_back();
    for (int64_t i = 0; i < width; ++i, ++point[dim])
      registers.push_back(locate<int64_t>(Holder::Register, point));
  }
  return result;
}

Distribution Distribution::withoutDim(int dim) const {
  std::array<Digits, 3> result;
  for (auto [holder, list] : llvm::zip(allHolders, result))
    for (Digit digit : digits(holder)) {
      if (digit.dim != dim)
        list.push_back({digit.dim - (digit.dim > dim), digit.size, digit.stride});
      else if (holder != Holder::Register)
        list.push_back(Digit::copies(digit.size));
    }
  return {result[0], result[1], result[2]};
}

Distribution Distribution::withDims(ArrayRef<int> newDims) const {
  Distribution result = *this;
  for (Digits &list : result.lists)
    for (Digit &digit : list)
      if (digit.dim != Digit::replicated)
        digit.dim = newDims[digit.dim];
  return result;
}

Distribution Distribution::shuffled(int dim) const {
  Digits registers;
  for (bool along : {false, true})
    llvm::copy_if(digits(Holder::Register), std::back_inserter(registers),
                  [&](Digit digit) { return (digit.dim == dim) == along; });
  return {digits(Holder::Wave), digits(Holder::Lane), registers};
}

llvm::hash_code ck::hash_value(const Distribution &distribution) {
  llvm::hash_code hash = 0;
  for (const Digits &list : distribution.lists)
    for (const Digit &digit : list)
      hash = llvm::hash_combine(hash, digit.dim, digit.size, digit.stride);
  return hash;
}
