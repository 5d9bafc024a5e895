#include "LoopNest.h"

#include "ck/Dialect/Indexing.h"

using namespace mlir;
using namespace ck;

static constexpr StringLiteral limit = "the loops that merge into one dimension of a kernel must "
                                       "have fewer than 2^31 iterations together";

static void requireWithinLimit(ImplicitLocOpBuilder &builder, const Scalar &size) {
  if (IndexAnalysis().of(size.fold()).range().max > INT32_MAX)
    require(builder, size.lessThan(int64_t{1} << 31), limit);
}

std::optional<int64_t> LoopNest::sizeOf(ArrayRef<unsigned> group) const {
  int64_t product = 1;
  for (unsigned loop : group) {
    if (!sizeOf(loop))
      return std::nullopt;
    product = std::min(product * *sizeOf(loop), int64_t{1} << 31);
  }
  return product;
}

void LoopNest::restate(Shape newLoops, function_ref<Access(Side, size_t)> access) {
  for (Side side : {M, N, Result, Presence})
    for (auto [index, view] : llvm::enumerate(views[side]))
      view = access(side, index).apply(builder, view);
  loops = std::move(newLoops);
}

AffineMap LoopNest::replacing(unsigned loop, AffineExpr index, size_t rank) const {
  SmallVector<AffineExpr> indices(builder.getMultiDimIdentityMap(loops.size()).getResults());
  indices[loop] = index;
  return AffineMap::get(rank, 0, indices, builder.getContext());
}

bool LoopNest::hasLoop(Side side, unsigned loop) const {
  if (llvm::is_contained(groups.k, loop))
    return side != Result;
  return side != Presence && !llvm::is_contained(side == M   ? groups.n
                                                 : side == N ? groups.m
                                                             : Group(),
                                                 loop);
}

unsigned LoopNest::add(int64_t size) {
  Shape wider = loops;
  wider.push_back(builder.getIndexAttr(size));
  Access dropping = Access().embedded(
      wider, builder.getMultiDimIdentityMap(wider.size()).dropResult(loops.size()));
  restate(wider, [&](Side, size_t) { return dropping; });
  return loops.size() - 1;
}

void LoopNest::rewrite(unsigned loop, OpFoldResult size, bool overhangs,
                       function_ref<AffineExpr(Side, size_t)> index) {
  Shape resized = loops;
  resized[loop] = size;
  isPadded |= overhangs && llvm::is_contained(groups.k, loop);
  restate(resized, [&](Side side, size_t view) {
    Access access;
    if (overhangs && hasLoop(side, loop))
      access = access.bounded(resized, index(side, view), loops[loop]);
    return access.embedded(resized, replacing(loop, index(side, view), loops.size()));
  });
}

unsigned LoopNest::split(unsigned loop, int64_t inner) {
  unsigned added = add(inner);
  std::optional<int64_t> size = sizeOf(loop);
  if (size > 0)
    useful *= static_cast<double>(*size) / static_cast<double>(llvm::alignTo(*size, inner));
  rewrite(loop, Scalar(builder, loops[loop]).ceilDiv(inner).fold(), !size || *size % inner != 0,
          [&](Side, size_t) { return dim(loop) * inner + dim(added); });
  if (sliding.contains(loop))
    sliding.insert(added);
  return added;
}

void LoopNest::join(unsigned outer, unsigned inner) {
  Shape joined = loops, digits = loops;
  joined[inner] = (Scalar(builder, loops[outer]) * loops[inner]).fold();
  requireWithinLimit(builder, {builder, joined[inner]});
  digits[outer] = joined[outer] = builder.getIndexAttr(1);
  digits.insert(digits.begin() + inner, loops[outer]);
  SmallVector<int64_t> counts(loops.size(), 1);
  counts[inner] = 2;
  auto indices = llvm::map_to_vector(llvm::seq<unsigned>(loops.size()), [&](unsigned loop) {
    return dim(loop == outer ? inner : loop + (loop >= inner));
  });
  Access access =
      Access()
          .merged(joined, counts)
          .embedded(digits, AffineMap::get(digits.size(), 0, indices, builder.getContext()));
  restate(joined, [&](Side, size_t) { return access; });
  for (Group *group : {&groups.batch, &groups.m, &groups.n, &groups.k})
    llvm::erase(*group, outer);
}

void LoopNest::overlap(unsigned loop, int64_t width, ArrayRef<Side> masked) {
  int64_t size = *sizeOf(loop), rounded = static_cast<int64_t>(llvm::alignTo(size, width));
  int64_t repeated = rounded - size;
  useful *= static_cast<double>(size) / static_cast<double>(rounded);
  isPadded = true;
  unbounded.append(masked.begin(), masked.end());

  // One vector further on, the index has the digits (is it the last vector, vector, element).
  Shape resized = loops, shifted = loops, digits = loops;
  resized[loop] = builder.getIndexAttr(rounded);
  shifted[loop] = builder.getIndexAttr(2 * rounded);
  digits[loop] = builder.getIndexAttr(width);
  digits.insert(digits.begin() + loop,
                {builder.getIndexAttr(2), builder.getIndexAttr(rounded / width)});
  SmallVector<int64_t> counts(loops.size(), 1);
  counts[loop] = 3;
  AffineExpr isLast = dim(loop), vector = dim(loop + 1), element = dim(loop + 2);
  auto indices = llvm::map_to_vector(llvm::seq<unsigned>(loops.size()), [&](unsigned other) {
    return other == loop ? isLast * size + vector * width + element - width
                         : dim(other + (other > loop ? 2 : 0));
  });
  Access apart = Access()
                     .embedded(resized, replacing(loop, dim(loop) + width, loops.size()))
                     .merged(shifted, counts);
  restate(resized, [&](Side side, size_t) {
    bool isBounded = side != Result && !llvm::is_contained(masked, side);
    return (isBounded ? apart.bounded(digits, element - isLast * repeated, digits[loop + 2])
                      : apart)
        .embedded(digits, AffineMap::get(digits.size(), 0, indices, builder.getContext()));
  });
}

std::pair<unsigned, unsigned> LoopNest::pairUp(unsigned loop, int64_t count) {
  unsigned inM = split(loop, count), inN = add(count);
  useful /= static_cast<double>(count);
  restate(loops, [&](Side side, size_t) {
    Access access;
    if (side == Result)
      access = access.bounded(loops, dim(inM) - dim(inN), builder.getIndexAttr(1));
    return access.embedded(loops, replacing(inM, dim(side == M ? inM : inN), loops.size()));
  });
  return {inM, inN};
}

FailureOr<SmallVector<Value>> LoopNest::merge() {
  auto sizesOf = [&](ArrayRef<unsigned> group) {
    return llvm::map_to_vector<4>(group, [&](unsigned loop) { return loops[loop]; });
  };
  const Group *all[] = {&groups.batch, &groups.m, &groups.n, &groups.k};
  SmallVector<Value> sizes;
  for (const Group *group : all) {
    Scalar size = productOf(builder, sizesOf(*group));
    if (size.constant() > INT32_MAX)
      return builder.emitError(limit);
    requireWithinLimit(builder, size);
    sizes.push_back(size);
  }
  auto accessFor = [&](ArrayRef<int> merged) {
    Shape shape;
    SmallVector<int64_t> counts;
    Group order;
    for (int group : merged) {
      shape.push_back(sizes[group]);
      counts.push_back(std::ssize(*all[group]));
      order.append(*all[group]);
    }
    SmallVector<AffineExpr> indices(loops.size(), builder.getAffineConstantExpr(0));
    for (auto [position, loop] : llvm::enumerate(order))
      indices[loop] = dim(position);
    return Access()
        .merged(shape, counts)
        .embedded(sizesOf(order), AffineMap::get(order.size(), 0, indices, builder.getContext()));
  };
  // Without a product k is empty, so the left factor's shape is that of one element for each row.
  const Access accesses[] = {accessFor({0, 1, 3}), accessFor({0, 2, 3}), accessFor({0, 1, 2})};
  for (Side side : {M, N, Result})
    for (auto [index, view] : llvm::enumerate(views[side]))
      view = accesses[!isPerRow.empty() && isPerRow[index] ? M : side].apply(builder, view);
  return sizes;
}
