#include "ChannelsLast.h"
#include "Reduction.h"

using namespace mlir;
using namespace ck;

/// The dimension of an image that comes just before those that the window of `op` slides along.
static std::optional<int64_t> channelsOf(linalg::LinalgOp op, OpOperand &image) {
  ArrayRef<AffineExpr> indices = op.getMatchingIndexingMap(&image).getResults();
  ArrayRef<AffineExpr> fixed = indices.take_while(llvm::IsaPred<AffineDimExpr>);
  if (!op.isDpsInput(&image) || slidingLoops(op).none() || fixed.empty() ||
      fixed.size() == indices.size() ||
      llvm::any_of(indices.drop_front(fixed.size()), llvm::IsaPred<AffineDimExpr>))
    return std::nullopt;
  return std::ssize(fixed) - 1;
}

/// Whether each element of the one result of `op` is in the place of the one that it is made from.
static bool keepsPlaces(Operation *op, OpOperand &use) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured)
    return isa<tensor::PadOp, tensor::CastOp>(op);
  AffineMap map = structured.getMatchingIndexingMap(&use);
  return !startsKernel(op) && op->getNumResults() == 1 && map.getNumResults() == map.getNumDims() &&
         llvm::all_of(llvm::enumerate(map.getResults()),
                      [](auto index) {
                        return isa<AffineConstantExpr>(index.value()) ||
                               index.value().isFunctionOfDim(index.index());
                      }) &&
         structured.getIndexingMapsArray().back().isIdentity();
}

std::optional<SmallVector<int64_t>> ck::channelsLastOrder(const DataFlow &flow, Value tensor) {
  constexpr size_t horizon = 64;
  std::optional<int64_t> channels;
  SetVector<Value> images;
  images.insert(tensor);
  for (size_t next = 0; next < std::min(images.size(), horizon); ++next) {
    Value image = images[next];
    // What has joined a later kernel, as a residual does, is read in that kernel's own order.
    bool isOwn = flow.isReadyWith(image, tensor);
    for (Operation *reader : flow.readersOf(image)) {
      auto structured = dyn_cast<linalg::LinalgOp>(reader);
      auto *use = llvm::find_if(reader->getOpOperands(),
                                [&](OpOperand &operand) { return operand.get() == image; });
      bool isOperand = use != reader->getOpOperands().end();
      if (isOperand && keepsPlaces(reader, *use))
        images.insert(reader->getResult(0));
      else if (auto dim = isOperand && structured ? channelsOf(structured, *use) : std::nullopt)
        channels = channels.value_or(*dim);
      else if (isOwn)
        return std::nullopt;
    }
  }
  ArrayRef<int64_t> shape = shapeOf(tensor);
  if (!channels || shape[*channels] < 16 || shape[*channels] % 8 != 0)
    return std::nullopt;
  auto order = llvm::to_vector(llvm::seq<int64_t>(std::ssize(shape)));
  std::rotate(order.begin() + *channels, order.begin() + *channels + 1, order.end());
  return order;
}
