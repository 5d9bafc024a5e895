// Every op, type and attribute survives printing and parsing: as text, in generic form and as
// bytecode.

// RUN: ck-opt %s | ck-opt --mlir-print-local-scope | FileCheck %s
// RUN: ck-opt %s --mlir-print-op-generic | ck-opt --mlir-print-local-scope | FileCheck %s
// RUN: ck-opt %s --emit-bytecode | ck-opt --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: @types(!ck.view<?x64xf16>, !ck.view<128x64xbf16, lds>, !ck.view<i1>, !ck.view<0xf64>)
func.func private @types(!ck.view<?x64xf16>, !ck.view<128x64xbf16, lds>, !ck.view<i1>, !ck.view<0xf64>)

// CHECK-LABEL: @attributes
// CHECK-SAME: a = #ck.distribution<wave = [d0:4*32], lane = [d0:16*2, d1:4*8], register = [d0:2*1, d1:8*1]>
// CHECK-SAME: b = #ck.distribution<wave = [], lane = [copies:4, d0:16*3], register = [d0:3*1]>
// CHECK-SAME: c = #ck.shared_layout<inner = 0, panel = 16>
// CHECK-SAME: d = #ck.shared_layout<inner = 1, panel = 8, swizzle = [0, 0, 0, 4]>
func.func private @attributes() attributes {
  a = #ck.distribution<wave = [d0:4*32], lane = [d0:16*2, d1:4*8], register = [d0:2*1, d1:8*1]>,
  b = #ck.distribution<wave = [], lane = [copies:4, d0:16*3], register = [d0:3*1]>,
  c = #ck.shared_layout<inner = 0, panel = 16>,
  d = #ck.shared_layout<inner = 1, panel = 8, swizzle = [0, 0, 0, 4]>
}

// CHECK-LABEL: @a_config_has_only_the_given_keys_in_a_fixed_order
// CHECK-SAME: a = #ck.config<"tile=128x64x1,pipeline=compute-v4,partition=split-k">
// CHECK-SAME: b = #ck.config<"">
func.func private @a_config_has_only_the_given_keys_in_a_fixed_order() attributes {
  a = #ck.config<"partition=split-k, tile=128x64, pipeline=compute-v4">,
  b = #ck.config<"">
}

// CHECK-LABEL: @a_linalg_op_takes_a_config_or_its_string
// CHECK: linalg.exp {ck.config = #ck.config<"waves=2x1x1">}
// CHECK: linalg.exp {ck.config = "waves=2"}
func.func @a_linalg_op_takes_a_config_or_its_string(%m: memref<4xf32>) {
  linalg.exp {ck.config = #ck.config<"waves=2">} ins(%m : memref<4xf32>) outs(%m : memref<4xf32>)
  linalg.exp {ck.config = "waves=2"} ins(%m : memref<4xf32>) outs(%m : memref<4xf32>)
  return
}

// CHECK-LABEL: module @launch_plan
// CHECK-SAME: ck.launch_plan = #ck.launch_plan<{compute_units = 304 : i64, functions = [{
// CHECK-SAME: arguments = [{alignment = 4 : i64, donor = -1 : i64, element = "f32", kind = "memref", shape = ["size(0, 0)"], strides = [1], written = true}]
// CHECK-SAME: checks = ["an index is too large"], counter_bytes = 256 : i64
// CHECK-SAME: launches = [{arguments = [{argument = 0 : i64}, {word = "size(0, 0)"}], block = [64, 1, 1], bytes = 8 : i64
// CHECK-SAME: grid = ["ceildiv(size(0, 0), 64)", 1, 1], kernel = "k", line = 0 : i64, operation_type = "f32", operations = 2 : i64, when = 1 : i64}]
// CHECK-SAME: name = "f", ranges = [], requirements = [{holds = "less(size(0, 0), 9)", message = "must be short"}]
// CHECK-SAME: results = [], shared = [], workspace_bytes = 512 : i64}], target = "gfx942", version = 2 : i64}>
module @launch_plan attributes {ck.launch_plan = #ck.launch_plan<{
  version = 2, target = "gfx942", compute_units = 304,
  functions = [{
    name = "f",
    arguments = [{kind = "memref", element = "f32", shape = ["size(0, 0)"], strides = [1],
                  written = true, alignment = 4}],
    results = [],
    requirements = [{holds = "less(size(0, 0), 9)", message = "must be short"}],
    checks = ["an index is too large"], counter_bytes = 256, workspace_bytes = 512,
    launches = [{kernel = "k", when = 1, grid = ["ceildiv(size(0, 0), 64)", 1, 1], block = [64, 1, 1],
                 arguments = [{argument = 0}, {word = "size(0, 0)"}],
                 operations = 2, operation_type = "f32", bytes = 8}]
  }]}>} {}

// CHECK-LABEL: @views
// CHECK-SAME: %[[A:[a-z0-9_]+]]: memref<?x8xf16>, %[[N:[a-z0-9_]+]]: index
func.func @views(%a: memref<?x8xf16>, %n: index) {
  // CHECK: %[[V:.+]] = ck.buffer %[[A]] sizes(%[[N]]) : memref<?x8xf16> -> !ck.view<?x8xf16>
  %v = ck.buffer %a sizes(%n) : memref<?x8xf16> -> !ck.view<?x8xf16>
  // CHECK: ck.constant dense<[1, 2]> : tensor<2xi8> -> !ck.view<2xi8>
  %c = ck.constant dense<[1, 2]> : tensor<2xi8> -> !ck.view<2xi8>
  // CHECK: ck.iota sizes(%[[N]]) : !ck.view<?xi32>
  %i = ck.iota sizes(%n) : !ck.view<?xi32>
  // CHECK: ck.embed %[[V]] by affine_map<(d0)[s0] -> (d0 * s0, 3)>[%[[N]]] sizes(%[[N]]) : !ck.view<?x8xf16> -> !ck.view<?xf16>
  %e = ck.embed %v by affine_map<(i)[s] -> (i * s, 3)>[%n] sizes(%n) : !ck.view<?x8xf16> -> !ck.view<?xf16>
  // CHECK: ck.pad %[[V]] low(%[[N]], %[[N]]) : !ck.view<?x8xf16> -> !ck.view<20x10xf16>
  %p = ck.pad %v low(%n, %n) : !ck.view<?x8xf16> -> !ck.view<20x10xf16>
  // CHECK: ck.merge %[[V]] groups [0, 2] sizes(%[[N]]) : !ck.view<?x8xf16> -> !ck.view<1x?xf16>
  %m = ck.merge %v groups [0, 2] sizes(%n) : !ck.view<?x8xf16> -> !ck.view<1x?xf16>
  return
}

// CHECK-LABEL: @memory
// CHECK-SAME: %[[I:[a-z0-9_]+]]: index, %[[ON:[a-z0-9_]+]]: i1
func.func @memory(%a: memref<9x8xf16>, %i: index, %on: i1) {
  // CHECK: %[[V:.+]] = ck.buffer
  %v = ck.buffer %a : memref<9x8xf16> -> !ck.view<9x8xf16>
  // CHECK: ck.kernel "k" grid(%[[I]], %[[I]]) work(%[[I]], %[[I]]) config "waves=4x1x1" {
  // CHECK-NEXT: ^bb0(%[[X:.+]]: index, %[[Y:.+]]: index):
  ck.kernel "k" grid(%i, %i) work(%i, %i) config "waves=4" {
  ^bb0(%x: index, %y: index):
    // CHECK: %[[T:.+]] = ck.load %[[V]][%[[X]], %[[Y]]] : !ck.view<9x8xf16> -> tensor<8xf16>
    %t = ck.load %v[%x, %y] : !ck.view<9x8xf16> -> tensor<8xf16>
    // CHECK: ck.load %[[V]][%[[X]], %[[Y]]] if %[[ON]] else %[[T]] interior [0] unpadded [0, 1] :
    %u = ck.load %v[%x, %y] unpadded [0, 1] else %t interior [0] if %on : !ck.view<9x8xf16> -> tensor<8xf16>
    // CHECK: ck.store %[[T]], %[[V]][%[[X]], %[[Y]]] : tensor<8xf16>, !ck.view<9x8xf16>
    ck.store %t, %v[%x, %y] : tensor<8xf16>, !ck.view<9x8xf16>
    // CHECK: %[[S:.+]] = ck.shared : !ck.view<4x8xf16, lds>{{$}}
    %s = ck.shared : !ck.view<4x8xf16, lds>
    // CHECK: ck.shared : !ck.view<4x8xf16, lds> layout #ck.shared_layout<inner = 0, panel = 2> at 256
    %r = ck.shared : !ck.view<4x8xf16, lds> layout #ck.shared_layout<inner = 0, panel = 2> at 256
    // CHECK: ck.copy %[[V]][%[[X]], %[[Y]]] to %[[S]] width 2 if %[[ON]] interior [1] unpadded [0] : !ck.view<9x8xf16>, !ck.view<4x8xf16, lds>
    ck.copy %v[%x, %y] to %s width 2 if %on interior [1] unpadded [0] : !ck.view<9x8xf16>, !ck.view<4x8xf16, lds>
    // CHECK: ck.barrier{{$}}
    ck.barrier
    // CHECK: ck.barrier leaving 8
    ck.barrier leaving 8
  }
  return
}

#rows = #ck.distribution<wave = [], lane = [d0:4*1], register = [d1:2*1]>
#columns = #ck.distribution<wave = [], lane = [d1:4*1], register = [d0:4*1]>

// CHECK-LABEL: @tiles
// CHECK-SAME: %[[A:[a-z0-9_]+]]: tensor<4x8xf16>, %[[B:[a-z0-9_]+]]: tensor<2x8xf16>, %[[C:[a-z0-9_]+]]: tensor<4x2xf32>
func.func @tiles(%a: tensor<4x8xf16>, %b: tensor<2x8xf16>, %c: tensor<4x2xf32>, %d: tensor<4x2xf32, #rows>) {
  // CHECK: ck.mma %[[A]], %[[B]], %[[C]] : tensor<4x8xf16>, tensor<2x8xf16> -> tensor<4x2xf32>
  %0 = ck.mma %a, %b, %c : tensor<4x8xf16>, tensor<2x8xf16> -> tensor<4x2xf32>
  // CHECK: ck.mma %[[A]], %[[B]], %[[C]] using "name" :
  %1 = ck.mma %a, %b, %c using "name" : tensor<4x8xf16>, tensor<2x8xf16> -> tensor<4x2xf32>
  // CHECK: ck.convert %{{.+}} : tensor<4x2xf32, {{.*}}lane = [d0:4*1]{{.*}}> -> tensor<4x2xf32, {{.*}}lane = [d1:4*1]
  %2 = ck.convert %d : tensor<4x2xf32, #rows> -> tensor<4x2xf32, #columns>
  // CHECK: %[[MAXIMUM:.+]] = ck.reduce maximumf %[[C]] along 1 : tensor<4x2xf32> -> tensor<4xf32>
  %3 = ck.reduce maximumf %c along 1 : tensor<4x2xf32> -> tensor<4xf32>
  // CHECK: ck.broadcast %[[MAXIMUM]] along 0 : tensor<4xf32> -> tensor<3x4xf32>
  %4 = ck.broadcast %3 along 0 : tensor<4xf32> -> tensor<3x4xf32>
  // CHECK: ck.reduce_all maximumf %[[MAXIMUM]] : tensor<4xf32>
  %5 = ck.reduce_all maximumf %3 : tensor<4xf32>
  return
}

// CHECK-LABEL: @partials
// CHECK-SAME: %[[S:[a-z0-9_]+]]: memref<?xf32>, %[[C:[a-z0-9_]+]]: memref<9xi32>, %[[N:[a-z0-9_]+]]: index
func.func @partials(%slots: memref<?xf32>, %counters: memref<9xi32>, %n: index) {
  // CHECK: ^bb0(%[[I:.+]]: index):
  ck.kernel "k" grid(%n) {
  ^bb0(%i: index):
    // CHECK: %[[L:.+]] = ck.shared
    %lds = ck.shared : !ck.view<1xi32, lds>
    // CHECK: %[[LAST:.+]] = ck.arrive %[[C]][%[[I]]] of %[[N]] via %[[L]] : memref<9xi32>, !ck.view<1xi32, lds>
    %last = ck.arrive %counters[%i] of %n via %lds : memref<9xi32>, !ck.view<1xi32, lds>
    // CHECK: ck.arrive if_last %[[C]]
    %only = ck.arrive if_last %counters[%i] of %n via %lds : memref<9xi32>, !ck.view<1xi32, lds>
    // CHECK: %[[T:.+]] = ck.collect %[[S]][%[[I]]] : memref<?xf32> -> tensor<8xf32>
    %t = ck.collect %slots[%i] : memref<?xf32> -> tensor<8xf32>
    // CHECK: ck.collect clear %[[S]][%[[I]]] if %[[LAST]] :
    %u = ck.collect clear %slots[%i] if %last : memref<?xf32> -> tensor<8xf32>
    // CHECK: ck.publish %[[T]], %[[S]][%[[I]]] : tensor<8xf32>, memref<?xf32>
    ck.publish %t, %slots[%i] : tensor<8xf32>, memref<?xf32>
    // CHECK: ck.publish add %[[T]],
    ck.publish add %t, %slots[%i] : tensor<8xf32>, memref<?xf32>
  }
  return
}

!v = !ck.view<1x8x8xf32>

// CHECK-LABEL: @fusions
// CHECK-SAME: %[[N:[a-z0-9_]+]]: index
func.func @fusions(%a: memref<1x8x8xf32>, %n: index) {
  // CHECK: %[[V:.+]] = ck.buffer
  %v = ck.buffer %a : memref<1x8x8xf32> -> !v
  // CHECK: ck.fusion "product" shape(%[[N]], %[[N]], %[[N]], %[[N]]) config "tile=8x8x8" lhs(%[[V]] : !ck.view<1x8x8xf32>) {
  // CHECK-NEXT: ^bb0(%[[X:.+]]: f32):
  // CHECK-NEXT: ck.yield %[[X]] : f32
  // CHECK-NEXT: } rhs {
  // CHECK: } ins(%[[V]] : !ck.view<1x8x8xf32>) outs(%[[V]], %[[V]] : !ck.view<1x8x8xf32>, !ck.view<1x8x8xf32>) {
  // CHECK: ck.yield %{{.+}}, %{{.+}} : f32, f32
  ck.fusion "product" shape(%n, %n, %n, %n) config "tile=8x8x8"
    lhs(%v : !v) { ^bb0(%x: f32): ck.yield %x : f32 }
    rhs { %one = arith.constant 1.0 : f32  ck.yield %one : f32 }
    ins(%v : !v) outs(%v, %v : !v, !v) { ^bb0(%sum: f32, %x: f32): ck.yield %sum, %x : f32, f32 }
  // CHECK: ck.fusion "reduction" shape({{[^)]+}}) ins(
  // CHECK: ck.row_reduce maximumf %{{.+}} : f32
  ck.fusion "reduction" shape(%n, %n, %n, %n) ins(%v : !v) outs(%v : !v) {
  ^bb0(%x: f32):
    %maximum = ck.row_reduce maximumf %x : f32
    ck.yield %maximum : f32
  }
  // CHECK: ck.fusion "copy" shape({{[^)]+}}) ins(
  ck.fusion "copy" shape(%n, %n, %n, %n) ins(%v : !v) outs(%v : !v) { ^bb0(%x: f32): ck.yield %x : f32 }
  return
}

// CHECK-LABEL: @reduction
// CHECK-SAME: %[[END:[a-z0-9_]+]]: index, %[[STEP:[a-z0-9_]+]]: index
func.func @reduction(%end: index, %step: index) {
  // CHECK: ^bb0(%[[I:.+]]: index):
  ck.kernel "k" grid(%end) {
  ^bb0(%i: index):
    // CHECK: %[[ONE:.+]] = arith.constant
    %one = arith.constant dense<1.0> : tensor<4xf32>
    // CHECK: ck.reduction %[[I]] to %[[END]] step %[[STEP]] init(%[[ONE]]) : tensor<4xf32> {
    // CHECK-NEXT: ^bb0(%{{.+}}: index, %[[PARTIAL:.+]]: tensor<4xf32>):
    // CHECK-NEXT: ck.yield %[[PARTIAL]] : tensor<4xf32>
    // CHECK-NEXT: } combiner {
    // CHECK-NEXT: ^bb0(%[[A:.+]]: f32, %[[B:.+]]: f32):
    // CHECK-NEXT: %[[PRODUCT:.+]] = arith.mulf %[[A]], %[[B]]
    // CHECK-NEXT: ck.yield %[[PRODUCT]] : f32
    %r = ck.reduction %i to %end step %step init(%one) : tensor<4xf32> {
    ^bb0(%k: index, %partial: tensor<4xf32>):
      ck.yield %partial : tensor<4xf32>
    } combiner {
    ^bb0(%a: f32, %b: f32):
      %product = arith.mulf %a, %b : f32
      ck.yield %product : f32
    }
    // CHECK: %{{.+}} = ck.part{{$}}
    %part = ck.part
  }
  return
}

// CHECK-LABEL: @reduction_with_two_accumulators
func.func @reduction_with_two_accumulators(%n: index) {
  ck.kernel "k" grid(%n) {
  ^bb0(%i: index):
    // CHECK: %[[ROWS:.+]] = arith.constant dense<0> : tensor<4xi32>
    // CHECK: %[[TILE:.+]] = arith.constant dense<0> : tensor<4x8xi64>
    %rows = arith.constant dense<0> : tensor<4xi32>
    %tile = arith.constant dense<0> : tensor<4x8xi64>
    // CHECK: %{{.+}}:2 = ck.reduction {{.*}} init(%[[ROWS]], %[[TILE]]) masks_tail rows 3 : tensor<4xi32>, tensor<4x8xi64> {
    // CHECK: } combiner {
    // CHECK-NEXT: ^bb0(%[[ROW:.+]]: i32, %{{.+}}: i64, %{{.+}}: i32, %[[ELEMENT:.+]]: i64):
    // CHECK-NEXT: ck.yield %[[ROW]], %[[ELEMENT]] : i32, i64
    %r:2 = ck.reduction %i to %n step %n init(%rows, %tile) rows 3 masks_tail
        : tensor<4xi32>, tensor<4x8xi64> {
    ^bb0(%k: index, %x: tensor<4xi32>, %y: tensor<4x8xi64>):
      ck.yield %x, %y : tensor<4xi32>, tensor<4x8xi64>
    } combiner {
    ^bb0(%x0: i32, %y0: i64, %x1: i32, %y1: i64):
      ck.yield %x0, %y1 : i32, i64
    }
  }
  return
}

// CHECK-LABEL: @plan
// CHECK-SAME: %[[X:[a-z0-9_]+]]: tensor<4x8xf32>
func.func @plan(%x: tensor<4x8xf32>) {
  // CHECK: %[[Y:.+]] = arith.negf
  // CHECK: %[[Z:.+]] = math.exp
  %y = arith.negf %x : tensor<4x8xf32>
  %z = math.exp %y : tensor<4x8xf32>
  // CHECK: ck.group(%[[Y]] : tensor<4x8xf32>){{$}}
  ck.group(%y : tensor<4x8xf32>)
  // CHECK: ck.group(%[[Y]], %[[Z]] : tensor<4x8xf32>, tensor<4x8xf32>) stores(%[[Z]] : tensor<4x8xf32>) orders [array<i64: 1, 0>]
  ck.group(%y, %z : tensor<4x8xf32>, tensor<4x8xf32>) stores(%z : tensor<4x8xf32>) orders [array<i64: 1, 0>]
  // CHECK: ck.materialize %[[X]] order [1, 0] : tensor<4x8xf32>
  ck.materialize %x order [1, 0] : tensor<4x8xf32>
  return
}

#q = affine_map<(m, n, d, e) -> (m, d)>
#k = affine_map<(m, n, d, e) -> (n, d)>
#v = affine_map<(m, n, d, e) -> (n, e)>
#o = affine_map<(m, n, d, e) -> (m, e)>
#row = affine_map<(m, n, d, e) -> (m)>
!t = tensor<8x8xf16>
!row = tensor<8xf32>

// CHECK-LABEL: @attention_gradients
// CHECK-SAME: %[[Q:[^:]+]]: tensor<8x8xf16>, %[[K:[^:]+]]: tensor<8x8xf16>, %[[V:[^:]+]]: tensor<8x8xf16>,
// CHECK-SAME: %[[DOTS:[^:]+]]: tensor<8xf32>, %[[LSE:[^:]+]]: tensor<8xf32>, %[[DO:[^:]+]]: tensor<8x8xf16>
func.func @attention_gradients(%q: !t, %k: !t, %v: !t, %dots: !row, %lse: !row, %do: !t) {
  // CHECK: %{{.+}}, %{{.+}}, %{{.+}} = ck.attention_gradients %[[Q]], %[[K]], %[[V]] saved(%[[DOTS]], %[[LSE]]) gradient(%[[DO]])
  // CHECK-SAME: further_maps [affine_map<(d0, d1, d2, d3) -> (d0)>, {{.*}} -> (d1, d3)>] maps [{{.*}} -> (d0)>]
  // CHECK-SAME: -> (tensor<8x8xf16>, tensor<8x8xf16>, tensor<8x8xf16>) {
  // CHECK-NEXT: ^bb0(%[[PRODUCT:.+]]: f32):
  // CHECK-NEXT: ck.index 1
  // CHECK-NEXT: ck.yield %[[PRODUCT]] : f32
  %dq, %dk, %dv = ck.attention_gradients %q, %k, %v saved(%dots, %lse) gradient(%do)
      further_maps [#row, #q, #k, #v] maps [#q, #k, #v, #o, #row]
      : (!t, !t, !t, !row, !row, !t) -> (!t, !t, !t) {
  ^bb0(%product: f32):
    %key = ck.index 1
    ck.yield %product : f32
  }
  return
}

// CHECK-LABEL: @fused_attention
// CHECK-SAME: %[[N:[a-z0-9_]+]]: index, %[[ON:[a-z0-9_]+]]: i1
func.func @fused_attention(%a: memref<1x8x8xf32>, %n: index, %on: i1, %sink: f32) {
  // CHECK: %[[V:.+]] = ck.buffer
  // CHECK: %[[STARTS:.+]] = ck.iota
  %v = ck.buffer %a : memref<1x8x8xf32> -> !v
  %starts = ck.iota : !ck.view<2xi32>
  // CHECK: ck.fused_attention "plain" shape(%[[N]], %[[N]], %[[N]]) qk_dims [8] v_dims [8] ins(%[[V]], %[[V]], %[[V]] : {{[^)]+}}) outs(%[[V]] : !ck.view<1x8x8xf32>) {
  // CHECK-COUNT-2: }, {
  // CHECK-NEXT: ^bb0(%[[PRODUCT:.+]]: f32):
  // CHECK-NEXT: ck.yield %[[ON]], %[[PRODUCT]] : i1, f32
  ck.fused_attention "plain" shape(%n, %n, %n) qk_dims [8] v_dims [8]
    ins(%v, %v, %v : !v, !v, !v) outs(%v : !v)
    { ^bb0(%q: f32): ck.yield %q : f32 },
    { ^bb0(%k: f32): ck.yield %k : f32 },
    { ^bb0(%product: f32): ck.yield %on, %product : i1, f32 },
    { ^bb0(%value: f32): ck.yield %value : f32 },
    { ^bb0(%sum: f32): ck.yield %sum : f32 }
  // CHECK: ck.fused_attention "packed" {{.*}} v_dims [8] softmax safe config "waves=2x1x1" starts(%[[STARTS]], %[[STARTS]] : !ck.view<2xi32>, !ck.view<2xi32>) ins(
  // CHECK-COUNT-6: }, {
  ck.fused_attention "packed" shape(%n, %n, %n) qk_dims [8] v_dims [8] safe softmax config "waves=2"
    starts(%starts, %starts : !ck.view<2xi32>, !ck.view<2xi32>)
    ins(%v, %v, %v : !v, !v, !v) outs(%v : !v)
    { ^bb0(%q: f32): ck.yield %q : f32 },
    { ^bb0(%k: f32): ck.yield %k : f32 },
    { ^bb0(%product: f32, %firstQuery: i32, %queries: i32, %firstKey: i32, %keys: i32):
      ck.yield %on, %product : i1, f32 },
    { ^bb0(%value: f32): ck.yield %value : f32 },
    { ^bb0(%sum: f32): ck.yield %sum : f32 },
    { ck.yield %sink : f32 },
    { ^bb0(%logSumExp: f32): ck.yield }
  return
}

// CHECK-LABEL: @sorts_and_scatters
// CHECK-SAME: {ck.donated_to = 0 : i64, ck.sizes = [#ck.size<min = 1, multiple = 8>, #ck.size<>]}
func.func @sorts_and_scatters(%x: tensor<?x4xf32> {ck.donated_to = 0, ck.sizes = [#ck.size<min = 1, multiple = 8>, #ck.size<>]},
                              %rows: tensor<3x4xf32>, %at: tensor<3xi32>, %tile: tensor<8x4xi32>) -> tensor<?x4xf32> {
  // CHECK: %[[AT:.+]] = ck.sort %{{.+}} along 0 : tensor<3xi32>
  %sorted = ck.sort %at along 0 : tensor<3xi32>
  // CHECK: ck.compare_exchange %{{.+}} distance 1 run 2 : tensor<8x4xi32>
  %step = ck.compare_exchange %tile distance 1 run 2 : tensor<8x4xi32>
  // CHECK: ck.scatter %{{.+}} into %{{.+}} at %[[AT]] dims [0] : tensor<3x4xf32>, tensor<3xi32> -> tensor<?x4xf32> {
  %y = ck.scatter %rows into %x at %sorted dims [0] : tensor<3x4xf32>, tensor<3xi32> -> tensor<?x4xf32> {
  ^bb0(%update: f32, %old: f32):
    ck.yield %update : f32
  }
  return %y : tensor<?x4xf32>
}
