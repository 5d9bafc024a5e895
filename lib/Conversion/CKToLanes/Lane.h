// The state of one kernel's lowering, and the lowering of each ck op.

#ifndef CK_CONVERSION_CKTOLANES_LANE_H
#define CK_CONVERSION_CKTOLANES_LANE_H

#include "LaneTile.h"

namespace ck {

inline constexpr unsigned globalAddressSpace = 1, ldsAddressSpace = 3;

/// A read that has been issued. Calling it emits whatever has to wait for the data.
using PendingRead = std::function<mlir::Value()>;

class Lane {
public:
  /// `builder` is in the entry block of the lane's function.
  Lane(const mlir::ImplicitLocOpBuilder &builder, const KernelSetup &setup)
      : builder(builder), setup(setup), scalars(this->builder, setup) {}

  LaneTile &operator[](mlir::Value tile) { return *tiles.at(tile); }
  LaneTile &define(mlir::Value tile, LaneTile::Producer producer = nullptr);

  /// The wave's and the lane's part of the coordinates in a tile.
  Coordinates offsets(const Distribution &distribution, int rank) const;

  /// Runs `body` where `condition` holds; null means everywhere. Its result, if it has one, is
  /// `otherwise` in the other lanes.
  mlir::Value guarded(mlir::Value condition, llvm::function_ref<mlir::Value()> body,
                      mlir::Value otherwise = {});
  mlir::Value zero(mlir::Type type) { return scalars.constant(builder.getZeroAttr(type)); }
  /// `pointer` moved on by `bytes`, an integer value.
  mlir::Value advance(mlir::Value pointer, mlir::Value bytes);
  /// The address of byte `offset` of LDS.
  mlir::Value ldsAddress(const Index &offset);

  /// A tile that is read from global memory a vector at a time, by `read`. Reads are kept a window
  /// ahead of their uses: far enough to overlap, and not so far that they fill the registers.
  void defineStreamed(mlir::Value tile, llvm::SmallVector<Point> vectors,
                      std::function<PendingRead(size_t)> read);
  /// Issues all that is left of the streamed tiles that `which` selects; by default, of them all.
  void finishReads(llvm::function_ref<bool(mlir::Operation *)> which = nullptr);

  mlir::ImplicitLocOpBuilder builder;
  const KernelSetup &setup;
  Scalars scalars;
  llvm::DenseMap<mlir::Value, mlir::Value> &pointers = scalars.pointers;
  mlir::Value lds;
  /// Set in a loop that is pipelined, where every read is issued in its place.
  bool readsAtOnce = false;
  /// Set in a loop of many sums. Small tiles are computed there in the program's order, which
  /// keeps the steps of independent sums interleaved.
  bool keepsOrder = false;
  /// Arithmetic there runs beside matrix instructions, which packed f32 arithmetic would wait for.
  bool isInBackToBackLoop = false;

private:
  llvm::DenseMap<mlir::Value, std::unique_ptr<LaneTile>> tiles;
  llvm::SmallVector<mlir::Value> streamed;
  llvm::DenseMap<mlir::Operation *, int64_t> readWords;
};

/// Lowers the ops of a kernel's body at the lane's insertion point.
mlir::LogicalResult lowerBody(Lane &lane, mlir::Block &body);

/// The value that lane number `source` has in `value`.
mlir::Value fromLane(Lane &lane, mlir::Value value, const Index &source);

void lower(Lane &lane, LoadOp op);
void lower(Lane &lane, StoreOp op);
void lower(Lane &lane, CopyOp op);

mlir::LogicalResult lower(Lane &lane, MmaOp op);
mlir::LogicalResult lower(Lane &lane, ConvertOp op);
mlir::LogicalResult lower(Lane &lane, ReduceOp op);
mlir::LogicalResult lower(Lane &lane, ReduceAllOp op);
mlir::LogicalResult lower(Lane &lane, ScanOp op);
mlir::LogicalResult lower(Lane &lane, CompareExchangeOp op);
mlir::LogicalResult lower(Lane &lane, FoldOp op);
mlir::LogicalResult lower(Lane &lane, AnyOp op);
void lower(Lane &lane, ElementOp op);
void lower(Lane &lane, BroadcastOp op);

void lower(Lane &lane, PublishOp op);
void lower(Lane &lane, CollectOp op);
void lower(Lane &lane, ArriveOp op);
void lower(Lane &lane, FenceOp op);

} // namespace ck

#endif // CK_CONVERSION_CKTOLANES_LANE_H
