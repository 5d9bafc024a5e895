#include "Rows.h"
#include "Assembly.h"

#include "ck/Dialect/Indexing.h"

using namespace mlir;
using namespace ck;

namespace {

linalg::LinalgOp reductionOf(const Member &member) {
  return member.tensor.getDefiningOp<linalg::LinalgOp>();
}

class Rows {
public:
  Rows(Host &host, linalg::LinalgOp root) : host(host), root(root) {}

  /// How many elements of a row each workgroup should take, or zero for all of them.
  FailureOr<int64_t> partLength() {
    ScalarRegion region(host);
    if (failed(region.evaluate(root, ReductionBody::match(root)->term,
                               everyLoop(loops, root.getContext()))))
      return failure();
    groups = LoopGroups::ofReduction(root, region.views());
    IndexAnalysis analysis;
    bool liesAcross =
        !groups.m.empty() && llvm::any_of(region.leaves, [&](const ScalarRegion::Leaf &leaf) {
          const View &view = analysis.viewOf(leaf.view);
          return leaf.tensor && view.distance(static_cast<int>(groups.m.back())) == 1 &&
                 view.distance(static_cast<int>(groups.n.back())) > 1;
        });
    // A second launch takes as long as one workgroup does over this many elements.
    constexpr int64_t worthCutting = 1 << 17, enoughWorkgroups = 128, wantedWorkgroups = 1024;
    LoopNest nest(host.builder, loops, groups);
    int64_t rows = nest.sizeOf(groups.m).value_or(INT32_MAX),
            length = nest.sizeOf(groups.n).value_or(worthCutting);
    int64_t together = liesAcross ? std::clamp<int64_t>(rows, 1, 64) : 1;
    if (rows == 0 || length > INT32_MAX || rows >= enoughWorkgroups * together ||
        length * together < worthCutting)
      return 0;
    return static_cast<int64_t>(llvm::PowerOf2Ceil(
        std::max(rows * length / wantedWorkgroups, worthCutting / 8) / together));
  }

  FailureOr<BuiltKernel> build(ArrayRef<Member> members) {
    FailureOr<int64_t> part = partLength();
    if (failed(part) || (*part > 0 && failed(reduceParts(members, *part))))
      return failure();
    Assembly kernel(host);
    SmallVector<bool> fills;
    for (const Member &member : members) {
      if (member.isReduction()) {
        Value stored = parts.lookup(member.tensor);
        FailureOr<Value> term =
            stored ? kernel.body.leaf({}, {}, stored) : termOf(kernel.body, member);
        if (failed(term))
          return failure();
        ReductionBody body = *ReductionBody::match(reductionOf(member));
        FailureOr<Value> result = kernel.withInitial(
            reductionOf(member), body, RowReduceOp::create(kernel.body.builder, body.kind, *term),
            member.access);
        if (failed(result))
          return failure();
        kernel.body.define(member.tensor, *result);
      }
      if (failed(kernel.store(member)))
        return failure();
      fills.resize(kernel.outs.size(), member.fillsRow);
    }
    LoopNest nest = kernel.nest(loops, groups);
    // The results' views still have the row's own loops, on which they do not depend.
    if (*part > 0)
      for (Value &view : nest.views[LoopNest::Result])
        if (!llvm::is_contained(llvm::make_second_range(parts), view))
          view = Access().embedded(partLoops, withoutRow()).apply(host.builder, view);
    if (*part > 0)
      nest.loops = partLoops;
    return finish(kernel, nest, fills);
  }

private:
  AffineMap withoutRow() const {
    SmallVector<AffineExpr> indices(host.builder.getMultiDimIdentityMap(loops.size()).getResults());
    for (unsigned loop : groups.n)
      indices[loop] = host.builder.getAffineConstantExpr(0);
    return AffineMap::get(loops.size(), 0, indices, host.builder.getContext());
  }

  FailureOr<Value> termOf(ScalarRegion &region, const Member &member) {
    ReductionBody body = *ReductionBody::match(reductionOf(member));
    FailureOr<Value> term = region.evaluate(reductionOf(member), body.term, member.loops);
    return failed(term)
               ? term
               : region.convert(*term, body.accumulatorFor(getElementTypeOrSelf(member.tensor)));
  }

  /// `fills` says of each output whether it has a whole row.
  FailureOr<BuiltKernel> finish(Assembly &kernel, LoopNest &nest, ArrayRef<bool> fills) {
    IndexAnalysis analysis;
    ArrayRef<Value> views = nest.views[LoopNest::Result];
    for (Value view : views.drop_back(fills.size()))
      nest.isPerRow.push_back(llvm::none_of(nest.groups.n, [&](unsigned loop) {
        return analysis.viewOf(view).dependsOn(static_cast<int>(loop), analysis.context);
      }));
    for (bool isFull : fills)
      nest.isPerRow.push_back(!isFull);
    FailureOr<BuiltKernel> built = kernel.finish(nest);
    // Waves share a row, and may read it more than once, so it is not overwritten in place.
    if (succeeded(built))
      built->loopReads = std::exchange(built->finalReads, {});
    return built;
  }

  /// Reduces each part of a row into the workspace.
  LogicalResult reduceParts(ArrayRef<Member> members, int64_t length) {
    Assembly kernel(host);
    ScalarRegion &body = kernel.body;
    auto reductions =
        llvm::filter_to_vector(members, [](const Member &member) { return member.isReduction(); });
    Value exists;
    if (LoopNest(host.builder, loops, groups).sizeOf(groups.n).value_or(1) % length != 0) {
      Value ones = coordinatesAlong(host.builder, {}, loops, host.builder.getAffineConstantExpr(1));
      exists =
          arith::TruncIOp::create(body.builder, body.builder.getI1Type(), body.leaf({}, {}, ones));
    }
    for (const Member &member : reductions) {
      FailureOr<Value> term = termOf(body, member);
      if (failed(term))
        return failure();
      arith::AtomicRMWKind kind = ReductionBody::match(reductionOf(member))->kind;
      if (exists)
        term = arith::SelectOp::create(
                   body.builder, exists, *term,
                   arith::getIdentityValue(kind, term->getType(), body.builder, root.getLoc()))
                   .getResult();
      kernel.results.push_back(RowReduceOp::create(body.builder, kind, *term));
    }

    LoopNest nest = kernel.nest(loops, groups);
    unsigned part = groups.n.back();
    while (nest.groups.n.size() > 1)
      nest.join(nest.groups.n.end()[-2], part);
    nest.groups.n = {nest.split(part, length)};
    nest.groups.batch = {part};
    partLoops = Shape(ArrayRef(nest.loops).take_front(loops.size()));
    SmallVector<unsigned> kept{part};
    kept.append(groups.m);
    Shape shape = llvm::map_to_vector<4>(kept, [&](unsigned loop) { return nest.loops[loop]; });
    for (auto [member, result] : llvm::zip(reductions, kernel.results)) {
      Value buffer = host.allocate(shape, result.getType());
      auto over = [&](const Shape &space) {
        return Access()
            .embedded(space,
                      AffineMap::getMultiDimMapWithTargets(space.size(), kept, root.getContext()))
            .apply(host.builder, buffer);
      };
      parts[member.tensor] = over(partLoops);
      kernel.outs.push_back(over(nest.loops));
    }
    nest.views[LoopNest::Result].append(kernel.outs);
    return host.record(finish(kernel, nest, SmallVector<bool>(reductions.size(), false)));
  }

  Host &host;
  linalg::LinalgOp root;
  /// The root's loops, and those of the kernel that combines the parts.
  Shape loops = host.shapes.loopsOf(root), partLoops;
  LoopGroups groups;
  DenseMap<Value, Value> parts;
};

} // namespace

FailureOr<RowWork> ck::rowWorkOf(Host &host, linalg::LinalgOp op) {
  std::optional<ReductionBody> body = ReductionBody::match(op);
  if (!body || getElementTypeOrSelf(op->getResult(0)).isIndex() || slidingLoops(op).any() ||
      (body->lhs && loopsUnder(op, body->lhs) != loopsUnder(op, body->rhs)))
    return RowWork::None;
  FailureOr<int64_t> part = Rows(host, op).partLength();
  if (failed(part))
    return failure();
  return *part > 0 ? RowWork::OnePass : RowWork::ManyPasses;
}

FailureOr<BuiltKernel> ck::buildRowKernel(Host &host, linalg::LinalgOp op,
                                          ArrayRef<Member> members) {
  return Rows(host, op).build(members);
}
