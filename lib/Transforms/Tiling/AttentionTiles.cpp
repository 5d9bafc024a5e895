#include "AttentionTiles.h"
#include "Transforms/Reductions.h"

#include "ck/Dialect/Indexing.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace ck;

static Type elementOf(Value view) { return cast<ViewType>(view.getType()).getElementType(); }

int64_t AttentionTiles::depth(size_t index) {
  return llvm::alignTo(op.getQkDims()[index], instruction.k);
}

int64_t AttentionTiles::width(size_t index) {
  return llvm::alignTo(op.getVDims()[index], instruction.n * config.waves.n);
}

Value AttentionTiles::filled(double number, ArrayRef<int64_t> shape) {
  return arith::ConstantOp::create(
      builder, DenseElementsAttr::get(RankedTensorType::get(shape, builder.getF32Type()),
                                      static_cast<float>(number)));
}

Value AttentionTiles::broadcast(Value rows, int64_t columns) {
  return BroadcastOp::create(
      builder, RankedTensorType::get({config.tile.m, columns}, getElementTypeOrSelf(rows)), rows,
      1);
}

Value AttentionTiles::embed(Value view, ArrayRef<AffineExpr> results,
                            ArrayRef<OpFoldResult> sizes) {
  auto [shape, dynamic] = decomposeMixedValues(
      llvm::map_to_vector(sizes, [&](OpFoldResult size) { return scalar(size).fold(); }));
  return EmbedOp::create(builder, ViewType::get(op.getContext(), shape, elementOf(view), false),
                         view, AffineMap::get(sizes.size(), 0, results, op.getContext()),
                         ValueRange(), dynamic);
}

Value AttentionTiles::cut(Value view, int dim, Value size) {
  SmallVector<OpFoldResult> sizes = sizesOf(view);
  if (isEqualConstantIntOrValue(std::exchange(sizes[dim], size), size))
    return view;
  return embed(view, builder.getMultiDimIdentityMap(sizes.size()).getResults(), sizes);
}

Value AttentionTiles::ownRows(Value view, bool keepsColumns) {
  view = cut(view, 1, rowEnd);
  return keepsColumns ? view
                      : embed(view,
                              {builder.getAffineDimExpr(0), builder.getAffineDimExpr(1),
                               builder.getAffineConstantExpr(0)},
                              ArrayRef(sizesOf(view)).drop_back());
}

Value AttentionTiles::counter(AffineExpr expr, ArrayRef<OpFoldResult> sizes) {
  auto type = ViewType::get(op.getContext(), {INT32_MAX}, builder.getI32Type(), false);
  return embed(IotaOp::create(builder, type, ValueRange()), expr, sizes);
}

LoadOp AttentionTiles::load(Value view, ValueRange origin, ArrayRef<int64_t> shape) {
  return LoadOp::create(builder, RankedTensorType::get(shape, elementOf(view)), view, origin);
}

Value AttentionTiles::operand(const AttentionRegions::Part &part, function_ref<Value(Value)> narrow,
                              std::array<Value, 2> origin, std::array<int64_t, 2> shape,
                              std::array<OpFoldResult, 2> sizes) {
  TileCode code(builder, *part.region, shape, [&](unsigned index) {
    return load(narrow(part.views[index]), {batch, origin[0], origin[1]}, shape);
  });
  Value tile = code.tileOf(part.yielded()[0]), loaded = tile;
  while (auto wide = loaded.getDefiningOp<arith::ExtFOp>())
    loaded = wide.getIn();
  if (loaded.getDefiningOp<LoadOp>())
    return tile;
  Value exists = arith::TruncIOp::create(
      builder, RankedTensorType::get(shape, builder.getI1Type()),
      load(counter(builder.getAffineConstantExpr(1), sizes), origin, shape));
  return arith::SelectOp::create(
      builder, exists, tile,
      arith::ConstantOp::create(builder, builder.getZeroAttr(tile.getType())));
}

Value AttentionTiles::rowFactor(size_t index) {
  return operand(regions.rowFactors[index], [&](Value view) { return ownRows(view); },
                 {row, Scalar(builder, 0)}, {config.tile.m, depth(index)},
                 {rowEnd, builder.getIndexAttr(op.getQkDims()[index])});
}

Value AttentionTiles::columnFactor(size_t index, Value column) {
  return operand(regions.columnFactors[index], [&](Value view) { return cut(view, 1, columnEnd); },
                 {column, Scalar(builder, 0)}, {config.tile.n, depth(index)},
                 {columnEnd, builder.getIndexAttr(op.getQkDims()[index])});
}

Value AttentionTiles::value(size_t index, Value column) {
  return operand(regions.values[index], [&](Value view) { return cut(view, 2, columnEnd); },
                 {Scalar(builder, 0), column}, {width(index), config.tile.n},
                 {builder.getIndexAttr(op.getVDims()[index]), columnEnd});
}

SmallVector<Value> AttentionTiles::perRow(const AttentionRegions::Part &part, Value tile) {
  SmallVector<int64_t> shape(tile ? shapeOf(tile) : config.tile.m);
  SmallVector<Value> origin{batch, row, Scalar(builder, 0)};
  origin.resize(shape.size() + 1);
  TileCode code(builder, *part.region, shape, [&](unsigned index) -> Value {
    if (tile && index-- == 0)
      return tile;
    LoadOp read = load(ownRows(part.views[index], shape.size() == 2), origin, shape);
    // With an `else`, no vector straddles the end of a row, which another workgroup may be writing.
    if (shape.size() == 2 && op.getVDims()[&part - regions.results.begin()] % 16 != 0) {
      OpBuilder before(read);
      read.getOtherMutable().assign(
          arith::ConstantOp::create(before, read.getLoc(), before.getZeroAttr(read.getType())));
    }
    return read;
  });
  auto results = llvm::map_to_vector(part.yielded(), [&](Value v) { return code.tileOf(v); });
  for (auto [result, view] : llvm::zip(results, part.outs))
    StoreOp::create(builder, result, ownRows(view, shape.size() == 2), origin);
  return results;
}

TileCode AttentionTiles::scoreCode(ArrayRef<int64_t> shape, std::function<Value(Value)> read,
                                   ValueRange products) {
  return {builder, *regions.score.region, shape, [=, this](unsigned index) {
            size_t count = regions.rowFactors.size();
            if (index < count)
              return products[index];
            return index - count < sequence.size()
                       ? sequence[index - count]
                       : read(regions.score.views[index - count - sequence.size()]);
          }};
}

SmallVector<Value> AttentionTiles::score(ValueRange products, ValueRange weights, Value column,
                                         Value masked) {
  std::array shape{config.tile.m, config.tile.n};
  DenseMap<Value, Value> loaded;
  auto read = [&](Value view) -> Value {
    if (Value rows = rowElements.lookup(view))
      return broadcast(rows, shape[1]);
    if (Value tile = loaded.lookup(view))
      return tile;
    // Whatever lies past an edge is masked, or never stored.
    LoadOp tile = load(view, {batch, row, column}, shape);
    isa<IotaOp>(rootOf(view)) ? tile.setInterior({1, 2}) : tile.setUnpadded({2});
    return loaded[view] = tile;
  };
  auto compute = [&](bool hasOptionalTerms) {
    TileCode code = scoreCode(shape, read, products);
    if (!hasOptionalTerms)
      for (arith::SelectOp term : optionalTerms)
        code.mapping.map(term.getResult(), code.of(term.getFalseValue()));
    return llvm::map_to_vector(weights, [&](Value weight) {
      Value tile = code.tileOf(weight);
      for (auto [condition, sense] : bounds.others)
        if (!matchPattern(code.of(condition), m_One()) || !sense)
          tile = arith::SelectOp::create(builder, code.tileOf(condition), sense ? tile : masked,
                                         sense ? masked : tile);
      return tile;
    });
  };
  SmallVector<Value> plain = compute(/*hasOptionalTerms=*/false);
  if (optionalTerms.empty())
    return plain;
  return when(
      builder, needsOptionalTerms, [&] { return compute(/*hasOptionalTerms=*/true); }, plain);
}
