// RUN: ck-opt %s --ck-set-target=target=gfx942 --ck-allocate-lds | FileCheck %s

!lds = !ck.view<100xf32, lds>
!t = tensor<100xf32>

// CHECK-LABEL: @live_buffers_lie_apart_on_whole_lines_of_banks
// CHECK: ck.shared {{.*}} at 0
// CHECK: ck.shared {{.*}} at 512
func.func @live_buffers_lie_apart_on_whole_lines_of_banks(%n: index) {
  ck.kernel "k" grid(%n) {
  ^bb0(%i: index):
    %a = ck.shared : !lds
    %b = ck.shared : !lds
    %x = ck.load %a[%i] : !lds -> !t
    ck.store %x, %b[%i] : !t, !lds
  }
  return
}

// CHECK-LABEL: @a_dead_buffer_is_reused
// CHECK-COUNT-2: ck.shared {{.*}} at 0
func.func @a_dead_buffer_is_reused(%n: index) {
  ck.kernel "k" grid(%n) {
  ^bb0(%i: index):
    %a = ck.shared : !lds
    %x = ck.load %a[%i] : !lds -> !t
    %b = ck.shared : !lds
    ck.store %x, %b[%i] : !t, !lds
  }
  return
}

// CHECK-LABEL: @a_view_in_a_loop_keeps_its_buffer_live_throughout
// CHECK: ck.shared {{.*}} at 0
// CHECK: ck.shared {{.*}} at 512
func.func @a_view_in_a_loop_keeps_its_buffer_live_throughout(%n: index) {
  ck.kernel "k" grid(%n) {
  ^bb0(%i: index):
    %a = ck.shared : !lds
    %reversed = ck.embed %a by affine_map<(i) -> (99 - i)> : !lds -> !lds
    scf.for %j = %i to %n step %n {
      %x = ck.load %reversed[%j] : !lds -> !t
      %b = ck.shared : !lds
      ck.store %x, %b[%j] : !t, !lds
    }
  }
  return
}
