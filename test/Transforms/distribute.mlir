// RUN: ck-opt %s --ck-set-target=target=gfx942 --ck-distribute | FileCheck %s

// The instruction comes from the chip's table, and the operands are converted to its layout.
// DEFINE: %{product} = ck-opt %S/Inputs/product.mlir
// RUN: %{product} --ck-set-target=target=gfx942 --ck-choose --ck-distribute \
// RUN:   | FileCheck %s --check-prefix=PRODUCT -DUNIT=mfma
// RUN: %{product} --ck-set-target=target=gfx1201 --ck-choose --ck-distribute \
// RUN:   | FileCheck %s --check-prefix=PRODUCT -DUNIT=wmma
// PRODUCT: %[[X:.+]] = ck.convert
// PRODUCT: %[[Y:.+]] = ck.convert
// PRODUCT: ck.mma %[[X]], %[[Y]], %{{.+}} using "[[UNIT]]_

!v = !ck.view<32x64xf16>

// CHECK-LABEL: @each_lane_reads_128_bits_along_the_rows
// CHECK: ck.load {{.*}} -> tensor<32x64xf16, [[RAKED:#ck.distribution<.*d1:8\*1\]>]]>
// CHECK-NEXT: arith.negf {{.*}} [[RAKED]]>
// CHECK-NEXT: ck.store {{.*}} [[RAKED]]>
func.func @each_lane_reads_128_bits_along_the_rows(%a: memref<32x64xf16>, %n: index) {
  %v = ck.buffer %a : memref<32x64xf16> -> !v
  ck.kernel "k" grid(%n) config "waves=2" {
  ^bb0(%i: index):
    %x = ck.load %v[%i, %i] : !v -> tensor<32x64xf16>
    %y = arith.negf %x : tensor<32x64xf16>
    ck.store %y, %v[%i, %i] : tensor<32x64xf16>, !v
  }
  return
}

// CHECK-LABEL: @or_along_the_columns
// CHECK: ck.load {{.*}}d0:8*1]>>
func.func @or_along_the_columns(%a: memref<32x64xf16, strided<[1, 32]>>, %n: index) {
  %v = ck.buffer %a : memref<32x64xf16, strided<[1, 32]>> -> !v
  ck.kernel "k" grid(%n) config "waves=2" {
  ^bb0(%i: index):
    %x = ck.load %v[%i, %i] : !v -> tensor<32x64xf16>
    ck.store %x, %v[%i, %i] : tensor<32x64xf16>, !v
  }
  return
}

// CHECK-LABEL: @a_given_distribution_is_kept_and_projected
// CHECK: ck.load {{.*}} #ck.distribution<wave = [d0:2*1], lane = [d1:64*1], register = [d0:3*2]>>
// CHECK-NEXT: ck.reduce {{.*}} -> tensor<6xf16, #ck.distribution<wave = [d0:2*1], lane = [copies:64], register = [d0:3*2]>>
!given = tensor<6x64xf16, #ck.distribution<wave = [d0:2*1], lane = [d1:64*1], register = [d0:3*2]>>
func.func @a_given_distribution_is_kept_and_projected(%a: memref<32x64xf16>, %n: index) {
  %v = ck.buffer %a : memref<32x64xf16> -> !v
  ck.kernel "k" grid(%n) config "waves=2" {
  ^bb0(%i: index):
    %x = ck.load %v[%i, %i] : !v -> !given
    %y = ck.reduce addf %x along 1 : !given -> tensor<6xf16>
    ck.store %y, %v[%i, %i] : tensor<6xf16>, !v
  }
  return
}
