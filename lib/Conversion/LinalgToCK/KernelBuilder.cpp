#include "KernelBuilder.h"

#include "ck/Dialect/Passes.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace ck;

namespace {

using arith::AtomicRMWKind;

/// A body of the form `out = combine(out, term)`.
struct ReductionBody {
  AtomicRMWKind kind;
  Value term;
  /// The two factors of the term, if it is a product that a matrix instruction can sum.
  Value lhs, rhs;
};

/// Whether the parallel loops index the result, which may also keep dimensions of size one.
bool writesEachElement(linalg::LinalgOp op) {
  SmallVector<unsigned> indexing, parallel;
  for (auto [expr, size] :
       llvm::zip(op.getIndexingMapsArray().back().getResults(), shapeOf(op->getResult(0))))
    if (auto loop = dyn_cast<AffineDimExpr>(expr))
      indexing.push_back(loop.getPosition());
    else if (expr != 0 || size != 1)
      return false;
  op.getParallelDims(parallel);
  return std::ranges::is_permutation(indexing, parallel);
}

std::optional<ReductionBody> matchReduction(linalg::LinalgOp op) {
  if (op.getNumDpsInits() != 1 || !writesEachElement(op))
    return std::nullopt;
  SmallVector<Operation *> combiners;
  Value term = mlir::matchReduction(op.getRegionOutputArgs(), 0, combiners);
  if (!term || combiners.size() != 1)
    return std::nullopt;
  using enum AtomicRMWKind;
  static const std::pair<StringLiteral, AtomicRMWKind> kinds[] = {
      {"arith.addf", addf},       {"arith.addi", addi},         {"arith.mulf", mulf},
      {"arith.muli", muli},       {"arith.maximumf", maximumf}, {"arith.minimumf", minimumf},
      {"arith.maxnumf", maxnumf}, {"arith.minnumf", minnumf},   {"arith.maxsi", maxs},
      {"arith.minsi", mins},      {"arith.maxui", maxu},        {"arith.minui", minu},
      {"arith.andi", andi},       {"arith.ori", ori},           {"arith.xori", xori}};
  const auto *found = llvm::find_if(
      kinds, [&](auto entry) { return entry.first == combiners[0]->getName().getStringRef(); });
  if (found == std::end(kinds))
    return std::nullopt;

  ReductionBody body{found->second, term};
  Operation *product = term.getDefiningOp();
  // A product that is rounded and then widened may keep its precision.
  if (isa_and_nonnull<arith::ExtFOp>(product) && term.getType().isF32())
    product = product->getOperand(0).getDefiningOp();
  bool isSum = body.kind == addf || (body.kind == addi && !term.getType().isInteger(64));
  if (isSum && isa_and_nonnull<arith::MulFOp, arith::MulIOp>(product) && !term.getType().isIndex())
    std::tie(body.lhs, body.rhs) = std::pair(product->getOperand(0), product->getOperand(1));
  return body;
}

/// The loops on which `scalar`, from the body of `op`, depends.
llvm::SmallBitVector loopsUnder(linalg::LinalgOp op, Value scalar) {
  llvm::SmallBitVector loops(op.getNumLoops());
  SetVector<Value> reached;
  reached.insert(scalar);
  for (size_t i = 0; i < reached.size(); ++i) {
    Value value = reached[i];
    if (value.getParentBlock() != op.getBlock())
      continue;
    if (auto argument = dyn_cast<BlockArgument>(value))
      loops |= getUnusedDimsBitVector(op.getMatchingIndexingMap(op.getMatchingOpOperand(argument)))
                   .flip();
    else if (auto index = value.getDefiningOp<linalg::IndexOp>())
      loops.set(index.getDim());
    else
      reached.insert_range(value.getDefiningOp()->getOperands());
  }
  return loops;
}

/// The narrowest form of `value` that holds it exactly.
Value narrowest(Value value) {
  while (isa_and_nonnull<arith::ExtFOp, arith::ExtSIOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

Type accumulatorFor(Type type, AtomicRMWKind kind) {
  Builder builder(type.getContext());
  if (type.getIntOrFloatBitWidth() >= 32)
    return type;
  if (isa<FloatType>(type))
    return builder.getF32Type();
  return kind == AtomicRMWKind::addi ? builder.getI32Type() : type;
}

SmallVector<Value> viewsOf(const ScalarRegion &region) {
  return llvm::map_to_vector(region.leaves,
                             [](const ScalarRegion::Leaf &leaf) { return leaf.view; });
}

/// Gathers the three regions, with views over the loops, and then merges the loops.
class Assembly {
public:
  Assembly(Host &host, Shape loops)
      : lhs(host), rhs(host), body(host), host(host), loops(std::move(loops)) {}

  void output(const Member &member, Value element) {
    if (!member.buffer)
      return;
    outs.push_back(member.access.apply(host.builder, member.buffer));
    results.push_back(element);
  }

  FailureOr<BuiltKernel> finish(StringRef name, const LoopGroups &groups) {
    SmallVector<Value> sizes;
    for (const LoopGroups::Group *group : {&groups.batch, &groups.m, &groups.n, &groups.k}) {
      Scalar size = productOf(host.builder, sizesOf(*group));
      StringRef limit = "the loops that merge into one dimension of a kernel must have fewer than "
                        "2^31 iterations together";
      if (size.constant() > INT32_MAX)
        return host.builder.emitError(limit);
      if (group->size() > 1)
        require(host.builder, size.lessThan(int64_t{1} << 31), limit);
      merged[group] = size.fold();
      sizes.push_back(size);
    }
    ScalarRegion &first = groups.swapped ? rhs : lhs, &second = groups.swapped ? lhs : rhs;
    auto op =
        FusionOp::create(host.builder, name, sizes[0], sizes[1], sizes[2], sizes[3],
                         merge(viewsOf(first), {&groups.batch, &groups.m, &groups.k}),
                         merge(viewsOf(second), {&groups.batch, &groups.n, &groups.k}),
                         merge(viewsOf(body), {&groups.batch, &groups.m, &groups.n}),
                         merge(outs, {&groups.batch, &groups.m, &groups.n}), nullptr, nullptr);
    if (lhsValue)
      first.finish(groups.swapped ? rhsValue : lhsValue, op.getLhsBody());
    if (rhsValue)
      second.finish(groups.swapped ? lhsValue : rhsValue, op.getRhsBody());
    body.finish(results, op.getBody());

    BuiltKernel kernel{op, lhs.leaves, body.leaves, lhs.fused};
    kernel.loopReads.append(rhs.leaves);
    kernel.fused.insert_range(rhs.fused);
    kernel.fused.insert_range(body.fused);
    return kernel;
  }

  ScalarRegion lhs, rhs, body;
  Value lhsValue, rhsValue;
  SmallVector<Value> outs, results;

private:
  Shape sizesOf(ArrayRef<unsigned> group) const {
    return llvm::map_to_vector<4>(group, [&](unsigned loop) { return loops[loop]; });
  }

  SmallVector<Value> merge(ValueRange views, ArrayRef<const LoopGroups::Group *> groups) {
    Builder &builder = host.builder;
    Shape shape;
    SmallVector<int64_t> counts;
    SmallVector<unsigned> order;
    SmallVector<AffineExpr> indices(loops.size(), builder.getAffineConstantExpr(0));
    for (const LoopGroups::Group *group : groups) {
      shape.push_back(merged[group]);
      counts.push_back(static_cast<int64_t>(group->size()));
      order.append(*group);
    }
    for (auto [position, loop] : llvm::enumerate(order))
      indices[loop] = builder.getAffineDimExpr(position);
    Access access = Access()
                        .merged(shape, counts)
                        .embedded(sizesOf(order),
                                  AffineMap::get(order.size(), 0, indices, builder.getContext()));
    return llvm::map_to_vector(views, [&](Value view) { return access.apply(host.builder, view); });
  }

  Host &host;
  Shape loops;
  DenseMap<const LoopGroups::Group *, OpFoldResult> merged;
};

/// Brings the factors to the narrowest type that a matrix instruction can take for both.
void unifyFactors(Assembly &kernel, Type accumulator) {
  Value a = narrowest(kernel.lhsValue), b = narrowest(kernel.rhsValue);
  Type type = a.getType();
  bool isNarrow = accumulator.isF32() ? type.isF16() || type.isBF16() : type.isInteger(8);
  if (type != b.getType() || !isNarrow)
    type = accumulator;
  kernel.lhsValue = kernel.lhs.convert(a, type);
  kernel.rhsValue = kernel.rhs.convert(b, type);
}

} // namespace

FailureOr<BuiltKernel> ck::buildReductionKernel(Host &host, StringRef name, linalg::LinalgOp op,
                                                ArrayRef<Member> members) {
  std::optional<ReductionBody> reduction = ::matchReduction(op);
  Type resultType = getElementTypeOrSelf(op->getResult(0));
  if (!reduction || resultType.isIndex())
    return op->emitOpError("is an unsupported reduction: it must have one result, which one sum, "
                           "product, minimum, maximum or bitwise operation updates");
  Shape loops = host.shapes.loopsOf(op);
  Access everyLoop = Access().embedded(loops, host.builder.getMultiDimIdentityMap(loops.size()));
  Type accumulator = accumulatorFor(resultType, reduction->kind);
  Assembly kernel(host, loops);

  llvm::SmallBitVector lhsLoops, rhsLoops;
  if (reduction->lhs) {
    lhsLoops = loopsUnder(op, reduction->lhs);
    rhsLoops = loopsUnder(op, reduction->rhs);
    // Where each product has factors of its own, there is no reuse for a matrix unit to exploit.
    if (lhsLoops == rhsLoops)
      reduction->lhs = {};
  }
  if (reduction->lhs) {
    FailureOr<Value> a = kernel.lhs.evaluate(op, reduction->lhs, everyLoop);
    FailureOr<Value> b = kernel.rhs.evaluate(op, reduction->rhs, everyLoop);
    if (failed(a) || failed(b))
      return failure();
    std::tie(kernel.lhsValue, kernel.rhsValue) = std::pair(*a, *b);
    unifyFactors(kernel, accumulator);
  } else {
    FailureOr<Value> term = kernel.lhs.evaluate(op, reduction->term, everyLoop);
    if (failed(term))
      return failure();
    kernel.lhsValue = kernel.lhs.convert(*term, accumulator);
  }

  ScalarRegion &body = kernel.body;
  Value total = body.block->addArgument(accumulator, op.getLoc());
  FailureOr<Value> initial = body.read(op.getDpsInits()[0], members[0].access);
  if (failed(initial))
    return failure();
  if (!matchPattern(*initial, m_Constant()) ||
      cast<arith::ConstantOp>(initial->getDefiningOp()).getValue() !=
          arith::getIdentityValueAttr(reduction->kind, resultType, body.builder, op.getLoc()))
    total = arith::getReductionOp(reduction->kind, body.builder, op.getLoc(), total,
                                  body.convert(*initial, accumulator));
  body.define(members[0].tensor, body.convert(total, resultType));
  for (const Member &member : members) {
    FailureOr<Value> element = body.read(member.tensor, member.access);
    if (failed(element))
      return failure();
    body.define(member.tensor, *element);
    kernel.output(member, *element);
  }

  FailureOr<BuiltKernel> built = kernel.finish(
      name, reduction->lhs ? LoopGroups::ofProduct(op, viewsOf(kernel.lhs), viewsOf(kernel.rhs),
                                                   lhsLoops, rhsLoops, kernel.outs.front())
                           : LoopGroups::ofReduction(op, viewsOf(kernel.lhs)));
  if (succeeded(built) && !reduction->lhs)
    built->op.setCombiner(reduction->kind);
  return built;
}

FailureOr<BuiltKernel> ck::buildElementwiseKernel(Host &host, StringRef name,
                                                  const Member &member) {
  Shape loops = member.access.top();
  Assembly kernel(host, loops);
  FailureOr<Value> element = kernel.body.read(member.tensor, member.access);
  if (failed(element))
    return failure();
  kernel.output(member, *element);
  SmallVector<Value> views = viewsOf(kernel.body);
  views.append(kernel.outs);
  return kernel.finish(name, LoopGroups::ofElementwise(loops, views));
}
