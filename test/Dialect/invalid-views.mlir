// Each rule of the ops that make views.

// RUN: ck-opt %s --split-input-file --verify-diagnostics

func.func @argument(%v: !ck.view<8xi32>) {
  // expected-error @below {{each view is the result of a ck op}}
  %m = ck.merge %v groups [1] : !ck.view<8xi32> -> !ck.view<8xi32>
  return
}

// -----

func.func @selected(%flag: i1) {
  %v = ck.iota : !ck.view<8xi32>
  %w = arith.select %flag, %v, %v : !ck.view<8xi32>
  // expected-error @below {{each view is the result of a ck op}}
  %m = ck.merge %w groups [1] : !ck.view<8xi32> -> !ck.view<8xi32>
  return
}

// -----

func.func @missing_size(%a: memref<?xf16>) {
  // expected-error @below {{needs 1 sizes, one for each '?', but has 0}}
  %v = ck.buffer %a : memref<?xf16> -> !ck.view<?xf16>
  return
}

// -----

func.func @larger_than_its_buffer(%a: memref<4xf16>) {
  // expected-error @below {{is not a view of}}
  %v = ck.buffer %a : memref<4xf16> -> !ck.view<5xf16>
  return
}

// -----

func.func @other_rank(%a: memref<4xf16>) {
  // expected-error @below {{is not a view of}}
  %v = ck.buffer %a : memref<4xf16> -> !ck.view<2x2xf16>
  return
}

// -----

func.func @other_element(%a: memref<4xf16>) {
  // expected-error @below {{is not a view of}}
  %v = ck.buffer %a : memref<4xf16> -> !ck.view<4xbf16>
  return
}

// -----

func.func @buffer_in_lds(%a: memref<4xf16>) {
  // expected-error @below {{is not a view of}}
  %v = ck.buffer %a : memref<4xf16> -> !ck.view<4xf16, lds>
  return
}

// -----

func.func @constant_shape() {
  // expected-error @below {{must have the shape of its value}}
  %v = ck.constant dense<1> : tensor<4xi8> -> !ck.view<2xi8>
  return
}

// -----

func.func @constant_in_a_kernel(%n: index) {
  ck.kernel "k" grid(%n) {
  ^bb0(%i: index):
    // expected-error @below {{must be outside any kernel}}
    %v = ck.constant dense<1> : tensor<4xi8> -> !ck.view<4xi8>
  }
  return
}

// -----

func.func @iota_of_floats() {
  // expected-error @below {{gives a global view of i32 with one dimension}}
  %v = ck.iota : !ck.view<8xf32>
  return
}

// -----

func.func @shared_in_global_memory(%n: index) {
  ck.kernel "k" grid(%n) {
  ^bb0(%i: index):
    // expected-error @below {{gives a view of LDS with at least one dimension}}
    %s = ck.shared : !ck.view<8xf16>
  }
  return
}

// -----

func.func @shared_outside_a_kernel() {
  // expected-error @below {{must be inside a kernel}}
  %s = ck.shared : !ck.view<8xf16, lds>
  return
}

// -----

func.func @shared_is_empty(%n: index) {
  ck.kernel "k" grid(%n) {
  ^bb0(%i: index):
    // expected-error @below {{needs from 1 to 16777216 elements}}
    %s = ck.shared : !ck.view<0x8xf16, lds>
  }
  return
}

// -----

func.func @shared_at_a_negative_offset(%n: index) {
  ck.kernel "k" grid(%n) {
  ^bb0(%i: index):
    // expected-error @below {{and an offset no greater than that}}
    %s = ck.shared : !ck.view<8xf16, lds> at -4
  }
  return
}

// -----

func.func @inner_dimension(%n: index) {
  ck.kernel "k" grid(%n) {
  ^bb0(%i: index):
    // expected-error @below {{the inner dimension is not one of the tile's}}
    %s = ck.shared : !ck.view<4x8xf16, lds> layout #ck.shared_layout<inner = 2, panel = 8>
  }
  return
}

// -----

func.func @panel(%n: index) {
  ck.kernel "k" grid(%n) {
  ^bb0(%i: index):
    // expected-error @below {{the panel width must divide the inner dimension}}
    %s = ck.shared : !ck.view<4x8xf16, lds> layout #ck.shared_layout<inner = 1, panel = 3>
  }
  return
}

// -----

func.func @swizzle(%n: index) {
  ck.kernel "k" grid(%n) {
  ^bb0(%i: index):
    // expected-error @below {{the swizzle may only flip bits below those that it reads}}
    %s = ck.shared : !ck.view<4x8xf16, lds> layout #ck.shared_layout<inner = 1, panel = 8, swizzle = [4]>
  }
  return
}

// -----

func.func @map_rank() {
  %v = ck.iota : !ck.view<8xi32>
  // expected-error @below {{needs a map from the result's coordinates}}
  %e = ck.embed %v by affine_map<(i, j) -> (i)> : !ck.view<8xi32> -> !ck.view<8xi32>
  return
}

// -----

func.func @map_divides() {
  %v = ck.iota : !ck.view<8xi32>
  // expected-error @below {{needs a linear map; ck.merge divides}}
  %e = ck.embed %v by affine_map<(i) -> (i mod 2)> : !ck.view<8xi32> -> !ck.view<8xi32>
  return
}

// -----

func.func @element_changes() {
  %v = ck.iota : !ck.view<8xi32>
  // expected-error @below {{cannot change the element type or the memory}}
  %e = ck.embed %v by affine_map<(i) -> (i)> : !ck.view<8xi32> -> !ck.view<8xf32>
  return
}

// -----

func.func @pad_rank(%n: index) {
  %v = ck.iota : !ck.view<8xi32>
  // expected-error @below {{needs a result dimension and a low padding for each source dimension}}
  %p = ck.pad %v low(%n, %n) : !ck.view<8xi32> -> !ck.view<8xi32>
  return
}

// -----

func.func @groups() {
  %v = ck.iota : !ck.view<8xi32>
  // expected-error @below {{needs a group for each result dimension}}
  %m = ck.merge %v groups [2] : !ck.view<8xi32> -> !ck.view<8xi32>
  return
}

// -----

func.func @merged_size() {
  %v = ck.iota : !ck.view<8xi32>
  // expected-error @below {{merges 8 elements into 9}}
  %m = ck.merge %v groups [1] : !ck.view<8xi32> -> !ck.view<9xi32>
  return
}
