// RUN: ck-opt %s --ck-set-target=target=gfx942 --ck-stage | FileCheck %s

// An operand's buffer is swizzled, and a direct operand passes through no register.
// DEFINE: %{product} = ck-opt %S/Inputs/product.mlir --ck-set-target=target=gfx950
// RUN: %{product} --ck-choose=config=lhs=direct --ck-distribute --ck-stage \
// RUN:   | FileCheck %s --check-prefix=PRODUCT --implicit-check-not=ck.convert
// PRODUCT: %[[A:.+]] = ck.shared {{.*}}swizzle
// PRODUCT: ck.copy {{.*}} to %[[A]] width 8
// PRODUCT: %[[B:.+]] = ck.shared {{.*}}swizzle
// PRODUCT: ck.store %{{.+}}, %[[B]]
// PRODUCT: %[[X:.+]] = ck.load %[[A]]
// PRODUCT: %[[Y:.+]] = ck.load %[[B]]
// PRODUCT: ck.mma %[[X]], %[[Y]]

!v = !ck.view<2x64xf32>
!rows = tensor<2x64xf32, #ck.distribution<wave = [d0:2*1], lane = [d1:64*1], register = []>>
!halves = tensor<2x64xf32, #ck.distribution<wave = [d1:2*32], lane = [d0:2*1, d1:32*1], register = []>>
!shuffled = tensor<2x64xf32, #ck.distribution<wave = [d0:2*1], lane = [d1:8*1, d1:8*8], register = []>>

// CHECK-LABEL: @across_waves_goes_through_lds
// CHECK: %[[X:.+]] = ck.load
// CHECK: %[[LDS:.+]] = ck.shared : !ck.view<2x64xf32, lds>
// CHECK: ck.store %[[X]], %[[LDS]]
// CHECK: %[[Y:.+]] = ck.load %[[LDS]]{{.*}}wave = [d1:2*32]
// CHECK: ck.store %[[Y]]
func.func @across_waves_goes_through_lds(%a: memref<2x64xf32>, %n: index) {
  %v = ck.buffer %a : memref<2x64xf32> -> !v
  ck.kernel "k" grid(%n) config "waves=2" {
  ^bb0(%i: index):
    %x = ck.load %v[%i, %i] : !v -> !rows
    %y = ck.convert %x : !rows -> !halves
    ck.store %y, %v[%i, %i] : !halves, !v
  }
  return
}

// CHECK-LABEL: @within_a_wave_does_not
// CHECK-NOT: ck.shared
// CHECK: ck.convert
func.func @within_a_wave_does_not(%a: memref<2x64xf32>, %n: index) {
  %v = ck.buffer %a : memref<2x64xf32> -> !v
  ck.kernel "k" grid(%n) config "waves=2" {
  ^bb0(%i: index):
    %x = ck.load %v[%i, %i] : !v -> !rows
    %y = ck.convert %x : !rows -> !shuffled
    ck.store %y, %v[%i, %i] : !shuffled, !v
  }
  return
}
