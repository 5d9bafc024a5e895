#include "ck/Dialect/Fingerprint.h"
#include "ck/Dialect/Passes.h"

namespace ck {
#define GEN_PASS_DEF_SHAREKERNELS
#include "ck/Generated/Passes.h.inc"
} // namespace ck

using namespace mlir;
using namespace ck;

namespace {

using Renaming = DenseMap<StringAttr, StringAttr>;

/// Erases each op of type `Op` that differs only in its name from an earlier one.
template <typename Op>
Renaming eraseRepeats(gpu::GPUModuleOp module) {
  Renaming renaming;
  DenseMap<std::pair<Attribute, llvm::hash_code>, SmallVector<Op, 1>> kept;
  for (Op op : llvm::make_early_inc_range(module.getOps<Op>())) {
    NamedAttrList attributes(op->getAttrDictionary());
    attributes.erase(SymbolTable::getSymbolAttrName());
    llvm::hash_code hash(0);
    op->walk([&](Operation *inner) { hash = llvm::hash_combine(hash, inner->getName()); });
    SmallVector<Op, 1> &alike = kept[{attributes.getDictionary(op.getContext()), hash}];
    Op *same = llvm::find_if(alike, [&](Op other) {
      return OperationEquivalence::isRegionEquivalentTo(&other->getRegion(0), &op->getRegion(0),
                                                        OperationEquivalence::IgnoreLocations);
    });
    if (same == alike.end()) {
      alike.push_back(op);
      continue;
    }
    renaming[op.getSymNameAttr()] = same->getSymNameAttr();
    op.erase();
  }
  return renaming;
}

struct ShareKernels : ck::impl::ShareKernelsBase<ShareKernels> {
  void runOnOperation() override {
    ModuleOp host = getOperation();
    for (auto module : host.getOps<gpu::GPUModuleOp>()) {
      if (!llvm::hasNItemsOrMore(module.getOps<LLVM::LLVMFuncOp>(), 2))
        continue;
      Renaming globals = eraseRepeats<LLVM::GlobalOp>(module);
      module.walk([&](LLVM::AddressOfOp address) {
        if (StringAttr name = globals.lookup(address.getGlobalNameAttr().getAttr()))
          address.setGlobalName(name);
      });
      if (Renaming kernels = eraseRepeats<LLVM::LLVMFuncOp>(module); !kernels.empty())
        rename(host, module, kernels);
    }
  }

  void rename(ModuleOp host, gpu::GPUModuleOp module, const Renaming &kernels) {
    for (auto function : host.getOps<func::FuncOp>())
      function.walk([&](gpu::LaunchFuncOp launch) {
        if (StringAttr name = kernels.lookup(launch.getKernelName());
            name && launch.getKernelModuleName() == module.getNameAttr())
          launch.setKernelAttr(SymbolRefAttr::get(module.getNameAttr(), SymbolRefAttr::get(name)));
      });
    renameKernelsInPlan(host, kernels);
  }
};

} // namespace
