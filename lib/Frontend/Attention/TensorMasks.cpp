// A causal or a padding mask shows each query one run of keys, but a kernel cannot tell that from a
// tensor. So one reduction finds each row's first and last visible key, and whether any key between
// them is hidden or biased. All the heads and layers that share the mask share that.
//
// Before:                                   After:
//   ck.attention extras(%mask) {              ck.attention extras(%mask, %first, %end, %holes) {
//     select %mask, %score, -inf                %shown = select %holes, %mask, true
//   }                                           %inside = %first <= key && key < %end
//                                               select %inside, (select %shown, %score, -inf), -inf
//                                             }
//
// The kernel skips blocks by those bounds, and reads the mask only where a row has holes.

#include "TensorMasks.h"

#include "Fusable.h"
#include "Nest.h"
#include "Score.h"

#include "ck/Dialect/Explain.h"
#include "ck/Dialect/Passes.h"

#include "mlir/IR/Matchers.h"

#include <map>

using namespace mlir;
using namespace ck;
using Kind = arith::AtomicRMWKind;
using Predicate = arith::CmpIPredicate;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
/// A bias this low hides a key, if its row has one that is higher by far more than any score.
constexpr double mostHiding = -1e30, leastShowing = -1e29;
/// The reduction takes a launch, and reads the whole mask. These many scores, of rows this long,
/// repay that if each element of the mask serves these many of them.
constexpr double leastScores = 1 << 23, leastKeys = 256, leastSharing = 4;
/// A kernel takes as long for fewer queries as for these many.
constexpr double leastQueries = 16;
constexpr double likelyDynamicSize = 1024;

/// An extra that hides some scores wherever it has a certain value.
struct Mask {
  enum class Shows : uint8_t {
    IfTrue,
    IfFalse,
    /// It is a bias, which hides at minus infinity.
    IfFinite,
    /// It is the only thing that masks, and so also hides where it is hugely negative.
    IfModest,
  };

  unsigned extra;
  Shows shows;
};

/// Finds the extras that are masks of the whole score.
class MaskFinder {
public:
  explicit MaskFinder(const Attention &attention)
      : attention(attention), body(attention.op->getRegion(0).front()) {
    visitScore(body.back().getOperand(0));
  }

  SmallVector<Mask> masks;

private:
  void add(Value value, Mask::Shows shows) {
    auto argument = dyn_cast<BlockArgument>(value);
    if (!argument || argument.getOwner() != &body || argument.getArgNumber() == 0)
      return;
    unsigned extra = argument.getArgNumber() - 1;
    if (variesByKey(attention.extras[extra]) && argument.hasOneUse())
      masks.push_back({extra, shows});
  }

  bool variesByKey(const Indexed &extra) const {
    return extra.map.isFunctionOfDim(attention.keyLoops[0]);
  }

  void visitCondition(Value condition, bool sense) {
    Operation *op = condition.getDefiningOp();
    if (isa_and_nonnull<arith::XOrIOp>(op) && matchPattern(op->getOperand(1), m_One()))
      return visitCondition(op->getOperand(0), !sense);
    if (sense ? isa_and_nonnull<arith::AndIOp>(op) : isa_and_nonnull<arith::OrIOp>(op))
      for (Value part : op->getOperands())
        visitCondition(part, sense);
    add(condition, sense ? Mask::Shows::IfTrue : Mask::Shows::IfFalse);
  }

  void visitScore(Value score) {
    score = uncast(score);
    if (auto select = score.getDefiningOp<arith::SelectOp>())
      for (unsigned kept : {1, 2})
        if (constantOf(select->getOperand(3 - kept)) == -infinity) {
          visitCondition(select.getCondition(), kept == 1);
          visitScore(select->getOperand(kept));
        }
    if (auto sum = score.getDefiningOp<arith::AddFOp>())
      for (Value term : sum->getOperands())
        visitScore(term);
    bool isAlone = body.getOps<arith::SelectOp>().empty() && body.getOps<ck::IndexOp>().empty() &&
                   llvm::count_if(attention.extras,
                                  [&](const Indexed &extra) { return variesByKey(extra); }) == 1;
    add(score, isAlone ? Mask::Shows::IfModest : Mask::Shows::IfFinite);
  }

  const Attention &attention;
  Block &body;
};

/// Whether `tensor` varies along `dim` only by comparisons of positions, which a kernel can read as
/// bounds by itself.
bool comparesPositions(Value tensor, unsigned dim) {
  Operation *producer = tensor.getDefiningOp();
  if (isa_and_nonnull<tensor::ExpandShapeOp, tensor::CollapseShapeOp, tensor::ExtractSliceOp,
                      tensor::CastOp>(producer)) {
    Value source = producer->getOperand(0);
    return llvm::all_of(llvm::seq<unsigned>(shapeOf(source).size()), [&](unsigned other) {
      return shapeOf(source)[other] == 1 || comparesPositions(source, other);
    });
  }
  auto op = dyn_cast_or_null<linalg::LinalgOp>(producer);
  if (!op || op.getNumReductionLoops() > 0)
    return false;
  auto isPlain = [](Operation &inner) {
    if (auto test = dyn_cast<arith::CmpIOp>(inner))
      return test.getPredicate() != Predicate::eq && test.getPredicate() != Predicate::ne;
    return isa<arith::AddIOp, arith::SubIOp, arith::AndIOp, arith::OrIOp, arith::XOrIOp,
               arith::SelectOp, arith::IndexCastOp, arith::ExtSIOp, arith::ExtFOp, arith::TruncIOp,
               arith::ConstantOp, linalg::IndexOp, linalg::YieldOp>(inner);
  };
  auto loop = dyn_cast<AffineDimExpr>(
      op.getIndexingMapMatchingResult(cast<OpResult>(tensor)).getResult(dim));
  if (!loop || !llvm::all_of(*op.getBlock(), isPlain))
    return false;
  for (OpOperand *input : op.getDpsInputOperands())
    for (auto [own, index] : llvm::enumerate(op.getMatchingIndexingMap(input).getResults()))
      if (index.isFunctionOfDim(loop.getPosition()) && !comparesPositions(input->get(), own))
        return false;
  return true;
}

bool repays(const Attention &attention, const Indexed &mask, int64_t users) {
  auto sizeOf = [&](unsigned loop) {
    int64_t size = staticSize(attention, loop);
    return ShapedType::isStatic(size) ? static_cast<double>(size) : likelyDynamicSize;
  };
  double keys = sizeOf(attention.keyLoops[0]), sharing = static_cast<double>(users);
  double scores = keys * sharing;
  std::optional<unsigned> queryLoop = findQueryLoop(attention);
  for (unsigned loop : attention.rowLoops) {
    scores *= sizeOf(loop);
    sharing *= mask.map.isFunctionOfDim(loop) ? 1 : sizeOf(loop);
  }
  scores *= std::max(leastQueries / (queryLoop ? sizeOf(*queryLoop) : 1), 1.0);
  return keys >= leastKeys && scores >= leastScores && sharing >= leastSharing;
}

/// For each line of a mask: where its visible elements start and end, and whether it has holes.
using Summary = std::array<Value, 3>;

class Bounder : Nest {
public:
  /// The mask's lines run along the loop `along`.
  Bounder(const Attention &attention, Mask mask, unsigned along)
      : Nest(attention), mask(mask), given(attention.extras[mask.extra]), along(along),
        lines(without(along)) {}

  Summary summarize() {
    SmallVector<Indexed> ins{given, empty(over(along), builder.getI1Type())};
    if (mask.shows == Mask::Shows::IfModest)
      ins.push_back(thresholds());
    auto position = [&](int64_t offset) -> Value {
      return arith::AddIOp::create(
          builder, arith::IndexCastOp::create(builder, word, indexOf(along)), integer(offset));
    };
    auto ofVisible = [&](Kind kind, int64_t offset, int64_t otherwise) {
      return reduce(kind, ins, lines, word, [&](ValueRange x) -> Value {
        return arith::SelectOp::create(builder, isVisible(x), position(offset), integer(otherwise));
      });
    };
    Indexed first = ofVisible(Kind::mins, 0, INT32_MAX), end = ofVisible(Kind::maxu, 1, 0);
    Indexed plain = reduce(Kind::addi, ins, lines, word, [&](ValueRange x) -> Value {
      Value isPlain =
          isBias() ? arith::CmpFOp::create(builder, arith::CmpFPredicate::OEQ, x[0], number(0))
                   : isVisible(x);
      return arith::ExtUIOp::create(builder, word, isPlain);
    });
    Indexed holes = map({first, end, plain}, lines, builder.getI1Type(), [&](ValueRange x) {
      Value length = arith::SubIOp::create(builder, x[1], x[0]);
      return arith::CmpIOp::create(builder, Predicate::slt, x[2], length);
    });
    return {first.tensor, end.tensor, holes.tensor};
  }

  void apply(const Summary &summary) {
    Operation *op = attention.op;
    Block &body = op->getRegion(0).front();
    auto maps =
        llvm::to_vector(op->getAttrOfType<ArrayAttr>("maps").getAsValueRange<AffineMapAttr>());
    maps.insert(maps.begin() + 3 + attention.extras.size(), summary.size(), lines);
    op->setAttr("maps", builder.getAffineMapArrayAttr(maps));
    auto forward = dyn_cast<AttentionOp>(op);
    (forward ? forward.getExtrasMutable() : cast<AttentionGradientsOp>(op).getExtrasMutable())
        .append(summary);
    auto [first, end, holes] =
        std::array{body.addArgument(word, op->getLoc()), body.addArgument(word, op->getLoc()),
                   body.addArgument(builder.getI1Type(), op->getLoc())};

    builder.setInsertionPointToStart(&body);
    BlockArgument element = body.getArgument(1 + mask.extra);
    // Adding minus zero changes no number, so that addition can be left out.
    TypedAttr plain = isBias() ? TypedAttr(builder.getFloatAttr(element.getType(), -0.0))
                               : builder.getBoolAttr(mask.shows == Mask::Shows::IfTrue);
    auto optional =
        arith::SelectOp::create(builder, holes, element, arith::ConstantOp::create(builder, plain));
    element.replaceAllUsesExcept(optional, optional);

    OpOperand &score = body.back().getOpOperand(0);
    builder.setInsertionPoint(score.getOwner());
    Value position = arith::IndexCastOp::create(
        builder, word, ck::IndexOp::create(builder, builder.getIndexType(), along));
    Value isInside = arith::AndIOp::create(
        builder, arith::CmpIOp::create(builder, Predicate::sge, position, first),
        arith::CmpIOp::create(builder, Predicate::slt, position, end));
    score.set(arith::SelectOp::create(builder, isInside, score.get(), number(-infinity)));
  }

private:
  bool isBias() const { return mask.shows >= Mask::Shows::IfFinite; }
  Value integer(int64_t value) { return arith::ConstantIntOp::create(builder, word, value); }

  AffineMap without(unsigned loop) const {
    std::optional<unsigned> dim =
        given.map.getResultPosition(getAffineDimExpr(loop, given.map.getContext()));
    return dim ? given.map.dropResult(*dim) : given.map;
  }

  /// For each query, the highest bias that hides a key.
  Indexed thresholds() {
    AffineMap rows = without(attention.keyLoops[0]);
    Type single = builder.getF32Type();
    Indexed highest =
        reduce(Kind::maximumf, given, rows, single, [](ValueRange x) { return x[0]; });
    return map(highest, rows, single, [&](ValueRange x) {
      Value shows =
          arith::CmpFOp::create(builder, arith::CmpFPredicate::OGT, x[0], number(leastShowing));
      return arith::SelectOp::create(builder, shows, number(mostHiding), number(-infinity));
    });
  }

  /// `x` has an element of the mask first, and its threshold last.
  Value isVisible(ValueRange x) {
    if (mask.shows == Mask::Shows::IfTrue)
      return x[0];
    if (mask.shows == Mask::Shows::IfFalse)
      return arith::XOrIOp::create(builder, x[0], arith::ConstantIntOp::create(builder, 1, 1));
    return arith::CmpFOp::create(builder, arith::CmpFPredicate::UGT, x[0],
                                 mask.shows == Mask::Shows::IfModest ? x.back()
                                                                     : number(-infinity));
  }

  Mask mask;
  Indexed given;
  unsigned along;
  AffineMap lines;
  Type word = builder.getI32Type();
};

/// The masks of `op` that are worth bounding, if that many ops use each tensor.
SmallVector<Mask> masksOf(Operation *op, const DenseMap<Value, int64_t> &users) {
  Attention attention(op);
  if (attention.pages.tensor || !attention.starts.empty() || attention.isUnnormalized)
    return {};
  return llvm::filter_to_vector(MaskFinder(attention).masks, [&](const Mask &mask) {
    const Indexed &extra = attention.extras[mask.extra];
    Type element = getElementTypeOrSelf(extra.tensor);
    AffineExpr key = getAffineDimExpr(attention.keyLoops[0], op->getContext());
    bool isBoolean = element.isInteger(1);
    if (!isBoolean && !isa<Float16Type, BFloat16Type, Float32Type>(element))
      return false;
    return repays(attention, extra, users.lookup(extra.tensor)) &&
           !comparesPositions(extra.tensor, *extra.map.getResultPosition(key));
  });
}

class Summaries {
public:
  void bound(Operation *op, Mask mask, unsigned along) {
    Attention attention(op);
    Bounder bounder(attention, mask, along);
    const Indexed &extra = attention.extras[mask.extra];
    std::optional<unsigned> dim =
        extra.map.getResultPosition(getAffineDimExpr(along, op->getContext()));
    // A mask that lacks the loop has lines as long as this op's.
    if (!dim)
      return bounder.apply(bounder.summarize());
    auto [found, isNew] = known.try_emplace(
        {extra.tensor.getAsOpaquePointer(), mask.shows, *dim, along == attention.keyLoops[0]});
    if (isNew)
      found->second = bounder.summarize();
    bounder.apply(found->second);
  }

private:
  std::map<std::tuple<const void *, Mask::Shows, unsigned, bool>, Summary> known;
};

} // namespace

void ck::boundTensorMasks(func::FuncOp function) {
  auto ops = llvm::filter_to_vector(opsUnder<Operation *>(function),
                                    llvm::IsaPred<AttentionOp, AttentionGradientsOp>);
  DenseMap<Value, int64_t> users;
  for (Operation *op : ops)
    for (const Indexed &extra : Attention(op).extras)
      ++users[extra.tensor];
  Summaries summaries;
  for (Operation *op : ops) {
    SmallVector<Mask> masks = masksOf(op, users);
    if (masks.empty())
      continue;
    explain(op->getLoc(), "attention", "blocks are skipped by the bounds of a mask in memory");
    Attention attention(op);
    // The gradients of K and V come from a kernel that runs through the queries.
    std::optional<unsigned> queryLoop = findQueryLoop(attention);
    if (isa<AttentionGradientsOp>(op)) {
      Operation *overKeys = OpBuilder(op).clone(*op);
      for (unsigned result : {1, 2})
        op->getResult(result).replaceAllUsesWith(overKeys->getResult(result));
      for (const Mask &mask : queryLoop ? masks : SmallVector<Mask>())
        summaries.bound(overKeys, mask, *queryLoop);
    }
    for (const Mask &mask : masks)
      summaries.bound(op, mask, attention.keyLoops[0]);
  }
}
