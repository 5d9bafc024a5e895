// Each rule of the ops on tiles.

// RUN: ck-opt %s --split-input-file --verify-diagnostics

func.func @coordinates(%i: index) {
  %v = ck.iota : !ck.view<8xi32>
  // expected-error @below {{needs 1 coordinates, but has 2}}
  %t = ck.load %v[%i, %i] : !ck.view<8xi32> -> tensor<8xi32>
  return
}

// -----

func.func @tile_rank(%i: index) {
  %v = ck.iota : !ck.view<8xi32>
  // expected-error @below {{needs a tile of at least one dimension and no more than the view's}}
  %t = ck.load %v[%i] : !ck.view<8xi32> -> tensor<2x4xi32>
  return
}

// -----

func.func @dynamic_tile(%i: index) {
  %v = ck.iota : !ck.view<8xi32>
  // expected-error @below {{must be statically shaped tensor}}
  %t = ck.load %v[%i] : !ck.view<8xi32> -> tensor<?xi32>
  return
}

// -----

func.func @stored_element(%i: index, %t: tensor<8xf32>) {
  %v = ck.iota : !ck.view<8xi32>
  // expected-error @below {{moves 'f32' through a view of 'i32'}}
  ck.store %t, %v[%i] : tensor<8xf32>, !ck.view<8xi32>
  return
}

// -----

func.func @edge(%i: index) {
  %v = ck.iota : !ck.view<8xi32>
  // expected-error @below {{names dimension 1, which the view lacks}}
  %t = ck.load %v[%i] interior [1] : !ck.view<8xi32> -> tensor<8xi32>
  return
}

// -----

func.func @copy_to_global_memory(%i: index) {
  %v = ck.iota : !ck.view<8xi32>
  // expected-error @below {{copies from global memory to a whole ck.shared}}
  ck.copy %v[%i] to %v width 1 : !ck.view<8xi32>, !ck.view<8xi32>
  return
}

// -----

func.func @copy_width(%n: index) {
  ck.kernel "k" grid(%n) {
  ^bb0(%i: index):
    %v = ck.iota : !ck.view<8xi32>
    %s = ck.shared : !ck.view<6xi32, lds>
    // expected-error @below {{is wider than the buffer's layout keeps together}}
    ck.copy %v[%i] to %s width 4 : !ck.view<8xi32>, !ck.view<6xi32, lds>
  }
  return
}

// -----

func.func @product_shapes(%t: tensor<4x2xf32>) {
  // expected-error @below {{needs tiles of shapes (m, k), (n, k) and (m, n)}}
  %r = ck.mma %t, %t, %t : tensor<4x2xf32>, tensor<4x2xf32> -> tensor<4x2xf32>
  return
}

// -----

func.func @product_types(%t: tensor<4x2xf32>, %b: tensor<2x2xf16>) {
  // expected-error @below {{needs operands of one element type}}
  %r = ck.mma %t, %b, %t : tensor<4x2xf32>, tensor<2x2xf16> -> tensor<4x2xf32>
  return
}

// -----

#four = #ck.distribution<wave = [], lane = [d0:4*1], register = [d1:2*1]>
#eight = #ck.distribution<wave = [], lane = [d0:8*1], register = [d1:2*1]>
func.func @lanes(%t: tensor<4x2xf32, #four>) {
  // expected-error @below {{cannot change the number of waves or lanes}}
  %r = ck.convert %t : tensor<4x2xf32, #four> -> tensor<4x2xf32, #eight>
  return
}

// -----

func.func @combiner(%t: tensor<4x2xf32>) {
  // expected-error @below {{cannot combine 'f32' with addi}}
  %r = ck.reduce addi %t along 1 : tensor<4x2xf32> -> tensor<4xf32>
  return
}

// -----

func.func @combiner_of_all(%t: tensor<4xi32>) {
  // expected-error @below {{cannot combine 'i32' with addf}}
  %r = ck.reduce_all addf %t : tensor<4xi32>
  return
}

// -----

func.func @dimension(%t: tensor<4x2xf32>) {
  // expected-error @below {{needs a tile with dimension 2 and one more}}
  %r = ck.reduce addf %t along 2 : tensor<4x2xf32> -> tensor<4xf32>
  return
}

// -----

func.func @broadcast_shape(%t: tensor<4x2xf32>) {
  // expected-error @below {{needs shapes that differ by dimension 0 alone}}
  %r = ck.broadcast %t along 0 : tensor<4x2xf32> -> tensor<4x2x3xf32>
  return
}

// -----

#wide = #ck.distribution<wave = [], lane = [d0:4*1], register = [d1:2*1]>
#narrow = #ck.distribution<wave = [], lane = [copies:4], register = [d0:4*1]>
func.func @reduced_distribution(%t: tensor<4x2xf32, #wide>) {
  // expected-error @below {{needs distributions that differ by dimension 1 alone}}
  %r = ck.reduce addf %t along 1 : tensor<4x2xf32, #wide> -> tensor<4xf32, #narrow>
  return
}

// -----

func.func @narrow_partial(%t: tensor<8xf16>, %slots: memref<?xf16>, %i: index) {
  // expected-error @below {{needs a tile and slots of one type, of 32 or 64 bits}}
  ck.publish %t, %slots[%i] : tensor<8xf16>, memref<?xf16>
  return
}

// -----

func.func @strided_slots(%slots: memref<?xf32, strided<[2]>>, %i: index) {
  // expected-error @below {{needs contiguous slots}}
  %t = ck.collect %slots[%i] : memref<?xf32, strided<[2]>> -> tensor<8xf32>
  return
}

// -----

func.func @scratch(%counters: memref<4xi32>, %i: index) {
  %v = ck.iota : !ck.view<8xi32>
  // expected-error @below {{needs a ck.shared of i32 as scratch}}
  %last = ck.arrive %counters[%i] of %i via %v : memref<4xi32>, !ck.view<8xi32>
  return
}
