// Which rows a workgroup of a `ck.fused_attention` has, and which columns it must visit and test.

#include "AttentionTiles.h"
#include "Segments.h"

#include "ck/Dialect/Indexing.h"

using namespace mlir;
using namespace ck;
using Predicate = arith::CmpIPredicate;

std::optional<double> AttentionTiles::density() {
  if (bounds.lower.empty() && bounds.upper.empty())
    return op.getStarts().empty() ? std::optional(1) : std::nullopt;
  std::optional<int64_t> rows = getConstantIntValue(op.getM()),
                         columns = getConstantIntValue(op.getN());
  if (!rows || !columns || *rows * *columns == 0 || !op.getStarts().empty())
    return std::nullopt;
  // Evenly spaced rows stand for all. The code that is made for them is thrown away.
  Block scratch;
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(&scratch);
  IndexAnalysis analysis;
  int64_t samples = std::min<int64_t>(*rows, 16), seen = 0;
  bool isKnown = true;
  for (int64_t i = 0; i < samples; ++i) {
    TileCode code = scoreCode({}, [&](Value view) -> Value {
      std::optional<int64_t> number = analysis.viewOf(view)
                                          .resolve({0, (2 * i + 1) * *rows / (2 * samples), 0})
                                          .offset.asConstant();
      isKnown &= number && isa<IotaOp>(rootOf(view));
      Type type = cast<ViewType>(view.getType()).getElementType();
      return arith::ConstantOp::create(builder, isKnown ? builder.getIntegerAttr(type, *number)
                                                        : builder.getZeroAttr(type));
    });
    auto extreme = [&](ArrayRef<MaskBounds::Limit> limits, bool isUpper) {
      int64_t column = isUpper ? *columns : 0;
      for (const MaskBounds::Limit &limit : limits) {
        std::optional<int64_t> value = getConstantIntValue(limit.evaluate(builder, code));
        isKnown &= value.has_value();
        column =
            isUpper ? std::min(column, value.value_or(0)) : std::max(column, value.value_or(0));
      }
      return std::clamp<int64_t>(column, 0, *columns);
    };
    int64_t first = bounds.prefix.empty() ? 0 : extreme(bounds.prefix, true);
    seen +=
        first + std::max<int64_t>(
                    extreme(bounds.upper, true) - std::max(extreme(bounds.lower, false), first), 0);
  }
  return isKnown
             ? std::optional(static_cast<double>(seen) / static_cast<double>(samples * *columns))
             : std::nullopt;
}

SmallVector<Value> AttentionTiles::work() {
  Scalar bytes(builder, 0);
  SetVector<Operation *> roots;
  for (Value view : llvm::concat<Value>(op.getIns(), op.getOuts()))
    roots.insert(rootOf(view));
  for (Operation *root : roots) {
    auto type = cast<ViewType>(root->getResult(0).getType());
    Scalar size(builder, isa<IotaOp>(root) ? 0 : bytesOf(type.getElementType()));
    for (OpFoldResult dim : sizesOf(root->getResult(0)))
      size = size * dim;
    bytes = bytes + size;
  }
  // If what a mask leaves is not known, no operations are claimed.
  int64_t perScore = 2 * (llvm::sum_of(op.getQkDims()) + llvm::sum_of(op.getVDims()));
  double share = density().value_or(0);
  Scalar perRow = scalar(op.getN()) * perScore;
  if (share < 1)
    perRow =
        Scalar(builder, std::llround(share * static_cast<double>(perRow.constant().value_or(0))));
  return {scalar(op.getBatch()) * op.getM() * perRow, bytes};
}

AttentionTiles::AttentionTiles(FusedAttentionOp op, const KernelSetup &setup)
    : op(op), regions(op), config(setup.config),
      instruction(*findInstruction(setup.chip, config.instruction)), builder(op.getLoc(), op),
      bounds(MaskBounds::of(regions.score)), rowEnd(op.getM()), columnBegin(Scalar(builder, 0)),
      columnEnd(op.getN()) {
  Scalar tiles = scalar(op.getM()).ceilDiv(config.tile.m);
  if (!op.getStarts().empty())
    tiles = scalar(op.getM()) / config.tile.m + sizesOf(op.getStarts()[0])[0];
  SmallVector<Value> grid{op.getBatch(), tiles};
  auto kernel = KernelOp::create(builder, op.getName(), grid, work(), op.getConfigAttr());
  Block *body = builder.createBlock(&kernel.getRegion(), {}, ValueRange(grid).getTypes(),
                                    SmallVector<Location>(2, op.getLoc()));
  batch = body->getArgument(0);
  Scalar tile = scalar(body->getArgument(1));
  // Under a causal mask the last rows have the most to do, and so they start first.
  if (llvm::any_of(bounds.upper, [](const MaskBounds::Limit &limit) { return !limit.isUniform; }))
    tile = tiles - 1 - tile;
  row = tile * config.tile.m;
  if (!op.getStarts().empty())
    findSequence(tile);

  IndexAnalysis analysis;
  for (Value view : regions.score.views)
    if (!analysis.viewOf(view).dependsOn(2, analysis.context))
      rowElements[view] = load(ownRows(view, false), {batch, row}, config.tile.m);
  findRange();
  findOptionalTerms();
}

void AttentionTiles::findSequence(const Scalar &tile) {
  // The rows after the last sequence make one more. Its columns end at an entry that does not
  // exist, which reads as zero, and so it has none.
  Scalar count = scalar(sizesOf(op.getStarts()[0])[0]);
  auto startOf = [&](int side, const Scalar &index) {
    return readBound(builder, op.getStarts()[side], Value(index),
                     Value(side == 0 ? op.getM() : op.getN()));
  };
  Segment segment = findSegment(builder, tile, config.tile.m, count, [&](const Scalar &index) {
    return startOf(0, index).where(index.lessThan(count), op.getM());
  });
  const Scalar &own = segment.index, &first = segment.first;
  rowEnd = segment.end;
  row = segment.row;
  columnEnd = startOf(1, own + 1).where(scalar(row).lessThan(rowEnd), 0);
  columnBegin = startOf(1, own).min(columnEnd);
  for (Value index : {Value(first), Value(scalar(rowEnd) - first), columnBegin,
                      Value(scalar(columnEnd) - columnBegin)})
    sequence.push_back(arith::IndexCastOp::create(builder, builder.getI32Type(), index));
}

TileCode AttentionTiles::rowsCode() {
  return scoreCode(config.tile.m, [this](Value view) -> Value {
    // The rows past the last are never stored.
    LoadOp read = load(ownRows(view, false), {batch, row}, config.tile.m);
    if (isa<IotaOp>(rootOf(view)))
      read.setInterior({1});
    return read;
  });
}

Value AttentionTiles::extremeOverRows(const MaskBounds::Limit &limit, bool isUpper) {
  TileCode code = rowsCode();
  auto number = [&](int64_t value) {
    return code.asTile(arith::ConstantIntOp::create(builder, value, 64));
  };
  Value columns = arith::MinSIOp::create(
      builder, arith::MaxSIOp::create(builder, limit.evaluate(builder, code), number(0)),
      number(INT32_MAX));
  Value exists = arith::TruncIOp::create(
      builder, RankedTensorType::get(config.tile.m, builder.getI1Type()),
      load(counter(builder.getAffineConstantExpr(1), {rowEnd}), row, config.tile.m));
  columns = arith::TruncIOp::create(
      builder, RankedTensorType::get(config.tile.m, builder.getI32Type()),
      arith::SelectOp::create(builder, exists, columns, number(isUpper ? 0 : INT32_MAX)));
  Value extreme = ReduceAllOp::create(
      builder, isUpper ? arith::AtomicRMWKind::maxs : arith::AtomicRMWKind::mins, columns);
  return arith::ExtSIOp::create(builder, builder.getI64Type(), extreme);
}

void AttentionTiles::findOptionalTerms() {
  IndexAnalysis analysis;
  optionalTerms = regions.optionalTerms(analysis);
  if (optionalTerms.empty())
    return;
  TileCode code = rowsCode();
  Value any;
  for (arith::SelectOp term : optionalTerms) {
    Value flag = code.tileOf(term.getCondition());
    any = any ? arith::OrIOp::create(builder, any, flag) : flag;
  }
  any = arith::ExtUIOp::create(builder, RankedTensorType::get(config.tile.m, builder.getI32Type()),
                               any);
  needsOptionalTerms = arith::TruncIOp::create(
      builder, builder.getI1Type(), ReduceAllOp::create(builder, arith::AtomicRMWKind::ori, any));
}

Value AttentionTiles::combine(ArrayRef<MaskBounds::Limit> limits, bool isUpper, bool hull) {
  auto inRow = [&](Value at) {
    return scoreCode({}, [=, this](Value view) -> Value {
      return ElementOp::create(builder, cast<ViewType>(view.getType()).getElementType(), view,
                               ValueRange{batch, at, Scalar(builder, 0)});
    });
  };
  TileCode code = hull ? inRow(row) : rowsCode();
  TileCode last = inRow((scalar(row) + config.tile.m).min(rowEnd).max(1) - 1);
  auto wide = [&](Value index) {
    return code.asTile(builder.createOrFold<arith::IndexCastOp>(builder.getI64Type(), index));
  };
  auto pick = [&](bool least, Value a, Value b) {
    return least ? builder.createOrFold<arith::MinSIOp>(a, b)
                 : builder.createOrFold<arith::MaxSIOp>(a, b);
  };
  Value result;
  for (const MaskBounds::Limit &limit : limits) {
    bool isSearched = hull && !limit.isMonotone;
    Value value = isSearched ? extremeOverRows(limit, isUpper) : limit.evaluate(builder, code);
    if (hull && !limit.isUniform && !isSearched)
      value = pick(!isUpper, value, limit.evaluate(builder, last));
    result = result ? pick(isUpper, result, value) : value;
  }
  if (!result && hull)
    return isUpper ? columnEnd : columnBegin;
  if (!result)
    return {};
  result = pick(true, pick(false, result, wide(columnBegin)), wide(columnEnd));
  if (!hull)
    return arith::TruncIOp::create(
        builder, RankedTensorType::get(config.tile.m, builder.getI32Type()), result);
  // The minimum changes nothing, but tells later passes the range.
  return scalar(builder.createOrFold<arith::IndexCastOp>(builder.getIndexType(), result))
      .min(columnEnd);
}

void AttentionTiles::findRange() {
  // What lies past a length is not even read, for it may be anything.
  auto isLength = [&](const MaskBounds::Limit &limit) {
    return limit.isUniform && (bounds.prefix.empty() || llvm::is_contained(bounds.prefix, limit));
  };
  columnEnd = combine(llvm::filter_to_vector(bounds.upper, isLength), true, /*hull=*/true);
  auto others = llvm::filter_to_vector(bounds.upper, std::not_fn(isLength));
  upper = combine(others, true, false);
  lower = combine(bounds.lower, false, false);
  prefix = combine(bounds.prefix, true, false);

  int64_t step = config.tile.n;
  end = combine(others, true, true);
  Value prefixEnd = prefix ? combine(bounds.prefix, true, true) : Value();
  if (prefix)
    end = scalar(end).max(prefixEnd).min(columnEnd);
  Scalar skipped =
      (scalar(combine(bounds.lower, false, true)).min(end) - columnBegin).min(op.getN());
  skipped = lower ? skipped / step * step : Scalar(builder, 0);
  begin = windowStart = skipped + columnBegin;
  if (prefix)
    begin = scalar(windowStart) -
            ((scalar(prefixEnd) - columnBegin).min(op.getN()).ceilDiv(step) * step).min(skipped);
}

Value AttentionTiles::columnAt(Value position) {
  if (!prefix)
    return position;
  return (scalar(position) - begin + columnBegin)
      .where(scalar(position).lessThan(windowStart), position)
      .min(INT32_MAX / config.tile.n * config.tile.n);
}

static Value word(ImplicitLocOpBuilder &builder, Value index, ArrayRef<int64_t> shape) {
  return tensor::SplatOp::create(
      builder, builder.createOrFold<arith::IndexCastOp>(builder.getI32Type(), index), shape);
}

Value AttentionTiles::meetsEdge(Value column) {
  Value meets;
  auto add = [&](Value more) { meets = meets ? arith::OrIOp::create(builder, meets, more) : more; };
  Scalar next = scalar(column) + config.tile.n;
  if (upper)
    add(arith::CmpIOp::create(builder, Predicate::ult, upper, word(builder, next, config.tile.m)));
  if (lower)
    add(arith::CmpIOp::create(builder, Predicate::ugt, lower,
                              word(builder, column, config.tile.m)));
  if (meets)
    meets = AnyOp::create(builder, builder.getI1Type(), meets);
  // Steps are run in whole trips, and a part of a split may have none of its own.
  std::optional<int64_t> length = scalar(columnEnd).constant();
  if (!upper &&
      (lower || !length || *length == 0 || *length % (config.tile.n * config.unroll()) != 0 ||
       config.partition != PartitionKind::DataParallel))
    add(scalar(columnEnd).lessThan(next));
  return meets;
}

Value AttentionTiles::confine(Value tile, Value column, Value masked) {
  ArrayRef<int64_t> shape = shapeOf(tile);
  LoadOp columns = load(counter(builder.getAffineDimExpr(1),
                                {builder.getIndexAttr(shape[0]), builder.getIndexAttr(INT32_MAX)}),
                        {Scalar(builder, 0), column}, shape);
  columns.setInterior({0, 1});
  auto compare = [&](Predicate predicate, Value limits) -> Value {
    return arith::CmpIOp::create(builder, predicate, columns,
                                 limits ? broadcast(limits, shape[1])
                                        : word(builder, columnEnd, shape));
  };
  Value sees = compare(Predicate::ult, upper);
  if (lower)
    sees = arith::AndIOp::create(builder, sees, compare(Predicate::uge, lower));
  if (prefix)
    sees = arith::OrIOp::create(builder, sees, compare(Predicate::ult, prefix));
  return arith::SelectOp::create(builder, sees, tile, masked);
}
