#include "Grouping.h"
#include "Analysis/LinearIndex.h"
#include "Analysis/Reduction.h"
#include "Analysis/Selection.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace ck;

namespace {

class Grouper {
public:
  Grouper(const DataFlow &flow, const Shapes &shapes, Operation *root, RowWork work)
      : flow(flow), shapes(shapes), root(root), work(work) {}

  SmallVector<Member> run(ArrayRef<Member> first, function_ref<bool(Operation *)> mayJoin) {
    // How far ahead a reduction that reads no member is looked for, and how many may join.
    constexpr size_t horizon = 64, mostReductions = 64;
    for (const Member &member : first)
      add(member);
    if (work != RowWork::None)
      for (Operation *op :
           ArrayRef(flow.live).drop_front(flow.positionOf(root) + 1).take_front(horizon))
        if (startsKernel(op))
          waiting.insert(flow.positionOf(op));

    for (size_t reductions = 1; !waiting.empty(); waiting.erase(waiting.begin())) {
      Operation *op = flow.live[*waiting.begin()];
      bool isReady = llvm::all_of(inputsOf(op), [&](Value input) {
        return places.contains(input) || flow.isKnownBefore(input, root);
      });
      if (!isReady || !mayJoin(op) || (startsKernel(op) && reductions == mostReductions))
        continue;
      SmallVector<Member, 1> results = follow(op);
      if (results.empty())
        continue;
      reductions += startsKernel(op);
      for (const Member &result : results)
        add(result);
    }
    return members;
  }

private:
  void add(const Member &member) {
    places[member.tensor] = members.size();
    members.push_back(member);
    for (Operation *reader : flow.readersOf(member.tensor))
      waiting.insert(flow.positionOf(reader));
  }
  const Member *memberOf(Value tensor) const {
    auto found = places.find(tensor);
    return found == places.end() ? nullptr : &members[found->second];
  }

  /// The results of `op`, if it maps members one to one onto them.
  SmallVector<Member, 1> follow(Operation *op) {
    if (auto structured = dyn_cast<linalg::LinalgOp>(op))
      return follow(structured);
    const Member *source = op->getNumOperands() > 0 ? memberOf(op->getOperand(0)) : nullptr;
    if (!source || op->getNumResults() != 1)
      return {};
    auto result = [&](const Access &access) {
      return SmallVector<Member, 1>{
          {.tensor = op->getResult(0), .access = access, .fillsRow = source->fillsRow}};
    };
    Shape shape = shapes.of(source->tensor);
    if (isa<tensor::CastOp>(op))
      return result(source->access);
    if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op))
      return result(
          source->access.expanded(shape, expand.getReassociationIndices(), shapes.of(expand)));
    if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op))
      return result(source->access.collapsed(shape, collapse.getReassociationIndices()));
    if (isa<PickRowsOp>(op) && work == RowWork::None && !memberOf(op->getOperand(1)))
      return result(
          source->access.embedded(shape, AffineMap::getMinorIdentityMap(3, 2, op->getContext())));
    return {};
  }

  SmallVector<Member, 1> follow(linalg::LinalgOp op) {
    // What a body reads at indices of its own has to be in memory, and so have those indices.
    bool captures = gathers(op);
    visitUsedValuesDefinedAbove(op->getRegions(),
                                [&](OpOperand *use) { captures |= places.contains(use->get()); });
    SmallVector<std::pair<const Member *, AffineMap>> operands;
    for (OpOperand &operand : op->getOpOperands())
      if (const Member *member = memberOf(operand.get());
          member && op.payloadUsesValueFromOperand(&operand))
        operands.emplace_back(member, op.getMatchingIndexingMap(&operand));
    std::ranges::stable_partition(operands, [](auto operand) { return operand.first->fillsRow; });
    if (captures || (startsKernel(op) && work == RowWork::None))
      return {};

    bool fillsRow = operands.empty() || operands.front().first->fillsRow;
    std::optional<Access> loops =
        operands.empty() ? likeRoot(op) : reach(op, operands.front(), fillsRow);
    if (!loops || !llvm::all_of(operands, [&](auto operand) {
          return operand == operands.front() ||
                 loops->embedded(shapes.loopsOf(op), operand.second) == operand.first->access;
        }))
      return {};
    if (startsKernel(op) && !(fillsRow && reducesRows(op, *loops)))
      return {};

    SmallVector<Member, 1> results;
    for (OpResult result : op->getResults()) {
      AffineMap map = op.getIndexingMapMatchingResult(result);
      if (!writesEachElement(op, result))
        return {};
      results.push_back({.tensor = result,
                         .access = loops->embedded(shapes.loopsOf(op), map),
                         .fillsRow = fillsRow && !startsKernel(op),
                         .loops = startsKernel(op) ? *loops : Access()});
    }
    return results;
  }

  /// The root's loops of one kind, without those of size one.
  SmallVector<unsigned> rootLoops(utils::IteratorType kind) const {
    return loopsOf(cast<linalg::LinalgOp>(root), kind);
  }
  SmallVector<unsigned> loopsOf(linalg::LinalgOp op, utils::IteratorType kind) const {
    return llvm::filter_to_vector(llvm::seq(op.getNumLoops()), [&](unsigned loop) {
      return op.getIteratorTypesArray()[loop] == kind && !isOneInteger(shapes.loopsOf(op)[loop]);
    });
  }

  /// Sets `indices` of the loops `own`, of `op`, to the root's loops of `kind`, if they are alike.
  bool match(linalg::LinalgOp op, ArrayRef<unsigned> own, utils::IteratorType kind,
             MutableArrayRef<AffineExpr> indices) const {
    return llvm::equal(own, rootLoops(kind), [&](unsigned loop, unsigned other) {
      indices[loop] = getAffineDimExpr(other, root->getContext());
      return isEqualConstantIntOrValue(shapes.loopsOf(op)[loop],
                                       shapes.loopsOf(cast<linalg::LinalgOp>(root))[other]);
    });
  }

  Access fromRoot(ArrayRef<AffineExpr> indices) const {
    Shape loops = shapes.loopsOf(cast<linalg::LinalgOp>(root));
    return Access().embedded(loops, AffineMap::get(loops.size(), 0, indices, root->getContext()));
  }

  /// Whether a reduction loop runs along the last long dimension of the input of the highest rank.
  bool reducesInnermost(linalg::LinalgOp op) const {
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    AffineMap widest = *std::ranges::max_element(maps, {}, &AffineMap::getNumResults);
    for (AffineExpr index : llvm::reverse(widest.getResults()))
      for (utils::IteratorType kind :
           {utils::IteratorType::reduction, utils::IteratorType::parallel})
        if (llvm::any_of(loopsOf(op, kind),
                         [&](unsigned loop) { return index.isFunctionOfDim(loop); }))
          return linalg::isReductionIterator(kind);
    return true;
  }

  /// The loops of a reduction that reads no member.
  std::optional<Access> likeRoot(linalg::LinalgOp op) const {
    // The rows and the columns of a square have the same loops, but no one tile reads both well.
    if (reducesInnermost(op) != reducesInnermost(cast<linalg::LinalgOp>(root)))
      return std::nullopt;
    SmallVector<AffineExpr> indices(op.getNumLoops(), getAffineConstantExpr(0, root->getContext()));
    for (utils::IteratorType kind : {utils::IteratorType::parallel, utils::IteratorType::reduction})
      if (!startsKernel(op) || !match(op, loopsOf(op, kind), kind, indices))
        return std::nullopt;
    return fromRoot(indices);
  }

  /// Whether `map` only adds or drops dimensions of size one, besides permuting the others.
  bool permutesButForUnits(linalg::LinalgOp op, const Member &member, AffineMap map) const {
    if (!map.isProjectedPermutation(/*allowZeroInResults=*/true))
      return false;
    for (auto [index, size] : llvm::zip(map.getResults(), shapes.of(member.tensor)))
      if (!isa<AffineDimExpr>(index) && !isOneInteger(size))
        return false;
    return llvm::all_of(llvm::seq(op.getNumLoops()), [&](unsigned loop) {
      return map.isFunctionOfDim(loop) || isOneInteger(shapes.loopsOf(op)[loop]);
    });
  }

  /// The loops of an op that reads a member. It `fillsRow` if it takes a result back to its row.
  std::optional<Access> reach(linalg::LinalgOp op, std::pair<const Member *, AffineMap> operand,
                              bool &fillsRow) const {
    auto [member, map] = operand;
    if (map.isPermutation() || (work == RowWork::None && permutesButForUnits(op, *member, map)))
      return member->access.embedded(shapes.of(member->tensor),
                                     inverseAndBroadcastProjectedPermutation(map));
    std::optional<AffineMap> place = member->access.asMap();
    if (work == RowWork::None || !place || !map.dropZeroResults().isProjectedPermutation())
      return std::nullopt;
    SmallVector<AffineExpr> indices(op.getNumLoops(), getAffineConstantExpr(0, root->getContext()));
    for (auto [index, coordinate] : llvm::zip(map.getResults(), place->getResults())) {
      if (auto loop = dyn_cast<AffineDimExpr>(index))
        indices[loop.getPosition()] = coordinate;
      else if (coordinate != 0)
        return std::nullopt;
    }
    auto broadcast = llvm::filter_to_vector(llvm::seq(op.getNumLoops()), [&](unsigned loop) {
      return !map.isFunctionOfDim(loop) && !isOneInteger(shapes.loopsOf(op)[loop]);
    });
    if (!broadcast.empty() && (std::exchange(fillsRow, true) ||
                               !match(op, broadcast, utils::IteratorType::reduction, indices)))
      return std::nullopt;
    return fromRoot(indices);
  }

  /// Whether the reduction loops of `op` run along the root's rows, and its parallel ones do not.
  bool reducesRows(linalg::LinalgOp op, const Access &loops) const {
    std::optional<AffineMap> map = loops.asMap();
    auto follows = [&](AffineExpr index, utils::IteratorType kind) {
      return llvm::any_of(rootLoops(kind),
                          [&](unsigned loop) { return index.isFunctionOfDim(loop); });
    };
    auto keepsOrder = [&] {
      return llvm::equal(loopsOf(op, utils::IteratorType::reduction),
                         rootLoops(utils::IteratorType::reduction),
                         [&](unsigned own, unsigned other) {
                           return map->getResult(own) == getAffineDimExpr(other, op.getContext());
                         });
    };
    return map && !getElementTypeOrSelf(op->getResult(0)).isIndex() && !ScanBody::match(op) &&
           (ReductionBody::match(op) || (keepsOrder() && SelectionBody::match(op))) &&
           llvm::equal(map->getResults(), op.getIteratorTypesArray(),
                       [&](AffineExpr index, utils::IteratorType kind) {
                         return !follows(index, linalg::isParallelIterator(kind)
                                                    ? utils::IteratorType::reduction
                                                    : utils::IteratorType::parallel);
                       });
  }

  const DataFlow &flow;
  const Shapes &shapes;
  Operation *root;
  RowWork work;
  SmallVector<Member> members;
  DenseMap<Value, size_t> places;
  /// The positions of the ops that are still to be considered.
  std::set<size_t> waiting;
};

} // namespace

/// `result`, or all the results of a linalg op.
static SmallVector<Member> firstMembers(HostBuilder &host, Value result, RowWork work) {
  auto root = result.getDefiningOp<linalg::LinalgOp>();
  if (!root)
    return {{result, host.identityOf(result)}};
  Shape shape = host.shapes.loopsOf(root);
  Access loops = work == RowWork::None
                     ? Access().embedded(shape, host.builder.getMultiDimIdentityMap(shape.size()))
                     : everyLoop(shape, root.getContext());
  return llvm::map_to_vector(root->getResults(), [&](OpResult own) {
    return Member{.tensor = own,
                  .access = loops.embedded(shape, root.getIndexingMapMatchingResult(own)),
                  .loops = loops};
  });
}

SmallVector<Member> ck::membersAround(HostBuilder &host, const DataFlow &flow, Value result,
                                      RowWork work, function_ref<bool(Operation *)> mayJoin) {
  return Grouper(flow, host.shapes, result.getDefiningOp(), work)
      .run(firstMembers(host, result, work), mayJoin);
}
