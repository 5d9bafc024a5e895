#include "ck/Dialect/Fingerprint.h"

#include "ck/Dialect/CK.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;
using namespace ck;

void Fingerprint::define(Value value) {
  numbers[value] = std::ssize(defined);
  defined.push_back(value);
  add(value.getType().getAsOpaquePointer());
}

void Fingerprint::add(Value value) {
  // The ops that lead to a value come first, without recursion, so that a chain may have any
  // length.
  for (SmallVector<Value> pending{value}; !pending.empty();) {
    Value next = pending.back();
    if (numbers.contains(next)) {
      pending.pop_back();
      continue;
    }
    if (auto argument = dyn_cast<BlockArgument>(next)) {
      define(argument);
      if (auto function = dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp()))
        add(function.getArgAttrDict(argument.getArgNumber()).getAsOpaquePointer());
      continue;
    }
    size_t before = pending.size();
    llvm::copy_if(next.getDefiningOp()->getOperands(), std::back_inserter(pending),
                  [&](Value operand) { return !numbers.contains(operand); });
    if (pending.size() == before)
      add(next.getDefiningOp());
  }
  add(numbers.at(value));
}

void Fingerprint::add(Operation *op) {
  add(op->getName().getAsOpaquePointer());
  add(int64_t{op->getNumOperands()});
  for (Value operand : op->getOperands())
    add(operand);
  bool isKernel = isa<FusionOp, FusedAttentionOp, KernelOp>(op);
  if (!isa<CheckOp>(op))
    for (NamedAttribute attribute : op->getAttrDictionary())
      if (!isKernel || attribute.getName() != "name") {
        add(attribute.getName().getAsOpaquePointer());
        add(attribute.getValue().getAsOpaquePointer());
      }
  for (Region &region : op->getRegions()) {
    for (Block &block : region) {
      add(int64_t{block.getNumArguments()});
      for (Value argument : block.getArguments())
        define(argument);
      for (Operation &inner : block)
        add(&inner);
    }
    add(int64_t{-1});
  }
  add(int64_t{op->getNumResults()});
  for (Value result : op->getResults())
    define(result);
}

void ck::renameKernelsInPlan(ModuleOp module, const DenseMap<StringAttr, StringAttr> &renaming) {
  auto planned = module->getAttrOfType<LaunchPlanAttr>(launchPlanAttrName);
  if (!planned || renaming.empty())
    return;
  LaunchPlan plan = planned.getValue();
  for (FunctionPlan &function : plan.functions)
    for (Launch &launch : function.launches)
      if (StringAttr name = renaming.lookup(StringAttr::get(module.getContext(), launch.kernel)))
        launch.kernel = name.str();
  module->setAttr(launchPlanAttrName, LaunchPlanAttr::get(module.getContext(), plan));
}
