#include "Combiner.h"

#include "ck/Dialect/Attention.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace ck;

Attention::Attention(Operation *op) : op(op) {
  auto maps =
      llvm::to_vector(op->getAttrOfType<ArrayAttr>("maps").getAsValueRange<AffineMapAttr>());
  ArrayRef<AffineMap> rest = maps;
  auto next = [&](Value tensor) {
    return Indexed{tensor, tensor ? rest.consume_front() : AffineMap()};
  };
  auto read = [&](auto op, Value table, Value likeOutput) {
    query = next(op.getQuery());
    key = next(op.getKey());
    value = next(op.getValue());
    for (Value extra : op.getExtras())
      extras.push_back(next(extra));
    sink = next(op.getSink());
    pages = next(table);
    output = next(likeOutput);
    logSumExp = next(op.getLogSumExp());
    starts = op.getStarts();
  };
  if (auto forward = dyn_cast<AttentionOp>(op)) {
    read(forward, forward.getPages(), forward.getOutput());
    isSafe = forward.getSafe();
    isUnnormalized = forward.getUnnormalized();
    results.push_back(output);
    if (logSumExp.tensor)
      results.push_back(logSumExp);
  } else if (auto backward = dyn_cast<AttentionBackwardOp>(op)) {
    read(backward, {}, backward.getOutput());
    gradient = backward.getGradient();
  } else {
    auto gradients = cast<AttentionGradientsOp>(op);
    gradient = gradients.getGradient();
    read(gradients, {}, gradient);
    maps = llvm::to_vector(gradients.getFurtherMaps().getAsValueRange<AffineMapAttr>());
    rest = maps;
    dots = next(gradients.getDots());
    for (Value result : op->getResults())
      results.push_back(next(result));
  }
  for (unsigned loop = 0; loop < loopCount(); ++loop)
    if (output.map.isFunctionOfDim(loop))
      (query.map.isFunctionOfDim(loop) ? rowLoops : valueLoops).push_back(loop);
    else
      (query.map.isFunctionOfDim(loop) ? headLoops : keyLoops).push_back(loop);
}

std::pair<Value, unsigned> Attention::sourceOf(unsigned loop) const {
  const Indexed &source = query.map.isFunctionOfDim(loop)            ? query
                          : pages.tensor && loop == keyLoops.front() ? pages
                                                                     : value;
  unsigned dim = *source.map.getResultPosition(getAffineDimExpr(loop, op->getContext()));
  return {source.tensor, dim + (&source == &value && pages.tensor)};
}

static LogicalResult verifyLoops(const Attention &attention) {
  Operation *op = attention.op;
  if (attention.keyLoops.size() != 1 || attention.headLoops.size() != 1 ||
      attention.valueLoops.size() != 1)
    return op->emitOpError("needs one loop for the keys, one for the head of Q and K, and one for "
                           "the head of V");
  unsigned key = attention.keyLoops[0], head = attention.headLoops[0],
           width = attention.valueLoops[0];
  auto has = [](const Attention::Indexed &operand, unsigned loop) {
    return operand.tensor && operand.map.isFunctionOfDim(loop);
  };
  if (!has(attention.key, key) || !has(attention.key, head) || has(attention.key, width) ||
      !has(attention.value, key) || !has(attention.value, width) || has(attention.value, head))
    return op->emitOpError("needs K and V each to be indexed by the key and by its own head");
  SmallVector<Attention::Indexed> others = attention.extras;
  others.append({attention.sink, attention.pages, attention.logSumExp});
  for (const Attention::Indexed &operand : others)
    if (has(operand, head) || has(operand, width))
      return op->emitOpError("can index only Q, K, V and the output along a head");
  if (has(attention.sink, key) ||
      (attention.logSumExp.tensor &&
       (has(attention.logSumExp, key) ||
        attention.logSumExp.map.getNumResults() != attention.rowLoops.size())))
    return op->emitOpError("needs a sink without keys, and one log-sum-exp for each row");
  if (attention.pages.tensor && !has(attention.pages, key))
    return op->emitOpError("needs a page table that is indexed by the key");
  if (!attention.starts.empty()) {
    unsigned token = attention.query.map.getDimPosition(0);
    if (attention.starts.size() != 2 || attention.pages.tensor || token == head ||
        has(attention.key, token) || has(attention.value, token) ||
        attention.key.map.getDimPosition(0) != key)
      return op->emitOpError("needs, to be packed, the starts of queries and of keys, Q and K "
                             "with their tokens first, and no pages");
  }
  for (Operation &inner : op->getRegion(0).getOps())
    if (isa<IndexOp, LengthOp>(inner))
      if (uint64_t loop = inner.getAttrOfType<IntegerAttr>("loop").getValue().getZExtValue();
          loop >= attention.loopCount() || loop == head || loop == width)
        return inner.emitOpError("needs a loop that counts rows or keys");
  return success();
}

/// Static sizes must agree. Dynamic ones are checked before each launch.
static LogicalResult verifySizes(const Attention &attention) {
  SmallVector<int64_t> sizes(attention.loopCount(), ShapedType::kDynamic);
  int64_t pageSize = ShapedType::kDynamic, pageCount = ShapedType::kDynamic;
  auto agrees = [](int64_t &known, int64_t size) {
    known = ShapedType::isDynamic(known) ? size : known;
    return ShapedType::isDynamic(size) || size == known;
  };
  SmallVector<const Attention::Indexed *> all{
      &attention.query, &attention.key,    &attention.value,    &attention.sink,
      &attention.pages, &attention.output, &attention.logSumExp};
  llvm::append_range(all, llvm::make_pointer_range(attention.extras));
  for (const Attention::Indexed *operand : all) {
    if (!operand->tensor)
      continue;
    bool isPaged =
        attention.pages.tensor && (operand == &attention.key || operand == &attention.value);
    ArrayRef<int64_t> shape = shapeOf(operand->tensor);
    if (shape.size() != operand->map.getNumResults() + isPaged)
      return attention.op->emitOpError()
             << "has a map of the wrong rank for " << operand->tensor.getType();
    bool isValid = !isPaged || agrees(pageCount, shape.consume_front());
    for (auto [dim, size] : llvm::enumerate(shape)) {
      unsigned loop = operand->map.getDimPosition(dim);
      bool isKey = loop == attention.keyLoops[0];
      if (!isKey || operand != &attention.pages)
        isValid &= agrees(isKey && isPaged ? pageSize : sizes[loop], size);
    }
    if (!isValid)
      return attention.op->emitOpError()
             << "has " << operand->tensor.getType() << ", whose sizes disagree with the others'";
  }
  return success();
}

template <typename Op>
static LogicalResult verifyAttention(Op op, size_t tables) {
  size_t wanted =
      4 + op.getExtras().size() + (op.getSink() ? 1 : 0) + tables + (op.getLogSumExp() ? 1 : 0);
  auto maps = llvm::to_vector(op.getMaps().template getAsValueRange<AffineMapAttr>());
  if (maps.size() != wanted || !llvm::all_of(maps, [&](AffineMap map) {
        return map.isProjectedPermutation() && map.getNumDims() == maps[0].getNumDims();
      }))
    return op.emitOpError() << "needs " << wanted
                            << " maps, each a projected permutation of the same loops";
  Attention attention(op);
  if (failed(verifyLoops(attention)) || failed(verifySizes(attention)))
    return failure();

  Type single = Float32Type::get(op.getContext());
  SmallVector<Type> arguments{single};
  for (Value extra : op.getExtras())
    arguments.push_back(getElementTypeOrSelf(extra));
  Block *body = op.getBody();
  if (!llvm::equal(body->getArgumentTypes(), arguments) || !isa<YieldOp>(body->back()) ||
      !llvm::equal(body->back().getOperandTypes(), ArrayRef(single)))
    return op.emitOpError(
        "needs a region that takes an f32 and an element of each of extras, and yields an f32");
  for (Operation &inner : body->without_terminator())
    if (!isa<IndexOp, LengthOp>(inner) && !isScalarArithmetic(&inner))
      return inner.emitOpError("cannot be in a score region, which holds ck.index, ck.length, and "
                               "scalar arith and math");
  return success();
}

LogicalResult AttentionOp::verifyRegions() {
  if (getUnnormalized() &&
      (getSafe() || getSink() || getPages() || !getStarts().empty() || getLogSumExp()))
    return emitOpError("is unnormalized, and so cannot be safe, paged or packed, or have a sink or "
                       "a log-sum-exp");
  return verifyAttention(*this, getPages() ? 1 : 0);
}

LogicalResult AttentionBackwardOp::verifyRegions() {
  if (getSinkGradient() && !getSink())
    return emitOpError("has no sink to give the gradient of");
  for (auto [gradient, operand] :
       llvm::zip(SmallVector<Value>{getGradient(), getQueryGradient(), getKeyGradient(),
                                    getValueGradient(), getSinkGradient()},
                 SmallVector<Value>{getOutput(), getQuery(), getKey(), getValue(), getSink()}))
    if (gradient && shapeOf(gradient) != shapeOf(operand))
      return emitOpError() << "needs a gradient of the shape of " << operand.getType();
  return verifyAttention(*this, 0);
}

LogicalResult AttentionGradientsOp::verifyRegions() {
  if (getFurtherMaps().size() != 1 + getNumResults())
    return emitOpError("needs further maps for the dots and for each result");
  if (failed(verifyAttention(*this, 0)))
    return failure();
  Attention attention(*this);
  SmallVector<Attention::Indexed> further(attention.results);
  further.push_back(attention.dots);
  for (auto [tensor, map] : further)
    if (!map.isProjectedPermutation() || map.getNumDims() != attention.loopCount() ||
        map.getNumResults() != shapeOf(tensor).size())
      return emitOpError() << "has a further map that does not suit " << tensor.getType();
  return success();
}

AttentionRegions::AttentionRegions(FusedAttentionOp op) {
  MutableArrayRef<Region> regions = op.getBodies();
  ValueRange ins = op.getIns(), outs = op.getOuts();
  auto next = [&](size_t leading, bool writes = false) -> Part {
    isWhole &= !regions.empty() && regions.front().getNumArguments() >= leading &&
               regions.front().getNumArguments() - leading <= ins.size();
    if (!isWhole)
      return {};
    Part part{&regions.consume_front()};
    part.views = ins.take_front(part.region->getNumArguments() - leading);
    part.outs = outs.take_front(writes ? part.yielded().size() : 0);
    ins = ins.drop_front(part.views.size());
    outs = outs.drop_front(part.outs.size());
    return part;
  };
  for (size_t i = 0; i < op.getQkDims().size(); ++i) {
    rowFactors.push_back(next(0));
    columnFactors.push_back(next(0));
  }
  score = next(op.getQkDims().size() + (op.getStarts().empty() ? 0 : sequenceArguments));
  for (size_t i = 0; i < op.getVDims().size(); ++i)
    values.push_back(next(0));
  for (size_t i = 0; i < op.getVDims().size(); ++i)
    results.push_back(next(1, /*writes=*/true));
  if (op.getSoftmax()) {
    sink = next(0);
    logSumExp = next(1, /*writes=*/true);
  }
  isWhole &= regions.empty() && ins.empty() && outs.empty();
}

LogicalResult FusedAttentionOp::verifyRegions() {
  for (Region &region : getBodies())
    if (!isa<YieldOp>(region.front().back()) ||
        !llvm::all_of(region.front().without_terminator(),
                      [](Operation &op) { return isScalarArithmetic(&op); }))
      return emitOpError("needs regions of scalar arith and math that end in ck.yield");
  auto isGlobal = [](ValueRange views, int rank) {
    return llvm::all_of(views.getTypes(), [&](Type type) {
      return cast<ViewType>(type).getRank() == rank && !cast<ViewType>(type).getInLds();
    });
  };
  if (!isGlobal(getIns(), 3) || !isGlobal(getOuts(), 3) || !isGlobal(getStarts(), 1) ||
      !llvm::is_contained({0UL, 2UL}, getStarts().size()))
    return emitOpError("needs global views of rank 3, and no starts or two of rank 1");
  AttentionRegions regions(*this);
  auto isSize = [](int64_t size) { return size > 0; };
  if (getQkDims().empty() || getVDims().empty() || !llvm::all_of(getQkDims(), isSize) ||
      !llvm::all_of(getVDims(), isSize) || !regions.isWhole ||
      (getSoftmax() && getVDims().size() != 1))
    return emitOpError("needs the regions that its qk_dims and v_dims call for, and their views");

  auto elementOf = [](Value view) { return cast<ViewType>(view.getType()).getElementType(); };
  auto fits = [&](const AttentionRegions::Part &part, ArrayRef<Type> yields) {
    return llvm::equal(part.elements().getTypes(), llvm::map_range(part.views, elementOf)) &&
           llvm::equal(part.yielded().getTypes(), yields);
  };
  auto writes = [&](const AttentionRegions::Part &part) {
    return part.region->getArgument(0).getType().isF32() &&
           fits(part, llvm::map_to_vector(part.outs, elementOf));
  };
  Builder builder(getContext());
  Type single = builder.getF32Type();
  SmallVector<Type> weights(1 + getVDims().size(), single);
  weights[0] = builder.getI1Type();
  if (regions.rowFactors[0].yielded().empty() || regions.values[0].yielded().empty() ||
      !fits(regions.score, weights) || !fits(regions.rowFactors[0], regions.inputType()) ||
      !fits(regions.columnFactors[0], regions.inputType()) ||
      (regions.valueType() != regions.inputType() &&
       !(regions.inputType().isF16() && regions.valueType().isBF16())) ||
      !llvm::all_of(
          llvm::concat<const AttentionRegions::Part>(ArrayRef(regions.rowFactors).drop_front(),
                                                     ArrayRef(regions.columnFactors).drop_front(),
                                                     ArrayRef(regions.values)),
          [&](const AttentionRegions::Part &part) { return fits(part, regions.valueType()); }) ||
      !llvm::all_of(regions.results, writes) ||
      (getSoftmax() && (!fits(regions.sink, single) || !writes(regions.logSumExp))))
    return emitOpError("needs regions of the types of their views, factors and values of one "
                       "type, and f32 weights and sums");
  return success();
}

SmallVector<arith::SelectOp, 1> AttentionRegions::optionalTerms(IndexAnalysis &analysis) const {
  // What is computed from constants and from views that are the same in every column.
  DenseSet<Value> ofRow;
  for (auto [element, view] : llvm::zip(score.elements(), score.views))
    if (!analysis.viewOf(view).dependsOn(2, analysis.context))
      ofRow.insert(element);
  SmallVector<arith::SelectOp, 1> terms;
  for (Operation &op : score.region->front().without_terminator()) {
    if (llvm::all_of(op.getOperands(), [&](Value operand) { return ofRow.contains(operand); }))
      ofRow.insert_range(op.getResults());
    else if (auto select = dyn_cast<arith::SelectOp>(op);
             select && ofRow.contains(select.getCondition()) &&
             matchPattern(select.getFalseValue(), m_Constant()))
      terms.push_back(select);
  }
  return terms;
}
