#include "ck/Runtime/Placement.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"

using namespace ck;
using namespace llvm;

namespace {

constexpr uint64_t workspaceAlignment = 256;
/// Packed elements are read and updated in whole words.
constexpr uint64_t packedAlignment = 4;

/// A sum of steps, each of which is taken from zero up to some number of times.
class StepSum {
public:
  void add(uint64_t step, uint64_t most) {
    if (step == 0 || most == 0)
      return;
    auto *at = partition_point(terms, [&](const Term &term) { return term.step > step; });
    if (at != terms.end() && at->step == step)
      at->most = SaturatingAdd(at->most, most);
    else
      terms.insert(at, {step, most});
  }

  /// The offset of any byte of a buffer. Packed ones are dense, and are taken as a whole.
  void addBytesOf(const BufferLayout &layout) {
    if (layout.type.deviceBits() < 8)
      return add(1, layout.bytes() - 1);
    uint64_t bytes = layout.type.deviceBits() / 8;
    add(1, bytes - 1);
    for (auto [size, stride] : zip_equal(layout.shape, layout.strides))
      add(SaturatingMultiply<uint64_t>(stride, bytes), size - 1);
  }

  /// Searches from the largest step down, which leaves few choices at each for the usual layouts.
  bool mayEqual(uint64_t total) { return mayEqual(total, terms); }

private:
  struct Term {
    uint64_t step, most;
  };

  bool mayEqual(uint64_t total, ArrayRef<Term> left) {
    if (left.empty() || --budget < 0)
      return !left.empty() || total == 0;
    auto [step, most] = left.consume_front();
    uint64_t reach = 0, divisor = step;
    for (const Term &term : left) {
      reach = SaturatingMultiplyAdd(term.step, term.most, reach);
      divisor = std::gcd(divisor, term.step);
    }
    if (total % divisor != 0)
      return false;
    uint64_t least = total > reach ? divideCeil(total - reach, step) : 0;
    for (uint64_t count = least; count <= std::min(most, total / step); ++count)
      if (mayEqual(total - count * step, left))
        return true;
    return false;
  }

  /// Room for two buffers of the highest rank.
  SmallVector<Term, 130> terms;
  int budget = 4096;
};

const Parameter &parameterOf(const FunctionPlan &function, size_t buffer) {
  size_t arguments = function.arguments.size();
  return buffer < arguments ? function.arguments[buffer] : function.results[buffer - arguments];
}

std::string nameOf(const FunctionPlan &function, size_t buffer) {
  size_t arguments = function.arguments.size();
  if (buffer < arguments)
    return "argument " + std::to_string(buffer);
  return buffer < arguments + function.results.size()
             ? "result " + std::to_string(buffer - arguments)
             : "the workspace";
}

} // namespace

bool ck::overlap(const BufferLayout &a, DeviceAddress atA, const BufferLayout &b,
                 DeviceAddress atB) {
  if (a.bytes() == 0 || b.bytes() == 0 ||
      (atA < atB ? atB - atA >= a.bytes() : atA - atB >= b.bytes()))
    return false;
  // Counted back from b's last byte, its offsets are again a sum of the same steps.
  StepSum sum;
  sum.addBytesOf(a);
  sum.addBytesOf(b);
  return sum.mayEqual(atB + b.bytes() - 1 - atA);
}

bool ck::overlapsItself(const BufferLayout &layout) {
  if (is_contained(layout.shape, 0))
    return false;
  // Two elements differ first in some dimension, where the second can be taken to be further on.
  for (size_t first : seq(layout.shape.size())) {
    if (layout.shape[first] < 2)
      continue;
    StepSum sum;
    sum.add(layout.strides[first], layout.shape[first] - 2);
    uint64_t back = 0;
    for (size_t dim : seq(first + 1, layout.shape.size())) {
      sum.add(layout.strides[dim], 2 * (layout.shape[dim] - 1));
      back = SaturatingMultiplyAdd<uint64_t>(layout.strides[dim], layout.shape[dim] - 1, back);
    }
    if (std::cmp_greater_equal(back, layout.strides[first]) &&
        sum.mayEqual(back - layout.strides[first]))
      return true;
  }
  return false;
}

Error ck::checkPlacement(const FunctionPlan &function, ArrayRef<BufferLayout> buffers,
                         function_ref<DeviceAddress(size_t)> addressOf) {
  size_t arguments = function.arguments.size();
  auto isArray = [&](size_t i) {
    return i >= arguments || function.arguments[i].kind != Parameter::Kind::Scalar;
  };
  auto refuse = [&](const Twine &problem) {
    return createStringError("cannot call @" + function.name + ": " + problem);
  };
  auto isWritten = [&](size_t i) { return i >= arguments || function.arguments[i].written; };
  struct Span {
    DeviceAddress begin;
    uint64_t bytes;
    size_t buffer;
  };
  SmallVector<Span, 32> spans;
  for (auto [i, layout] : enumerate(buffers)) {
    uint64_t bytes = isArray(i) ? layout.bytes() : 0;
    if (bytes == 0)
      continue;
    uint64_t alignment =
        layout.type.deviceBits() < 8 ? packedAlignment : layout.type.deviceBits() / 8;
    if (i == arguments + function.results.size())
      alignment = workspaceAlignment;
    else if (int64_t planned = parameterOf(function, i).alignment;
             std::cmp_greater(planned, alignment))
      alignment = planned;
    spans.push_back({addressOf(i), bytes, i});
    if (spans.back().begin % alignment != 0)
      return refuse(formatv("{0} must be aligned to {1} bytes", nameOf(function, i), alignment));
  }

  // A model has hundreds of buffers, so only those whose spans meet are compared.
  std::ranges::sort(spans, {}, &Span::begin);
  std::optional<std::pair<size_t, size_t>> first;
  for (auto [position, a] : enumerate(spans))
    for (const Span &b : drop_begin(spans, position + 1)) {
      if (b.begin - a.begin >= a.bytes)
        break;
      for (std::pair pair : {std::pair(a.buffer, b.buffer), std::pair(b.buffer, a.buffer)})
        if (isWritten(pair.first) && (!first || pair < *first) &&
            overlap(buffers[a.buffer], a.begin, buffers[b.buffer], b.begin))
          first = pair;
    }
  if (first)
    return refuse(nameOf(function, first->first) + " is written, and overlaps " +
                  nameOf(function, first->second));
  return Error::success();
}
