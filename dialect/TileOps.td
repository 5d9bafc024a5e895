#ifndef CK_TILE_OPS_TD
#define CK_TILE_OPS_TD

include "CKDialect.td"
include "mlir/Dialect/Arith/IR/ArithBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def CK_LoadOp : CK_Op<"load", [AttrSizedOperandSegments,
    OptionalTypesMatchWith<"`else` has the result's type", "result", "other", "$_self">]> {
  let summary = "Read a tile from a view";
  let description = [{
    `origin` is the tile's first element. The tile spans the view's last dimensions. Elements that
    do not exist read as zero, or are taken from `else`. So are all of them when `if` is false.

    Two lists of the view's dimensions make edges cheaper. Along those in `interior`, the compiler
    has found that the tile ends before the view's last element; it discards such a list in its
    input. Along those in `unpadded`, the program does not use what lies past the edge, which may
    read as anything.

    ```mlir
    %t = ck.load %v[%row, %k] : !ck.view<?x?xf16> -> tensor<128x64xf16>
    ```
  }];
  let arguments = (ins Arg<CK_ViewType, "", [MemRead]>:$view, Variadic<Index>:$origin,
                       Optional<I1>:$enabled, Optional<CK_Tile>:$other,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$interior,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$unpadded);
  let results = (outs CK_Tile:$result);
  let assemblyFormat = [{
    $view `[` $origin `]` oilist(`if` $enabled | `else` $other | `interior` $interior
    | `unpadded` $unpadded) attr-dict `:` qualified(type($view)) `->` type($result)
  }];
  let builders = [OpBuilder<(ins "::mlir::Type":$type, "::mlir::Value":$view,
                                 "::mlir::ValueRange":$origin), [{
    build($_builder, $_state, type, view, origin, nullptr, nullptr, nullptr, nullptr);
  }]>];
  let hasVerifier = 1;
}

def CK_StoreOp : CK_Op<"store"> {
  let summary = "Write a tile to a view";
  let description = [{
    Addressed as `ck.load` is. Elements that do not exist in the view are not written.

    ```mlir
    ck.store %t, %v[%row, %column] : tensor<128x128xf16>, !ck.view<?x?xf16>
    ```
  }];
  let arguments = (ins CK_Tile:$tile, Arg<CK_ViewType, "", [MemWrite]>:$view,
                       Variadic<Index>:$origin);
  let assemblyFormat = [{
    $tile `,` $view `[` $origin `]` attr-dict `:` type($tile) `,` qualified(type($view))
  }];
  let hasVerifier = 1;
}

def CK_CopyOp : CK_Op<"copy", [AttrSizedOperandSegments]> {
  let summary = "Fill an LDS buffer from global memory, without passing through registers";
  let description = [{
    Reads as `ck.load` does, a tile the shape of `buffer`, which must be a `ck.shared`. The copy is
    asynchronous: it has landed after a `ck.barrier` that waits for it. Each lane moves `width`
    elements per instruction.

    ```mlir
    ck.copy %v[%row, %k] to %lds width 8 : !ck.view<?x?xf16>, !ck.view<128x64xf16, lds>
    ```
  }];
  let arguments = (ins Arg<CK_ViewType, "", [MemRead]>:$view, Variadic<Index>:$origin,
                       Arg<CK_ViewType, "", [MemWrite]>:$buffer, Optional<I1>:$enabled,
                       ConfinedAttr<I64Attr, [IntPositive]>:$width,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$interior,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$unpadded);
  let assemblyFormat = [{
    $view `[` $origin `]` `to` $buffer `width` $width
    oilist(`if` $enabled | `interior` $interior | `unpadded` $unpadded)
    attr-dict `:` qualified(type($view)) `,` qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

def CK_MmaOp : CK_Op<"mma", [Pure, AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "Multiply two tiles and add to a third";
  let description = [{
    `result[m][n] = accumulator[m][n] + sum over k of lhs[m][k] * rhs[n][k]`. Both operands have k
    last; a view supplies any transpose.

    An accumulator of rank 3 holds several partial sums, so that waves can split k. Each product
    is added to one of them, and only their total is defined. The operands have one type, unless
    both are floats of at most 8 bits.

    `with` adds side tiles, which have their operands' rows. Two of f8E8M0FNU or f32 are scales, each
    for an equal run of k. One of i2 makes `lhs` sparse: it then has two columns for every four k,
    and the side tile has their positions, as in `ck.decompress`. `scale_rows` says how many rows
    of each operand are known to share a scale.

    ```mlir
    %c = ck.mma %a, %b, %acc : tensor<128x64xf16>, tensor<96x64xf16> -> tensor<128x96xf32>
    %d = ck.mma %values, %b, %c with(%positions : tensor<128x32xi2>)
        : tensor<128x32xf16>, tensor<96x64xf16> -> tensor<128x96xf32>
    ```
  }];
  let arguments = (ins CK_Tile:$lhs, CK_Tile:$rhs, CK_Tile:$accumulator,
                       Variadic<CK_Tile>:$sides, OptionalAttr<StrAttr>:$instruction,
                       OptionalAttr<CK_ScaleRows>:$scale_rows);
  let results = (outs CK_Tile:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs `,` $accumulator (`with` `(` $sides^ `:` type($sides) `)`)?
    (`using` $instruction^)? attr-dict `:` type($lhs) `,` type($rhs) `->` type($result)
  }];
  let builders = [OpBuilder<(ins "::mlir::Value":$lhs, "::mlir::Value":$rhs, "::mlir::Value":$sum,
                                 "::mlir::StringAttr":$instruction), [{
    build($_builder, $_state, sum.getType(), lhs, rhs, sum, ::mlir::ValueRange(), instruction,
          nullptr);
  }]>];
  let extraClassDeclaration = [{
    bool isSparse() { return getSides().size() == 1; }
    /// Null if there is none.
    ::mlir::Value getLhsSide() { return getSides().empty() ? nullptr : getSides().front(); }
    ::mlir::Value getRhsSide() { return getSides().size() < 2 ? nullptr : getSides().back(); }
  }];
  let hasVerifier = 1;
}

def CK_ConvertOp : CK_Op<"convert", [Pure, SameOperandsAndResultShape,
                                     SameOperandsAndResultElementType]> {
  let summary = "Give a tile another distribution";
  let description = [{
    Renames registers if that is enough, else permutes across lanes, else goes through LDS.

    ```mlir
    %u = ck.convert %t : tensor<64x64xf16, #rows> -> tensor<64x64xf16, #columns>
    ```
  }];
  let arguments = (ins CK_Tile:$source);
  let results = (outs CK_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def CK_ReduceOp : CK_Op<"reduce", [Pure, SameOperandsAndResultElementType]> {
  let summary = "Combine a tile's elements along one dimension";
  let description = [{
    The order of combination is fixed but unspecified.

    ```mlir
    %max = ck.reduce maximumf %t along 1 : tensor<128x64xf32> -> tensor<128xf32>
    ```
  }];
  let arguments = (ins AtomicRMWKindAttr:$kind, CK_Tile:$source, I32Attr:$dim);
  let results = (outs CK_Tile:$result);
  let assemblyFormat = "$kind $source `along` $dim attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def CK_ScanOp : CK_Op<"scan", [Pure, IsolatedFromAbove, SameVariadicResultSize,
    RangedTypesMatchWith<"the prefixes have the sources' types", "sources", "prefixes", "$_self">]> {
  let summary = "Combine the elements of tiles along one dimension, keeping their order";
  let description = [{
    The sources have one shape. Each element of `prefixes` combines the elements before its own, and
    `totals` combine them all. Prefixes that are not used cost nothing. The combiner and `identity`
    are as on `ck.row_combine`.

    ```mlir
    %before, %total = ck.scan %t along 1 identity [0 : i32] : tensor<8x64xi32> -> tensor<8xi32> {
    ^bb0(%a: i32, %b: i32):
      %sum = arith.addi %a, %b : i32
      ck.yield %sum : i32
    }
    ```
  }];
  let arguments = (ins Variadic<CK_Tile>:$sources, I32Attr:$dim, ArrayAttr:$identity);
  let results = (outs Variadic<CK_Tile>:$prefixes, Variadic<CK_Tile>:$totals);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    $sources `along` $dim `identity` $identity attr-dict `:` type($sources) `->` type($totals)
    $combiner
  }];
  let hasRegionVerifier = 1;
}

def CK_FoldOp : CK_Op<"fold", [Pure, SameOperandsAndResultElementType]> {
  let summary = "The part of a reduction that needs no other lane";
  let description = [{
    Combines the columns of a tile into fewer, one for each lane that holds a share of a row. Which
    go together is unspecified, so only the reduction of the result is defined. A maximum or a
    minimum may keep a NaN or drop it.

    ```mlir
    %parts = ck.fold addf %t : tensor<128x64xf32> -> tensor<128x2xf32>
    ```
  }];
  let arguments = (ins AtomicRMWKindAttr:$kind, CK_Tile:$source);
  let results = (outs CK_Tile:$result);
  let assemblyFormat = "$kind $source attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def CK_ReduceAllOp : CK_Op<"reduce_all", [Pure, TypesMatchWith<"the result is an element",
    "source", "result", "::mlir::getElementTypeOrSelf($_self)">]> {
  let summary = "Combine all of a tile's elements into a scalar";
  let description = [{
    Every wave gets the same result, so it may bound a loop. Each wave holds the whole tile for
    that, which should therefore be small. The order of combination is fixed but unspecified.

    ```mlir
    %longest = ck.reduce_all maxs %lengths : tensor<128xi32>
    ```
  }];
  let arguments = (ins AtomicRMWKindAttr:$kind, StaticShapeTensorOf<[I32, F32]>:$source);
  let results = (outs AnyTypeOf<[I32, F32]>:$result);
  let assemblyFormat = "$kind $source attr-dict `:` type($source)";
  let hasVerifier = 1;
}

def CK_AnyOp : CK_Op<"any", [Pure]> {
  let summary = "Whether this wave holds an element that is true";
  let description = [{
    It lets a wave skip work that would change none of its elements. Waves may disagree, so a branch
    on the result that needs a barrier is refused.

    ```mlir
    %some = ck.any %t : tensor<128xi1>
    ```
  }];
  let arguments = (ins StaticShapeTensorOf<[I1]>:$source);
  let results = (outs I1:$result);
  let assemblyFormat = "$source attr-dict `:` type($source)";
}

def CK_ElementOp : CK_Op<"element"> {
  let summary = "Read one integer from a view, as a scalar";
  let description = [{
    It is zero if the element does not exist. A kernel that writes the view's buffer is refused.

    ```mlir
    %length = ck.element %lengths[%batch] : !ck.view<?xi32> -> i32
    ```
  }];
  let arguments = (ins Arg<CK_ViewType, "", [MemRead]>:$view, Variadic<Index>:$point);
  let results = (outs AnyTypeOf<[I32, I64]>:$result);
  let assemblyFormat = "$view `[` $point `]` attr-dict `:` qualified(type($view)) `->` type($result)";
  let hasVerifier = 1;
}

def CK_BroadcastOp : CK_Op<"broadcast", [Pure, SameOperandsAndResultElementType]> {
  let summary = "Repeat a tile along a new dimension";
  let description = [{
    `dim` is the new dimension's place in the result. A scalar becomes a tile by `tensor.splat`.

    ```mlir
    %wide = ck.broadcast %max along 1 : tensor<128xf32> -> tensor<128x64xf32>
    ```
  }];
  let arguments = (ins CK_Tile:$source, I32Attr:$dim);
  let results = (outs CK_Tile:$result);
  let assemblyFormat = "$source `along` $dim attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def CK_BarrierOp : CK_Op<"barrier"> {
  let summary = "Wait for this wave's LDS accesses, and then for the other waves";
  let description = [{
    With `leaving n`, it also waits for all but the latest n instructions of `ck.copy`.

    ```mlir
    ck.barrier leaving 8
    ```
  }];
  let arguments = (ins OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$leaving);
  let assemblyFormat = "(`leaving` $leaving^)? attr-dict";
}

def CK_FenceOp : CK_Op<"fence"> {
  let summary = "Make this workgroup's global accesses take effect for all its waves";
  let description = [{
    No wave goes on until the earlier loads and stores of every wave are done.
    `ck-guard-tile-programs` adds it between two accesses to one buffer, if either writes.

    ```mlir
    ck.fence
    ```
  }];
  let assemblyFormat = "attr-dict";
}

def CK_PublishOp : CK_Op<"publish"> {
  let summary = "Hand a partial tile to another workgroup";
  let description = [{
    Writes `tile` through to device scope, into tile-sized slot number `slot` of `slots`. The
    elements lie in an order of the distribution's choosing, so only `ck.collect` can read them.
    With `add`, the tile is added to the slot atomically. A slot that does not exist fails the call.
    With `rows`, only so many rows are written.

    ```mlir
    ck.publish %acc, %slots[%id] : tensor<128x128xf32>, memref<?xf32>
    ```
  }];
  let arguments = (ins CK_Tile:$tile, Arg<MemRefRankOf<[AnyType], [1]>, "", [MemWrite]>:$slots,
                       Index:$slot, UnitAttr:$add, CK_LiveRows:$rows);
  let assemblyFormat = [{
    (`add` $add^)? $tile `,` $slots `[` $slot `]` attr-dict `:` type($tile) `,` type($slots)
  }];
  let hasVerifier = 1;
}

def CK_CollectOp : CK_Op<"collect"> {
  let summary = "Read a partial tile that was published";
  let description = [{
    It is refused where the kernel publishes to these slots with no `ck.arrive` between the two.
    With `clear`, the slot is left zero. When `if` is false, the result is zero. With `rows`, only
    so many rows are read.

    ```mlir
    %partial = ck.collect %slots[%id] : memref<?xf32> -> tensor<128x128xf32>
    ```
  }];
  let arguments = (ins Arg<MemRefRankOf<[AnyType], [1]>, "", [MemRead, MemWrite]>:$slots,
                       Index:$slot, Optional<I1>:$enabled, UnitAttr:$clear, CK_LiveRows:$rows);
  let results = (outs CK_Tile:$result);
  let assemblyFormat = [{
    (`clear` $clear^)? $slots `[` $slot `]` (`if` $enabled^)? attr-dict
    `:` type($slots) `->` type($result)
  }];
  let hasVerifier = 1;
}

def CK_ArriveOp : CK_Op<"arrive"> {
  let summary = "Count this workgroup in, and learn whether it is the last";
  let description = [{
    Waits until what the workgroup has published is visible, and adds one to `counters[index]`.
    The last of `expected` arrivals gets true, and the counter returns to zero. No workgroup waits
    for another. With `if_last`, a workgroup that would not be the last is not counted, and so the
    last one need not publish anything. `scratch` carries the answer to every wave.

    ```mlir
    %last = ck.arrive %counters[%tile] of %n via %lds : memref<304xi32>, !ck.view<1xi32, lds>
    ```
  }];
  let arguments = (ins Arg<MemRefRankOf<[I32], [1]>, "", [MemRead, MemWrite]>:$counters,
                       Index:$index, Index:$expected,
                       Arg<CK_ViewType, "", [MemRead, MemWrite]>:$scratch, UnitAttr:$if_last);
  let results = (outs I1:$last);
  let assemblyFormat = [{
    (`if_last` $if_last^)? $counters `[` $index `]` `of` $expected `via` $scratch attr-dict
    `:` type($counters) `,` qualified(type($scratch))
  }];
  let hasVerifier = 1;
}

#endif // CK_TILE_OPS_TD
