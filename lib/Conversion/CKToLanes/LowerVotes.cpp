// The ops that let a loop keep to its own lanes: partial reductions, votes and scalar reads.

#include "Lane.h"

#include "ck/Dialect/Indexing.h"

using namespace mlir;
using namespace ck;

LogicalResult ck::lower(Lane &lane, FoldOp op) {
  const Distribution &from = *distributionOf(op.getSource()), &to = *distributionOf(op.getResult());
  if (from.withoutDim(1) != to.withoutDim(1) || from.extent(1) != shapeOf(op.getSource())[1] ||
      to.count(Holder::Register, 1) != 1 || to.extent(1) != shapeOf(op)[1] ||
      to.extent(1) * from.count(Holder::Register, 1) != from.extent(1))
    return op.emitOpError() << "needs whole rows, and a column for each of the "
                            << from.extent(1) / from.count(Holder::Register, 1)
                            << " lanes that share one";
  LaneTile &source = lane[op.getSource()], &result = lane.define(op);
  SmallVector<Value> totals(result.size());
  for (int64_t reg = 0; reg < source.size(); ++reg) {
    Point row{from.offsets(Holder::Register, reg, 2)[0], 0};
    Value &total = totals[to.locate<int64_t>(Holder::Register, row)];
    if (!total) {
      total = source.get(reg);
      continue;
    }
    total = arith::getReductionOp(op.getKind(), lane.builder, op.getLoc(), total, source.get(reg));
    // LLVM would otherwise spend an instruction on quieting each operand.
    if (auto maximum = total.getDefiningOp<arith::MaxNumFOp>())
      maximum.setFastmath(arith::FastMathFlags::nnan);
  }
  for (auto [reg, total] : llvm::enumerate(totals))
    result.set(static_cast<int64_t>(reg), total);
  return success();
}

void ck::lower(Lane &lane, AnyOp op) {
  ImplicitLocOpBuilder &builder = lane.builder;
  LaneTile &source = lane[op.getSource()];
  Type mask = builder.getIntegerType(lane.setup.chip.waveSize());
  Value votes;
  for (int64_t reg = 0; reg < source.size(); ++reg) {
    Value more = ROCDL::BallotOp::create(builder, mask, source.get(reg));
    votes = votes ? arith::OrIOp::create(builder, votes, more) : more;
  }
  lane.scalars.define(
      {op}, arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, votes, lane.zero(mask)));
}

void ck::lower(Lane &lane, ElementOp op) {
  Scalars &scalars = lane.scalars;
  const View &view = scalars.analysis.viewOf(op.getView());
  Coordinates point = scalars.analysis.of(op.getPoint());
  Address address = view.resolve(point);
  for (auto [coordinate, size] : llvm::zip(point, view.shape))
    address.require({coordinate, size});
  Value exists = scalars.holds(address.bounds), zero = lane.zero(op.getType());
  if (isa<IotaOp>(rootOf(op.getView())))
    return scalars.define({op}, scalars.select(exists, scalars.emit(address.offset), zero));
  scalars.define(
      {op},
      lane.guarded(exists, [&] { return lane.readScalar(op.getView(), address.offset); }, zero));
}

Value Lane::readScalar(Value view, const Index &offset) {
  Operation *root = rootOf(view);
  Type type = cast<ViewType>(view.getType()).getElementType();
  Value base = pointers.at(isa<BufferOp>(root) ? root->getOperand(0) : root->getResult(0));
  // The scalar unit reads only what is constant.
  constexpr unsigned constantAddressSpace = 4;
  Value address = scalars.pure<LLVM::AddrSpaceCastOp>(
      LLVM::LLVMPointerType::get(builder.getContext(), constantAddressSpace),
      advance(base, scalars.emit(offset * bytesOf(type), 64)));
  auto load = LLVM::LoadOp::create(builder, type, address, bytesOf(type));
  load.setInvariant(true);
  return load;
}
