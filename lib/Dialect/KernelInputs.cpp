#include "ck/Dialect/KernelInputs.h"

#include "ck/Dialect/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace ck;

BlockArgument ck::argumentOf(Value memref) {
  if (auto buffer = memref.getDefiningOp<bufferization::ToBufferOp>())
    memref = buffer.getTensor();
  auto argument = dyn_cast<BlockArgument>(memref);
  return argument && isa<func::FuncOp>(argument.getOwner()->getParentOp()) ? argument : nullptr;
}

std::optional<unsigned> ck::resultOf(Value memref) {
  for (OpOperand &use : memref.getUses()) {
    if (isa<func::ReturnOp>(use.getOwner()))
      return use.getOperandNumber();
    if (auto tensor = dyn_cast<bufferization::ToTensorOp>(use.getOwner()))
      if (std::optional<unsigned> result = resultOf(tensor))
        return result;
  }
  return std::nullopt;
}

FailureOr<KernelInputs> KernelInputs::of(KernelOp kernel) {
  auto function = kernel->getParentOfType<func::FuncOp>();
  if (!function)
    return kernel.emitOpError("must be inside a func.func");
  SetVector<Value> needed;
  SetVector<Value> pointers;
  getUsedValuesDefinedAbove(kernel.getRegion(), needed);
  pointers.insert_range(
      llvm::make_filter_range(needed, [](Value v) { return isa<MemRefType>(v.getType()); }));
  for (size_t i = 0; i < needed.size(); ++i) {
    Value value = needed[i];
    Operation *op = value.getDefiningOp();
    if (auto buffer = dyn_cast_or_null<BufferOp>(op))
      pointers.insert(buffer.getMemref());
    if (BlockArgument argument = argumentOf(value)) {
      needed.insert(argument);
      continue;
    }
    bool isKnown =
        op &&
        (isa<memref::AllocOp, memref::DimOp, tensor::DimOp, memref::ExtractStridedMetadataOp>(op) ||
         (isa<CKDialect, arith::ArithDialect, math::MathDialect>(op->getDialect()) &&
          isMemoryEffectFree(op)));
    if (!isKnown)
      return emitError(value.getLoc(), "a kernel can only use views of arguments and of "
                                       "memref.alloc, and scalars computed from the arguments");
    needed.insert_range(op->getOperands());
  }

  KernelInputs inputs{pointers.takeVector(), {}};
  llvm::stable_sort(inputs.pointers, [](Value a, Value b) {
    auto rank = [](Value memref) {
      if (BlockArgument argument = argumentOf(memref))
        return std::pair(0, argument.getArgNumber());
      return resultOf(memref) ? std::pair(1, *resultOf(memref)) : std::pair(2, 0U);
    };
    return rank(a) < rank(b);
  });

  SmallVector<Unknown> strides, scalars;
  for (BlockArgument argument : function.getArguments()) {
    if (!needed.contains(argument))
      continue;
    Type type = argument.getType();
    if (auto shaped = dyn_cast<ShapedType>(type)) {
      auto memref = dyn_cast<MemRefType>(type);
      for (int64_t dim = 0; dim < shaped.getRank(); ++dim) {
        if (shaped.isDynamicDim(dim))
          inputs.words.push_back({argument, Unknown::Kind::Size, dim});
        if (memref && !memref.getLayout().isIdentity() &&
            ShapedType::isDynamic(memref.getStridesAndOffset().first[dim]))
          strides.push_back({argument, Unknown::Kind::Stride, dim});
      }
      continue;
    }
    if (!type.isSignlessIntOrIndexOrFloat() || (!type.isIndex() && bytesOf(type) > 8))
      return emitError(argument.getLoc()) << "a kernel cannot take a " << type;
    for (int64_t word = 0; word < (!type.isIndex() && bytesOf(type) > 4 ? 2 : 1); ++word)
      scalars.push_back({argument, Unknown::Kind::Value, word});
  }
  inputs.words.append(strides);
  inputs.words.append(scalars);
  return inputs;
}
