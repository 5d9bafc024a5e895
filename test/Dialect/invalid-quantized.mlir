// Each rule of the ops for sparse, scaled and grouped products.

// RUN: ck-opt %s --split-input-file --verify-diagnostics

func.func @odd(%v: tensor<3xf16>, %p: tensor<3xi2>) {
  // expected-error @below {{needs a static, even number of values}}
  %r = ck.decompress %v at %p : tensor<3xf16>, tensor<3xi2> -> tensor<6xf16>
  return
}

// -----

func.func @positions(%v: tensor<4xf16>, %p: tensor<2xi2>) {
  // expected-error @below {{needs a position for each value, and a result twice as long}}
  %r = ck.decompress %v at %p : tensor<4xf16>, tensor<2xi2> -> tensor<8xf16>
  return
}

// -----

func.func @ends(%all: tensor<3x4x5xf32>, %ends: tensor<2xi32>) {
  // expected-error @below {{needs a static number of groups, at least one, and an end for each}}
  %r = ck.pick_rows %all by %ends : tensor<3x4x5xf32>, tensor<2xi32> -> tensor<4x5xf32>
  return
}

// -----

func.func @result(%all: tensor<3x4x5xf32>, %ends: tensor<3xi32>) {
  // expected-error @below {{needs a result in the shape of one group's matrix}}
  %r = ck.pick_rows %all by %ends : tensor<3x4x5xf32>, tensor<3xi32> -> tensor<5x4xf32>
  return
}

// -----

func.func @sparse(%a: tensor<4x2xf16>, %b: tensor<4x4xf16>, %c: tensor<4x4xf32>) {
  // expected-error @below {{needs positions of i2, in the shape of its left operand}}
  %r = "ck.mma"(%a, %b, %c, %a)
      : (tensor<4x2xf16>, tensor<4x4xf16>, tensor<4x4xf32>, tensor<4x2xf16>) -> tensor<4x4xf32>
  return
}

// -----

!s = tensor<4x3xf32>
func.func @scales(%a: tensor<4x4xi8>, %c: tensor<4x4xf32>, %s: !s) {
  // expected-error @below {{needs two tiles of scales, f8E8M0FNU or f32, that divide k equally}}
  %r = "ck.mma"(%a, %a, %c, %s, %s)
      : (tensor<4x4xi8>, tensor<4x4xi8>, tensor<4x4xf32>, !s, !s) -> tensor<4x4xf32>
  return
}
