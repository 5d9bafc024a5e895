#include "ExpandSmallTypes.h"

#include "Real.h"
#include "SmallNumbers.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace ck;

namespace {

int64_t widthOf(Type type) {
  Type element = getElementTypeOrSelf(type);
  return element.isIntOrFloat() ? element.getIntOrFloatBitWidth() : 64;
}

bool isSmall(Type type) { return widthOf(type) > 1 && widthOf(type) <= 8; }
bool isSmallFloat(Type type) { return isSmall(type) && isa<FloatType>(getElementTypeOrSelf(type)); }

class Expander {
public:
  Expander(Operation *op, const Chip &chip)
      : op(op), chip(chip), builder(op->getLoc(), op), words(builder),
        type(op->getResult(0).getType()), element(getElementTypeOrSelf(type)) {}

  /// Null if the op can stay.
  Value arithmetic() {
    if (auto constant = dyn_cast<arith::ConstantOp>(op))
      return isSmallFloat(type) ? asIntegers(constant.getValue()) : Value();
    if (isa<arith::SelectOp, arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op))
      return onWords();
    if (isa<arith::ExtFOp, arith::SIToFPOp, arith::UIToFPOp, arith::ExtSIOp, arith::ExtUIOp>(op))
      if (Value result = extension())
        return result;
    if (!op->hasTrait<OpTrait::Elementwise>() || isa<arith::BitcastOp>(op) ||
        !(isSmallFloat(type) || llvm::any_of(op->getOperandTypes(), isSmallFloat)))
      return {};

    // `expandMath` refuses other modes.
    if (auto truncation = dyn_cast<arith::TruncFOp>(op);
        truncation && truncation.getRoundingmode().value_or(arith::RoundingMode::to_nearest_even) !=
                          arith::RoundingMode::to_nearest_even)
      return {};

    // Any other op computes in f32.
    Type single = builder.getF32Type();
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return isSmallFloat(operand.getType()) ? widenSmall(words, chip, operand, single, true)
                                             : operand;
    });
    if (isa<math::IsNormalOp>(op))
      return Real{&builder, operands.front()}.isNormalIn(
          cast<FloatType>(getElementTypeOrSelf(op->getOperand(0))));
    Type wide = isSmallFloat(type) ? vectorOf(elementsIn(type), single) : type;
    Value result = isa<arith::ExtFOp, arith::TruncFOp>(op)
                       ? operands.front()
                       : clone(builder, op, wide, operands)->getResult(0);
    return isSmallFloat(type) ? roundToSmall(words, chip, result, cast<FloatType>(element))
                              : result;
  }

  /// For a bf16 product. Null unless it is of a small float and an E8M0.
  Value scaling() {
    auto narrow = [](Value factor) {
      auto extension = factor.getDefiningOp<arith::ExtFOp>();
      return extension && isSmall(extension.getIn().getType()) ? extension.getIn() : Value();
    };
    auto isScale = [](Value factor) {
      return isa<Float8E8M0FNUType>(getElementTypeOrSelf(factor));
    };
    Value value = narrow(op->getOperand(0)), scales = narrow(op->getOperand(1));
    if (!element.isBF16() || !value || !scales || isScale(value) == isScale(scales))
      return {};
    return isScale(value) ? scaleSmall(words, chip, scales, value)
                          : scaleSmall(words, chip, value, scales);
  }

  /// For a bitcast to or from small elements. Null if it can stay.
  Value reinterpretation() {
    Value source = withoutBitcasts(op->getOperand(0));
    Operation *origin = source.getDefiningOp();
    if (isSmall(source.getType()))
      return widthOf(source.getType()) < 8 ||
                     isa_and_nonnull<vector::ShuffleOp, vector::FromElementsOp>(origin)
                 ? words.repack(source, type)
                 : Value();
    return widthOf(type) < 8 && !onlyMultiplied(op) ? words.repack(source, type) : Value();
  }

  /// Hands a matrix instruction its small operands as whole words.
  void packOperands() {
    for (OpOperand &operand : op->getOpOperands())
      if (Type small = operand.get().getType(); isSmall(small) && isa<VectorType>(small))
        operand.set(bitcast(builder, words.repack(operand.get(), asWords(small)), small));
  }

  static bool multiplies(Operation *op) { return isa<amdgpu::AMDGPUDialect>(op->getDialect()); }

private:
  static bool onlyMultiplied(Operation *op) {
    return llvm::all_of(op->getUsers(), [](Operation *user) {
      return isa<arith::BitcastOp>(user) ? onlyMultiplied(user) : multiplies(user);
    });
  }

  Value asIntegers(TypedAttr value) {
    Type integer = builder.getIntegerType(widthOf(type));
    if (auto dense = dyn_cast<DenseElementsAttr>(value))
      value = dense.bitcast(integer);
    else
      value = builder.getIntegerAttr(integer, cast<FloatAttr>(value).getValue().bitcastToAPInt());
    return bitcast(builder, arith::ConstantOp::create(builder, value), type);
  }

  Value onWords() {
    Type packed = asWords(type);
    if (!isSmall(type) || !getElementTypeOrSelf(packed).isInteger(32) ||
        (isa<arith::SelectOp>(op) && isa<VectorType>(op->getOperand(0).getType())))
      return {};
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return operand.getType() == type ? words.repack(operand, packed) : operand;
    });
    return bitcast(builder, clone(builder, op, packed, operands)->getResult(0), type);
  }

  Value extension() {
    Value source = op->getOperand(0);
    bool isSigned = !isa<arith::UIToFPOp, arith::ExtUIOp>(op);
    for (Operation *inner; (inner = source.getDefiningOp()); source = inner->getOperand(0)) {
      if (!isa<arith::ExtUIOp>(inner) && !(isSigned && isa<arith::ExtSIOp>(inner)))
        break;
      isSigned = isa<arith::ExtSIOp>(inner);
    }
    Type from = source.getType();
    if (widthOf(from) == 4 && widthOf(type) == 8 && !isa<Float8E8M0FNUType>(element))
      return lookUpNibbles(words, source, element, isSigned);
    // The back end converts a byte to f32 in one instruction.
    if (!isSmall(from) || !isa<FloatType>(element) || isSmall(type) ||
        (getElementTypeOrSelf(from).isInteger(8) && widthOf(type) > 16))
      return {};
    return widenSmall(words, chip, source, element, isSigned);
  }

  Operation *op;
  const Chip &chip;
  ImplicitLocOpBuilder builder;
  DwordPacker words;
  Type type, element;
};

/// Narrow integers are held in wider registers, and packed by shifting and or-ing those. LLVM skips
/// the mask where only a poison value would have high bits, which then spill into its neighbours.
/// So an op with a narrow result must give some number of that type, whatever its operands.
void confinePoison(Operation *op) {
  if (op->getNumResults() != 1 || !getElementTypeOrSelf(op->getResult(0)).isInteger())
    return;
  Value result = op->getResult(0);
  Type type = result.getType();
  if (widthOf(type) >= 32)
    return;
  if (isa<arith::FPToSIOp, arith::FPToUIOp>(op)) {
    // The instructions give 16 bits from an f16, and otherwise 32.
    int64_t native = getElementTypeOrSelf(op->getOperand(0)).isF16() ? 16 : 32;
    if (widthOf(type) >= native)
      return;
    OpBuilder builder(op->getContext());
    builder.setInsertionPointAfter(op);
    result.setType(vectorOf(elementsIn(type), builder.getIntegerType(native)));
    auto narrow = arith::TruncIOp::create(builder, op->getLoc(), type, result);
    result.replaceAllUsesExcept(narrow, narrow);
  }
  llvm::TypeSwitch<Operation *>(op)
      .Case<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::ShLIOp, arith::TruncIOp>(
          [](auto flagged) { flagged.setOverflowFlags(arith::IntegerOverflowFlags::none); })
      .Case<arith::DivSIOp, arith::DivUIOp, arith::ShRSIOp, arith::ShRUIOp>(
          [](auto flagged) { flagged.setIsExact(false); });
}

} // namespace

void ck::expandSmallTypes(Operation *root, const Chip &chip) {
  llvm::for_each(opsUnder<Operation *>(root), confinePoison);
  auto touchingSmall = [&] {
    return llvm::filter_to_vector(opsUnder<Operation *>(root), [](Operation *op) {
      return op->getNumResults() == 1 && op->getNumRegions() == 0 &&
             (isSmall(op->getResult(0).getType()) || llvm::any_of(op->getOperandTypes(), isSmall) ||
              isa<arith::SIToFPOp, arith::UIToFPOp>(op));
    });
  };
  auto replace = [](Operation *op, Value value) {
    if (value)
      op->getResult(0).replaceAllUsesWith(value);
  };
  SmallVector<Operation *> ops = touchingSmall();
  if (ops.empty())
    return;
  for (arith::MulFOp product : opsUnder<arith::MulFOp>(root))
    replace(product, Expander(product, chip).scaling());
  // Numbers that become floats skip their extension, which they could not once it is expanded.
  std::ranges::stable_partition(ops, [](Operation *op) {
    return isa<arith::SIToFPOp, arith::UIToFPOp>(op) &&
           isa_and_nonnull<arith::ExtSIOp, arith::ExtUIOp>(op->getOperand(0).getDefiningOp());
  });
  for (Operation *op : ops)
    if (Expander::multiplies(op))
      Expander(op, chip).packOperands();
    else
      replace(op, Expander(op, chip).arithmetic());
  eraseDeadOps(root);
  for (Operation *op : touchingSmall())
    if (isa<LLVM::BitcastOp>(op))
      replace(op, Expander(op, chip).reinterpretation());
  eraseDeadOps(root);
}
