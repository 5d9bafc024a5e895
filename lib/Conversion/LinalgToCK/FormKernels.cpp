// Decides which ops share a kernel, and where each tensor that crosses between kernels is kept.

#include "../Attention/Outline.h"
#include "KernelBuilder.h"
#include "Repack.h"

#include "ck/Dialect/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Transforms/RegionUtils.h"

namespace ck {
#define GEN_PASS_DEF_FORMKERNELS
#include "ck/Generated/Passes.h.inc"
} // namespace ck

using namespace mlir;
using namespace ck;

namespace {

bool startsKernel(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  return structured ? structured.getNumReductionLoops() > 0
                    : isa<AttentionOp, AttentionBackwardOp>(op);
}

/// The values whose contents `op` needs: not the operands that only lend it a shape.
SmallVector<Value> inputsOf(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  SmallVector<Value> inputs;
  for (OpOperand &operand : op->getOpOperands())
    if (!structured || structured.payloadUsesValueFromOperand(&operand))
      inputs.push_back(operand.get());
  visitUsedValuesDefinedAbove(op->getRegions(),
                              [&](OpOperand *use) { inputs.push_back(use->get()); });
  return inputs;
}

class Former {
public:
  Former(func::FuncOp function, bool explain)
      : function(function), explain(explain),
        host(ImplicitLocOpBuilder(function.getLoc(), function.front().getTerminator())) {}

  LogicalResult run() {
    auto outlines = Outline::ofAll(function, host.shapes, explain);
    if (failed(outlines) || failed(host.shapes.analyse(function)))
      return failure();
    findLiveOps();
    for (BlockArgument argument : function.getArguments())
      if (auto type = dyn_cast<RankedTensorType>(argument.getType())) {
        if (type.getElementType().isIndex())
          return emitError(argument.getLoc(), "a tensor of index cannot be stored; use i64");
        Value buffer = bufferization::ToBufferOp::create(
            host.builder, MemRefType::get(type.getShape(), type.getElementType()), argument,
            /*read_only=*/true);
        host.stored[argument] = viewOf(buffer, argument);
      }
    // A kernel takes in later ops, and with them buffers that are first read after its root.
    for (auto load : llvm::to_vector(function.getOps<bufferization::ToTensorOp>()))
      host.stored[load] = host.viewOfMemRef(load.getBuffer());
    for (Operation *op : live) {
      host.builder.setLoc(op->getLoc());
      if (startsKernel(op) &&
          failed(outlines->contains(op) ? formAround(outlines->at(op))
                                        : formAround(cast<linalg::LinalgOp>(op))))
        return failure();
    }
    if (failed(returnResults()) || failed(storeMemRefs()))
      return failure();
    eraseDeadOps(function);
    return success();
  }

private:
  /// Where a kernel left a tensor.
  struct Stored {
    memref::AllocOp buffer;
    Value view;
    size_t kernel;
    Access access;
  };

  void findLiveOps() {
    for (Operation &op : llvm::reverse(function.front())) {
      if (isMemoryEffectFree(&op) && !isa<func::ReturnOp>(op) &&
          llvm::none_of(op.getResults(), [&](Value result) { return readers.contains(result); }))
        continue;
      live.push_back(&op);
      for (Value input : inputsOf(&op))
        readers[input].push_back(&op);
    }
    std::ranges::reverse(live);
  }

  Value viewOf(Value buffer, Value tensor) {
    return createView<BufferOp>(host.builder, getElementTypeOrSelf(tensor), host.shapes.of(tensor),
                                buffer);
  }

  FailureOr<Stored> allocate(Value tensor, const Access &access) {
    auto type = cast<RankedTensorType>(tensor.getType());
    if (type.getElementType().isIndex())
      return emitError(tensor.getLoc(), "a tensor of index cannot be stored; use i64");
    SmallVector<Value> dynamic;
    for (auto [size, fixed] : llvm::zip(host.shapes.of(tensor), type.getShape()))
      if (ShapedType::isDynamic(fixed))
        dynamic.push_back(Scalar(host.builder, size));
    auto buffer = memref::AllocOp::create(
        host.builder, MemRefType::get(type.getShape(), type.getElementType()), dynamic);
    return Stored{buffer, viewOf(buffer, tensor), kernels.size(), access};
  }

  /// How the kernel's loops reach the results of `op`, if it maps members one to one onto them.
  std::optional<SmallVector<Access, 1>> follow(Operation *op,
                                               const DenseMap<Value, Access> &members) {
    Value source = op->getOperand(0);
    if (isa<tensor::CastOp>(op))
      return {{members.at(source)}};
    if (isa<PickRowsOp>(op) && members.contains(source))
      return {{members.at(source).embedded(
          host.shapes.of(source), host.builder.getMultiDimIdentityMap(3).getMinorSubMap(2))}};
    if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op); expand && !shapeOf(source).empty())
      return {
          {members.at(source).expanded(host.shapes.of(source), expand.getReassociationIndices())}};
    if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op))
      return {{members.at(source).collapsed(host.shapes.of(source),
                                            collapse.getReassociationIndices())}};
    auto elementwise = dyn_cast<linalg::LinalgOp>(op);
    if (!elementwise || startsKernel(op))
      return std::nullopt;

    bool captures = false;
    visitUsedValuesDefinedAbove(op->getRegions(),
                                [&](OpOperand *use) { captures |= members.contains(use->get()); });
    std::optional<Access> loops;
    for (OpOperand &operand : op->getOpOperands()) {
      if (!members.contains(operand.get()) || !elementwise.payloadUsesValueFromOperand(&operand))
        continue;
      AffineMap map = elementwise.getMatchingIndexingMap(&operand);
      if (captures || !map.isPermutation())
        return std::nullopt;
      Access access = members.at(operand.get())
                          .embedded(host.shapes.of(operand.get()), inversePermutation(map));
      if (loops && *loops != access)
        return std::nullopt;
      loops = access;
    }
    SmallVector<Access, 1> accesses;
    for (OpResult result : op->getResults()) {
      AffineMap map = elementwise.getIndexingMapMatchingResult(result);
      if (!loops || !map.isPermutation())
        return std::nullopt;
      accesses.push_back(loops->embedded(host.shapes.loopsOf(elementwise), map));
    }
    return accesses;
  }

  /// `first`, a result of `root`, and the tensors that its kernel can go on to compute. Those that
  /// are needed elsewhere get a buffer.
  FailureOr<SmallVector<Member>> gatherMembers(Operation *root, const Member &first) {
    SmallVector<Member> members{first};
    DenseMap<Value, Access> accesses{{first.tensor, first.access}};

    // A consumer joins if all else that it needs can be had before this kernel runs.
    DenseSet<Operation *> joined;
    DenseSet<Value> later(root->result_begin(), root->result_end());
    later.erase(first.tensor);
    for (Operation *op : llvm::make_range(llvm::find(live, root) + 1, live.end())) {
      SmallVector<Value> inputs = inputsOf(op);
      bool consumes = llvm::any_of(inputs, [&](Value v) { return accesses.contains(v); });
      bool waits =
          startsKernel(op) || llvm::any_of(inputs, [&](Value v) { return later.contains(v); });
      auto reached = consumes && !waits ? follow(op, accesses) : std::nullopt;
      if (reached) {
        joined.insert(op);
        for (auto [result, access] : llvm::zip(op->getResults(), *reached)) {
          members.push_back({result, access});
          accesses[result] = access;
        }
      } else if (consumes || waits) {
        later.insert_range(op->getResults());
      }
    }

    for (Member &member : members)
      if (llvm::any_of(readers[member.tensor],
                       [&](Operation *op) { return !joined.contains(op); })) {
        FailureOr<Stored> place = allocate(member.tensor, member.access);
        if (failed(place))
          return failure();
        member.buffer = place->view;
        computed.try_emplace(member.tensor, *place);
      }
    return members;
  }

  void noteStored(ArrayRef<Member> members) {
    for (const Member &member : members)
      if (member.buffer)
        host.stored[member.tensor] = member.buffer;
  }

  /// Copies a tensor to a buffer of another order, which later kernels then read.
  LogicalResult store(const Repack &repack) {
    Shape shape = host.shapes.of(repack.tensor),
          permuted(applyPermutation(ArrayRef<OpFoldResult>(shape), repack.order));
    Type element = getElementTypeOrSelf(repack.tensor);
    Value buffer = memref::AllocOp::create(host.builder, permuted, element);
    Value view =
        Access()
            .embedded(shape, AffineMap::getPermutationMap(repack.order, function.getContext()))
            .apply(host.builder, createView<BufferOp>(host.builder, element, permuted, buffer));
    if (failed(computeElementwise(repack.tensor, view)))
      return failure();
    host.stored[repack.tensor] = view;
    return success();
  }

  LogicalResult formAround(linalg::LinalgOp root) {
    if (FailureOr<Repack> repack = findRepack(host, root);
        failed(repack) || (repack->tensor && failed(store(*repack))))
      return failure();
    host.builder.setLoc(root.getLoc());
    Access access =
        Access().embedded(host.shapes.loopsOf(root), root.getIndexingMapsArray().back());
    FailureOr<SmallVector<Member>> members = gatherMembers(root, {root->getResult(0), access});
    if (failed(members) || failed(record(buildReductionKernel(host, nextName(), root, *members))))
      return failure();
    noteStored(*members);
    return success();
  }

  LogicalResult formAround(const Outline &outline) {
    for (ValueRange results : outline.kernels()) {
      if (llvm::all_of(results, [&](Value result) { return readers[result].empty(); }))
        continue;
      SmallVector<SmallVector<Member>> lists;
      for (Value result : results) {
        FailureOr<SmallVector<Member>> members =
            gatherMembers(outline.attention.op, {result, identityOf(result)});
        if (failed(members))
          return failure();
        lists.push_back(*members);
      }
      auto built = outline.build(host, nextName(), lists);
      if (failed(built) || failed(record(built->first, built->second)))
        return failure();
      for (ArrayRef<Member> members : lists)
        noteStored(members);
    }
    return success();
  }

  Access identityOf(Value tensor) {
    Shape shape = host.shapes.of(tensor);
    return Access().embedded(shape, host.builder.getMultiDimIdentityMap(shape.size()));
  }

  std::string nextName() const {
    std::string name = function->getAttrOfType<StringAttr>(SymbolTable::getSymbolAttrName()).str();
    return kernels.empty() ? name : name + "_" + std::to_string(kernels.size());
  }

  LogicalResult record(const FailureOr<BuiltKernel> &kernel) {
    return failed(kernel) ? failure() : record(kernel->op, *kernel);
  }

  /// `formed` is a `ck.fusion` or a `ck.chain`.
  template <typename Op>
  LogicalResult record(Op formed, const BuiltKernel &kernel) {
    bool isElementwise = llvm::none_of(kernel.fused, startsKernel);
    SmallVector<StringRef> names;
    for (Operation *op : kernel.fused) {
      names.push_back(op->getName().getStringRef());
      Attribute config = op->getAttr(configAttrName);
      if (config && !isa<StringAttr>(config))
        return op->emitOpError() << "needs a string of KEY=VALUE pairs in " << configAttrName;
      if (config && (startsKernel(op) || isElementwise))
        formed.setConfigAttr(cast<StringAttr>(config));
    }
    if (explain)
      emitRemark(formed.getLoc()) << "kernel '" << formed.getName() << "' "
                                  << (names.empty() ? "copies a tensor"
                                                    : "fuses " + llvm::join(names, ", "));
    kernels.push_back(kernel);
    return success();
  }

  FailureOr<Stored> computeElementwise(Value tensor, Value into = {}) {
    Access access = identityOf(tensor);
    FailureOr<Stored> place = into ? Stored{{}, into} : allocate(tensor, access);
    host.builder.setLoc(tensor.getLoc());
    if (failed(place) ||
        failed(record(buildElementwiseKernel(host, nextName(), {tensor, access, place->view}))))
      return failure();
    return place;
  }

  /// A buffer that holds `tensor` and that nothing else has claimed.
  FailureOr<Stored> claim(Value tensor) {
    auto found = computed.find(tensor);
    if (found == computed.end())
      return computeElementwise(tensor);
    Stored place = found->second;
    computed.erase(found);
    return place;
  }

  LogicalResult returnResults() {
    for (OpOperand &result : function.front().getTerminator()->getOpOperands()) {
      Type type = result.get().getType();
      if (isa<MemRefType>(type) && result.get().getDefiningOp<memref::AllocOp>())
        continue;
      if (!isa<RankedTensorType>(type))
        return result.getOwner()->emitOpError()
               << "returns " << type << "; a result must be a tensor or a new memref";
      FailureOr<Stored> place = claim(result.get());
      if (failed(place))
        return failure();
      result.set(bufferization::ToTensorOp::create(host.builder, type, place->buffer,
                                                   /*restrict=*/true, /*writable=*/true));
    }
    return success();
  }

  /// Whether writing `place` straight to `memref` would destroy elements that are still to be read.
  bool clobbers(const Stored &place, Value memref) const {
    auto readsOld = [&](const ScalarRegion::Leaf &leaf) {
      auto load = leaf.tensor ? leaf.tensor.getDefiningOp<bufferization::ToTensorOp>() : nullptr;
      return load && load.getBuffer() == memref;
    };
    for (size_t i = place.kernel; i < kernels.size(); ++i)
      if (llvm::any_of(kernels[i].loopReads, readsOld) ||
          llvm::any_of(kernels[i].finalReads, [&](const ScalarRegion::Leaf &leaf) {
            return readsOld(leaf) && (i != place.kernel || leaf.access != place.access);
          }))
        return true;
    return false;
  }

  LogicalResult storeMemRefs() {
    auto stores = opsUnder<bufferization::MaterializeInDestinationOp>(function);
    SmallVector<Stored> places;
    for (auto store : stores) {
      if (!isa<MemRefType>(store.getDest().getType()))
        return store.emitOpError("is unsupported with a tensor as its destination");
      FailureOr<Stored> place = claim(store.getSource());
      if (failed(place))
        return failure();
      places.push_back(*place);
    }
    for (auto [store, place] : llvm::zip(stores, places)) {
      if (clobbers(place, store.getDest())) {
        host.stored[store.getSource()] = place.view;
        if (failed(computeElementwise(store.getSource(), host.viewOfMemRef(store.getDest()))))
          return failure();
      } else {
        OpBuilder::InsertionGuard guard(host.builder);
        host.builder.setInsertionPoint(place.buffer);
        Value view = host.viewOfMemRef(store.getDest());
        place.view.replaceAllUsesWith(
            Access()
                .embedded(host.shapes.of(store.getSource()),
                          host.builder.getMultiDimIdentityMap(shapeOf(store.getSource()).size()))
                .apply(host.builder, view));
      }
      store.erase();
    }
    return success();
  }

  func::FuncOp function;
  bool explain;
  Host host;
  SmallVector<Operation *> live;
  DenseMap<Value, SmallVector<Operation *, 2>> readers;
  DenseMap<Value, Stored> computed;
  SmallVector<BuiltKernel, 0> kernels;
};

struct FormKernels : ck::impl::FormKernelsBase<FormKernels> {
  using Base::Base;

  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (function.isExternal() || holdsKernels(function))
        continue;
      if (!function.getBody().hasOneBlock()) {
        function.emitOpError("has branches, which are unsupported");
        return signalPassFailure();
      }
      if (failed(Former(function, explain).run()))
        return signalPassFailure();
    }
  }
};

} // namespace
