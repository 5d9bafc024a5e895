#include "Shapes.h"
#include "DeviceScalars.h"

#include "ck/Dialect/Attention.h"
#include "ck/Dialect/KernelInputs.h"
#include "ck/Dialect/Passes.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace ck;

Scalar ck::productOf(ImplicitLocOpBuilder &builder, ArrayRef<OpFoldResult> sizes) {
  Scalar product(builder, 1);
  for (OpFoldResult size : sizes)
    product = product * size;
  return product;
}

void ck::require(ImplicitLocOpBuilder &builder, Value condition, const Twine &message) {
  if (!matchPattern(condition, m_One()))
    cf::AssertOp::create(builder, condition, message.str());
}

std::string ck::describe(Operation *op) {
  std::string text = op->getName().getStringRef().str();
  if (auto at = op->getLoc()->findInstanceOf<FileLineColLoc>())
    text += " on line " + std::to_string(at.getLine());
  if (auto named = dyn_cast<NameLoc>(op->getLoc()))
    text += " (" + named.getName().str() + ")";
  return text;
}

std::string ck::describeBoundsOf(Operation *slice) {
  return describe(slice) + " must stay within the array that it slices";
}

/// Unlike `Scalar`'s comparisons, this one is signed: what it checks may come from an argument.
static Value isAtMost(ImplicitLocOpBuilder &builder, Value a, Value b) {
  return builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::sle, a, b);
}

static void requireAtLeast(ImplicitLocOpBuilder &builder, const Scalar &value, int64_t least,
                           const Twine &message) {
  if (IndexAnalysis().of(value.fold()).range().min < least)
    require(builder, isAtMost(builder, Scalar(builder, least), value), message);
}

/// Checks that `index` lies from 0 up to `size`, unless `isUsed` is 0 rather than 1.
static void requireWithin(ImplicitLocOpBuilder &builder, const Scalar &index, OpFoldResult size,
                          const Scalar &isUsed, const Twine &message) {
  requireAtLeast(builder, index * isUsed, 0, message);
  require(builder, isAtMost(builder, (index + 1) * isUsed, Scalar(builder, size)), message);
}

static void requireWithin(ImplicitLocOpBuilder &builder, OffsetSizeAndStrideOpInterface slice,
                          const Shape &whole) {
  std::string message = describeBoundsOf(slice);
  for (auto [offset, size, stride, limit] :
       llvm::zip(slice.getMixedOffsets(), slice.getMixedSizes(), slice.getMixedStrides(), whole)) {
    Scalar first(builder, offset), count(builder, size);
    requireAtLeast(builder, count, 0, describe(slice) + " must not have a negative size");
    // The device checks its own offset. Here it is enough that the slice can fit.
    if (isOnDevice(offset)) {
      requireAtLeast(builder, Scalar(builder, stride), 1,
                     describe(slice) + " needs a positive stride, as its offset is on the device");
      first = Scalar(builder, 0);
    }
    for (const Scalar &end : {first, first + (count - 1) * stride})
      requireWithin(builder, end, limit, count.min(1), message);
  }
}

/// The largest value of `expr`, a sum of multiples of loop indices, or else the smallest.
static Scalar extremeOf(ImplicitLocOpBuilder &builder, AffineExpr expr, const Shape &loops,
                        bool largest) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return largest ? Scalar(builder, loops[dim.getPosition()]) - 1 : Scalar(builder, 0);
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return {builder, constant.getValue()};
  auto binary = cast<AffineBinaryOpExpr>(expr);
  Scalar b = extremeOf(builder, binary.getRHS(), loops, largest);
  if (expr.getKind() == AffineExprKind::Add)
    return extremeOf(builder, binary.getLHS(), loops, largest) + b;
  return extremeOf(builder, binary.getLHS(), loops, largest != (b.constant() < 0)) * b;
}

void ck::requireWithin(ImplicitLocOpBuilder &builder, AffineExpr index, const Shape &loops,
                       OpFoldResult size, const Twine &message) {
  Scalar runs(builder, 1);
  for (OpFoldResult loop : loops)
    runs = runs.min(loop);
  for (bool largest : {false, true})
    ::requireWithin(builder, extremeOf(builder, index, loops, largest), size, runs, message);
}

static Shape sizesWithoutDropped(OffsetSizeAndStrideOpInterface slice,
                                 const llvm::SmallBitVector &dropped) {
  Shape kept;
  for (auto [dim, size] : llvm::enumerate(slice.getMixedSizes()))
    if (!dropped.test(dim))
      kept.push_back(size);
  return kept;
}

static Shape collapse(ImplicitLocOpBuilder &builder, const Shape &shape,
                      ArrayRef<ReassociationIndices> groups) {
  return llvm::map_to_vector<4>(groups, [&](const ReassociationIndices &group) {
    return productOf(builder, ArrayRef(shape).slice(group[0], group.size())).fold();
  });
}

static void requireSame(ImplicitLocOpBuilder &builder, const Shape &a, const Shape &b,
                        const Twine &message) {
  for (auto [first, second] : llvm::zip(a, b))
    require(builder, Scalar(builder, first).equals(second), message);
}

static void requireFits(ImplicitLocOpBuilder &builder, ScatterOp op, const Shape &updates,
                        OpFoldResult indices, const Shape &dest) {
  require(builder, Scalar(builder, updates[0]).equals(indices),
          describe(op) + " needs an index for each update");
  ArrayRef<OpFoldResult> slice = ArrayRef(updates).drop_front();
  Scalar places(builder, 1);
  for (auto [dim, size] : llvm::enumerate(dest)) {
    if (llvm::is_contained(op.getDims(), static_cast<int64_t>(dim)))
      places = places * size;
    else
      require(builder, Scalar(builder, slice.consume_front()).lessThan(Scalar(builder, size) + 1),
              "the updates of " + describe(op) + " must fit in its destination");
  }
  if (op.getDims().size() > 1)
    require(builder, places.lessThan(int64_t{1} << 31),
            "the indices of " + describe(op) + " must count fewer than 2^31 places");
}

void Shapes::visitLoops(linalg::LinalgOp op, ImplicitLocOpBuilder &builder) {
  Shape &sizes = loops[op];
  sizes.resize(op.getNumLoops());
  auto forEachAccess = [&](auto visitor) {
    for (OpOperand &operand : op->getOpOperands())
      for (auto [dim, expr] : llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults()))
        visitor(operand, dim, expr, shapes[operand.get()][dim]);
  };
  forEachAccess([&](OpOperand &, size_t, AffineExpr expr, OpFoldResult size) {
    if (auto loop = dyn_cast<AffineDimExpr>(expr))
      if (OpFoldResult &known = sizes[loop.getPosition()]; !known || getConstantIntValue(size))
        known = size;
  });
  forEachAccess([&](OpOperand &operand, size_t dim, AffineExpr expr, OpFoldResult size) {
    auto loop = dyn_cast<AffineDimExpr>(expr);
    if (loop && size == sizes[loop.getPosition()])
      return;
    std::string where = llvm::formatv("dimension {0} of operand {1} of {2}", dim,
                                      operand.getOperandNumber(), describe(op));
    if (loop)
      return require(builder, Scalar(builder, size).equals(sizes[loop.getPosition()]),
                     where + " must match the other operands");
    requireWithin(builder, expr, sizes, size,
                  where + " is too small for the indices that reach it");
  });
}

static bool hasLinearMaps(linalg::LinalgOp op) {
  return llvm::all_of(op.getIndexingMapsArray(), [](AffineMap map) {
    bool linear = map.getNumSymbols() == 0;
    map.walkExprs([&](AffineExpr expr) {
      linear &= !llvm::is_contained(
          {AffineExprKind::Mod, AffineExprKind::FloorDiv, AffineExprKind::CeilDiv}, expr.getKind());
    });
    return linear;
  });
}

LogicalResult Shapes::visit(Operation *op, ImplicitLocOpBuilder &builder) {
  if (isa<tensor::DimOp, memref::DimOp>(op)) {
    std::optional<int64_t> dim = dimensionOf(op);
    if (!dim)
      return op->emitOpError("needs a constant dimension that its operand has");
    op->getResult(0).replaceAllUsesWith(Scalar(builder, of(op->getOperand(0))[*dim]));
    op->erase();
    return success();
  }
  if (isa<AttentionBackwardOp>(op))
    return op->emitOpError("is still to be prepared; run --ck-prepare-attention first");
  if (isAttention(op)) {
    Attention attention(op);
    for (auto [result, map] : attention.results) {
      Shape shape;
      for (unsigned dim = 0; dim < map.getNumResults(); ++dim) {
        auto [source, sourceDim] = attention.sourceOf(map.getDimPosition(dim));
        shape.push_back(of(source)[sourceDim]);
      }
      shapes[result] = shape;
    }
    return success();
  }
  if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
    if (!structured.hasPureTensorSemantics())
      return op->emitOpError("is not on tensors alone; --ck-memrefs-to-tensors takes memrefs");
    if (!hasLinearMaps(structured))
      return op->emitOpError("has an unsupported indexing map, which divides or takes symbols");
    for (Operation &inner : *structured.getBlock())
      if (!isMemoryEffectFree(&inner))
        return inner.emitOpError("has an effect, which a linalg body may not");
    visitLoops(structured, builder);
    for (auto [result, init] : llvm::zip(op->getResults(), structured.getDpsInits()))
      shapes[result] = of(init);
    return success();
  }

  if (std::optional<Shape> shape = shapeOfResult(op, builder)) {
    // A size that the type knows is better than a value that happens to equal it.
    for (auto [size, fixed] :
         llvm::zip(*shape, cast<ShapedType>(op->getResultTypes()[0]).getShape()))
      if (ShapedType::isStatic(fixed))
        size = builder.getIndexAttr(fixed);
      else
        requireSize(builder, size, op);
    shapes[op->getResult(0)] = *shape;
    return success();
  }
  if ((isArithmetic(op) && isComputable(op->getResult(0).getType())) ||
      isa<func::ReturnOp, cf::AssertOp, ck::AssertOp, tensor::ExtractOp,
          bufferization::MaterializeInDestinationOp>(op))
    return success();
  return op->emitError() << "unsupported op '" << op->getName()
                         << "'; a function may hold linalg ops, arith and math, and reshapes, "
                            "slices and pads";
}

std::optional<Shape> Shapes::shapeOfResult(Operation *op, ImplicitLocOpBuilder &builder) const {
  auto source = [&] { return of(op->getOperand(0)); };
  auto mixed = [&](ValueRange dynamic) {
    return Shape(
        getMixedValues(cast<ShapedType>(op->getResult(0).getType()).getShape(), dynamic, builder));
  };
  return llvm::TypeSwitch<Operation *, std::optional<Shape>>(op)
      .Case<tensor::EmptyOp, tensor::SplatOp, memref::AllocOp>(
          [&](auto op) { return mixed(op.getDynamicSizes()); })
      .Case<tensor::ExpandShapeOp, memref::ExpandShapeOp>([&](auto op) {
        Shape result = mixed(op.getOutputShape());
        requireSame(builder, collapse(builder, result, op.getReassociationIndices()), source(),
                    describe(op) + " must keep the number of elements");
        return result;
      })
      .Case<tensor::CollapseShapeOp, memref::CollapseShapeOp>(
          [&](auto op) { return collapse(builder, source(), op.getReassociationIndices()); })
      .Case<tensor::ExtractSliceOp, memref::SubViewOp>([&](auto op) {
        ::requireWithin(builder, op, source());
        return sizesWithoutDropped(op, op.getDroppedDims());
      })
      .Case<tensor::CastOp, memref::CastOp>([&](auto op) {
        Shape result = source();
        for (auto [size, fixed] : llvm::zip(result, op.getType().getShape()))
          if (ShapedType::isStatic(fixed))
            require(builder, Scalar(builder, size).equals(fixed),
                    describe(op) + " needs a size of " + Twine(fixed));
        return result;
      })
      .Case([&](tensor::PadOp pad) {
        Shape result = source();
        for (auto [size, low, high] :
             llvm::zip(result, pad.getMixedLowPad(), pad.getMixedHighPad()))
          size = (Scalar(builder, size) + low + high).fold();
        return result;
      })
      .Case([&](tensor::ConcatOp concat) {
        Shape result = source();
        for (Value input : concat.getInputs().drop_front())
          for (auto [dim, size, other] : llvm::enumerate(result, of(input))) {
            if (dim == concat.getDim())
              size = (Scalar(builder, size) + other).fold();
            else
              require(builder, Scalar(builder, size).equals(other),
                      "the operands of " + describe(op) + " must match");
          }
        return result;
      })
      .Case([&](tensor::InsertSliceOp insert) {
        ::requireWithin(builder, insert, of(insert.getDest()));
        requireSame(builder, sizesWithoutDropped(insert, insert.getDroppedDims()), source(),
                    describe(op) + " must have the sizes of its source");
        for (OpFoldResult stride : insert.getMixedStrides())
          requireAtLeast(builder, Scalar(builder, stride), 1,
                         describe(op) + " needs positive strides");
        return of(insert.getDest());
      })
      .Case<bufferization::ToTensorOp, SortOp>([&](auto) { return source(); })
      .Case([&](bufferization::ToBufferOp) {
        BlockArgument argument = argumentOf(op->getResult(0));
        return argument && donatedResultOf(argument) ? std::optional(source()) : std::nullopt;
      })
      .Case([&](ScatterOp scatter) {
        requireFits(builder, scatter, source(), of(scatter.getIndices())[0], of(scatter.getDest()));
        return of(scatter.getDest());
      })
      .Case([&](PickRowsOp) { return Shape(ArrayRef(source()).drop_front()); })
      .Case([&](arith::ConstantOp constant) {
        return isa<ShapedType>(constant.getType()) ? std::optional(mixed({})) : std::nullopt;
      })
      .Default(std::nullopt);
}

void Shapes::requireSize(ImplicitLocOpBuilder &builder, OpFoldResult size, Operation *op) {
  if (auto value = dyn_cast<Value>(size); value && !checked.insert(value).second)
    return;
  std::string message = "the sizes of " + describe(op) + " must be from 0 to 2^31 - 1";
  requireAtLeast(builder, Scalar(builder, size), 0, message);
  if (IndexAnalysis().of(size).range().max > INT32_MAX)
    require(builder, isAtMost(builder, Scalar(builder, size), Scalar(builder, INT32_MAX)), message);
}

LogicalResult Shapes::analyse(func::FuncOp function) {
  auto builder = ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.front());
  SmallVector<Operation *> ops(llvm::make_pointer_range(function.front()));
  for (BlockArgument argument : function.getArguments()) {
    if (failed(checkType(argument.getLoc(), argument.getType())))
      return failure();
    if (isa<RankedTensorType>(argument.getType()))
      shapes[argument] = tensor::getMixedSizes(builder, argument.getLoc(), argument);
    else if (isa<MemRefType>(argument.getType()))
      shapes[argument] = memref::getMixedSizes(builder, argument.getLoc(), argument);
    else
      shapes[argument] = {};
  }
  for (Operation *op : ops) {
    for (Type type : op->getResultTypes())
      if (isa<ShapedType>(type) && failed(checkType(op->getLoc(), type)))
        return failure();
    builder.setInsertionPoint(op);
    builder.setLoc(op->getLoc());
    if (failed(visit(op, builder)))
      return failure();
  }
  return success();
}
