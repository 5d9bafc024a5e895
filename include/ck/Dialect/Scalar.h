// Index arithmetic in the IR, written with operators and folded as it is built.

#ifndef CK_DIALECT_SCALAR_H
#define CK_DIALECT_SCALAR_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/Builders.h"

namespace ck {

/// An unsigned `index` value. Operations on it are added at its builder's insertion point.
class Scalar {
public:
  Scalar(mlir::ImplicitLocOpBuilder &builder, mlir::OpFoldResult value)
      : builder(&builder), folded(value) {
    if (std::optional<int64_t> constant = mlir::getConstantIntValue(value))
      folded = builder.getIndexAttr(*constant);
  }
  Scalar(mlir::ImplicitLocOpBuilder &builder, int64_t value)
      : builder(&builder), folded(builder.getIndexAttr(value)) {}

  operator mlir::Value() const {
    return mlir::getValueOrCreateConstantIndexOp(*builder, builder->getLoc(), folded);
  }
  mlir::OpFoldResult fold() const { return folded; }
  std::optional<int64_t> constant() const { return mlir::getConstantIntValue(folded); }

  /// A right-hand side: another scalar, a value or a number.
  struct Operand {
    Operand(const Scalar &scalar) : value(scalar.folded) {}
    Operand(mlir::OpFoldResult value) : value(value) {}
    Operand(mlir::Value value) : value(value) {}
    Operand(int64_t number) : number(number) {}
    mlir::OpFoldResult value;
    int64_t number = 0;
  };

  Scalar operator+(Operand other) const { return apply<mlir::arith::AddIOp>(other); }
  Scalar operator-(Operand other) const { return apply<mlir::arith::SubIOp>(other); }
  Scalar operator*(Operand other) const { return apply<mlir::arith::MulIOp>(other); }
  Scalar operator/(Operand other) const { return apply<mlir::arith::DivUIOp>(other); }
  Scalar operator%(Operand other) const { return apply<mlir::arith::RemUIOp>(other); }
  Scalar ceilDiv(Operand other) const { return apply<mlir::arith::CeilDivUIOp>(other); }
  Scalar min(Operand other) const { return apply<mlir::arith::MinUIOp>(other); }
  Scalar max(Operand other) const { return apply<mlir::arith::MaxUIOp>(other); }

  mlir::Value lessThan(Operand other) const {
    return compare(mlir::arith::CmpIPredicate::ult, other);
  }
  mlir::Value equals(Operand other) const { return compare(mlir::arith::CmpIPredicate::eq, other); }
  /// This where `condition` holds, else `other`.
  Scalar where(mlir::Value condition, Operand other) const {
    return make<mlir::arith::SelectOp>(condition, mlir::Value(*this), valueOf(other));
  }

private:
  mlir::Value valueOf(Operand operand) const {
    return operand.value ? Scalar(*builder, operand.value) : Scalar(*builder, operand.number);
  }
  template <typename Op, typename... Arguments>
  Scalar make(Arguments... arguments) const {
    return {*builder, builder->createOrFold<Op>(arguments...)};
  }
  template <typename Op>
  Scalar apply(Operand other) const {
    return make<Op>(mlir::Value(*this), valueOf(other));
  }
  mlir::Value compare(mlir::arith::CmpIPredicate predicate, Operand other) const {
    return builder->createOrFold<mlir::arith::CmpIOp>(predicate, *this, valueOf(other));
  }

  mlir::ImplicitLocOpBuilder *builder;
  mlir::OpFoldResult folded;
};

} // namespace ck

#endif // CK_DIALECT_SCALAR_H
