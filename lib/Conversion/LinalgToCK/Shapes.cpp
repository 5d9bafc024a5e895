#include "Shapes.h"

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

static std::string describe(Operation *op) {
  std::string text = op->getName().getStringRef().str();
  if (auto at = op->getLoc()->findInstanceOf<FileLineColLoc>())
    text += " on line " + std::to_string(at.getLine());
  return text;
}

static LogicalResult checkType(Location loc, Type type) {
  auto shaped = dyn_cast<ShapedType>(type);
  Type element = shaped ? shaped.getElementType() : type;
  bool isStorable = element.isF16() || element.isBF16() || element.isF32() || element.isF64() ||
                    (element.isSignlessInteger() &&
                     llvm::is_contained({1U, 8U, 16U, 32U, 64U}, element.getIntOrFloatBitWidth()));
  if (!isStorable && !(element.isIndex() && !isa<MemRefType>(type)))
    return emitError(loc) << "unsupported element type " << element
                          << "; use f16, bf16, f32, f64, i1, i8, i16, i32 or i64";
  if (!shaped)
    return success();
  if (!isa<RankedTensorType, MemRefType>(type))
    return emitError(loc) << "unsupported type " << type << "; use a ranked tensor or memref";
  if (auto tensor = dyn_cast<RankedTensorType>(type); tensor && tensor.getEncoding())
    return emitError(loc) << "unsupported tensor encoding in " << type;
  if (llvm::any_of(shaped.getShape(), [](int64_t size) { return size > INT32_MAX; }))
    return emitError(loc) << "a dimension of " << type << " is past the limit of 2^31 - 1";
  if (auto memref = dyn_cast<MemRefType>(type)) {
    auto isBad = [](int64_t s) { return ShapedType::isStatic(s) && (s < 0 || s > INT32_MAX); };
    if (!memref.isStrided() || (!memref.getLayout().isIdentity() &&
                                llvm::any_of(memref.getStridesAndOffset().first, isBad)))
      return emitError(loc) << type << " needs a strided layout, with strides from 0 to 2^31 - 1";
  }
  return success();
}

/// The largest value of `expr`, a sum of multiples of loop indices.
static Scalar lastIndex(ImplicitLocOpBuilder &builder, AffineExpr expr, const Shape &loops) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return Scalar(builder, loops[dim.getPosition()]).max(1) - 1;
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return {builder, constant.getValue()};
  auto binary = cast<AffineBinaryOpExpr>(expr);
  Scalar a = lastIndex(builder, binary.getLHS(), loops);
  Scalar b = lastIndex(builder, binary.getRHS(), loops);
  if (expr.getKind() == AffineExprKind::Add)
    return a + b;
  return b.constant() < 0 ? Scalar(builder, 0) : a * b;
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
    std::string where = llvm::formatv("dimension {0} of operand {1} of {2}", dim,
                                      operand.getOperandNumber(), describe(op));
    if (auto loop = dyn_cast<AffineDimExpr>(expr))
      return require(builder, Scalar(builder, size).equals(sizes[loop.getPosition()]),
                     where + " must match the other operands");
    Scalar isEmpty(builder, 1);
    for (OpFoldResult loop : sizes)
      isEmpty = isEmpty.min(loop);
    require(builder,
            (lastIndex(builder, expr, sizes) * isEmpty)
                .lessThan(Scalar(builder, size).max(Scalar(builder, 1) - isEmpty)),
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
    std::optional<int64_t> dim = getConstantIntValue(op->getOperand(1));
    if (!dim || *dim < 0 || *dim >= static_cast<int64_t>(of(op->getOperand(0)).size()))
      return op->emitOpError("needs a constant dimension that its operand has");
    op->getResult(0).replaceAllUsesWith(Scalar(builder, of(op->getOperand(0))[*dim]));
    op->erase();
    return success();
  }
  if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
    if (!structured.hasPureTensorSemantics())
      return op->emitOpError("is not on tensors alone; --ck-memrefs-to-tensors takes memrefs");
    if (!hasLinearMaps(structured))
      return op->emitOpError("has an unsupported indexing map, which divides or takes symbols");
    visitLoops(structured, builder);
    for (auto [result, init] : llvm::zip(op->getResults(), structured.getDpsInits()))
      shapes[result] = of(init);
    return success();
  }

  auto isShaped = [](Type type) { return isa<ShapedType>(type); };
  auto source = [&] { return of(op->getOperand(0)); };
  auto mixed = [&](ValueRange dynamic) {
    return Shape(
        getMixedValues(cast<ShapedType>(op->getResult(0).getType()).getShape(), dynamic, builder));
  };
  std::optional<Shape> shape =
      llvm::TypeSwitch<Operation *, std::optional<Shape>>(op)
          .Case<tensor::EmptyOp, tensor::SplatOp, memref::AllocOp>(
              [&](auto op) { return mixed(op.getDynamicSizes()); })
          .Case<tensor::ExpandShapeOp, memref::ExpandShapeOp>([&](auto op) {
            Shape result = mixed(op.getOutputShape());
            require(builder, productOf(builder, result).equals(productOf(builder, source())),
                    describe(op) + " must keep the number of elements");
            return result;
          })
          .Case<tensor::CollapseShapeOp, memref::CollapseShapeOp>([&](auto op) {
            Shape result;
            for (const ReassociationIndices &group : op.getReassociationIndices())
              result.push_back(
                  productOf(builder, ArrayRef(source()).slice(group[0], group.size())).fold());
            return result;
          })
          .Case<tensor::ExtractSliceOp, memref::SubViewOp>([&](auto op) {
            Shape result;
            for (auto [dim, offset, size, stride, limit] : llvm::enumerate(
                     op.getMixedOffsets(), op.getMixedSizes(), op.getMixedStrides(), source())) {
              Scalar count(builder, size);
              Scalar end = (Scalar(builder, offset) + (count - 1) * stride + 1) * count.min(1);
              require(builder, end.lessThan(Scalar(builder, limit) + 1),
                      describe(op) + " must stay within its source");
              if (!op.getDroppedDims().test(dim))
                result.push_back(size);
            }
            return result;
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
          .Case([&](tensor::InsertSliceOp insert) { return of(insert.getDest()); })
          .Case([&](bufferization::ToTensorOp) { return source(); })
          .Default([&](Operation *) -> std::optional<Shape> {
            if (isa<arith::ConstantOp>(op) && isShaped(op->getResult(0).getType()))
              return mixed({});
            return std::nullopt;
          });
  if (shape) {
    // A size that the type knows is better than a value that happens to equal it.
    for (auto [size, fixed] :
         llvm::zip(*shape, cast<ShapedType>(op->getResultTypes()[0]).getShape()))
      if (ShapedType::isStatic(fixed))
        size = builder.getIndexAttr(fixed);
    shapes[op->getResult(0)] = *shape;
    return success();
  }

  bool isScalar = isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) &&
                  llvm::none_of(op->getResultTypes(), isShaped);
  if (isScalar || isa<func::ReturnOp, cf::AssertOp, tensor::ExtractOp,
                      bufferization::MaterializeInDestinationOp>(op))
    return success();
  return op->emitError() << "unsupported op '" << op->getName()
                         << "'; a function may hold linalg ops, scalar arith and math, and "
                            "reshapes, slices and pads of tensors";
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
      if (failed(checkType(op->getLoc(), type)))
        return failure();
    builder.setInsertionPoint(op);
    builder.setLoc(op->getLoc());
    if (failed(visit(op, builder)))
      return failure();
  }
  return success();
}
