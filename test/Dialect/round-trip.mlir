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
  // CHECK: ck.kernel "k" grid(%[[I]], %[[I]]) work(%[[I]], %[[I]]) config "waves=4" {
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
  // CHECK: %[[TOP:.+]] = ck.reduce maximumf %[[C]] along 1 : tensor<4x2xf32> -> tensor<4xf32>
  %3 = ck.reduce maximumf %c along 1 : tensor<4x2xf32> -> tensor<4xf32>
  // CHECK: ck.broadcast %[[TOP]] along 0 : tensor<4xf32> -> tensor<3x4xf32>
  %4 = ck.broadcast %3 along 0 : tensor<4xf32> -> tensor<3x4xf32>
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
    %top = ck.row_reduce maximumf %x : f32
    ck.yield %top : f32
  }
  // CHECK: ck.fusion "copy" shape({{[^)]+}}) ins(
  ck.fusion "copy" shape(%n, %n, %n, %n) ins(%v : !v) outs(%v : !v) { ^bb0(%x: f32): ck.yield %x : f32 }
  return
}
