// Each way to negate 16-bit floats, in a row whose last vector is put together from parts.
//
// REQUIRES: compiler
// RUN: ck-run %s --target gfx942 --verify
// RUN: sed s/f16/bf16/g %s | ck-run - --target gfx1201 --verify

!t = tensor<301xf16>

func.func @main(%x: !t) -> (!t, !t, !t, !t, !t) {
  %minusOne = arith.constant dense<-1.0> : !t
  %minusZero = arith.constant dense<-0.0> : !t
  %0 = arith.negf %x : !t
  %1 = arith.mulf %x, %minusOne : !t
  %2 = arith.divf %x, %minusOne : !t
  %3 = arith.subf %minusZero, %x : !t
  %wide = arith.extf %x : !t to tensor<301xf32>
  %negated = arith.negf %wide : tensor<301xf32>
  %4 = arith.truncf %negated : tensor<301xf32> to !t
  return %0, %1, %2, %3, %4 : !t, !t, !t, !t, !t
}
