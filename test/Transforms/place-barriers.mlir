// RUN: ck-opt %s --ck-set-target=target=gfx942 --ck-place-barriers \
// RUN:   | FileCheck %s --implicit-check-not=ck.barrier

!lds = !ck.view<128xf32, lds>
!t = tensor<128xf32>

// CHECK-LABEL: @writes_share_the_barrier_before_their_reads
// CHECK-COUNT-2: ck.store
// CHECK-NEXT: ck.barrier
// CHECK-COUNT-2: ck.load
func.func @writes_share_the_barrier_before_their_reads(%n: index) {
  ck.kernel "k" grid(%n) {
  ^bb0(%i: index):
    %zero = arith.constant dense<0.0> : !t
    %a = ck.shared : !lds at 0
    %b = ck.shared : !lds at 512
    ck.store %zero, %a[%i] : !t, !lds
    ck.store %zero, %b[%i] : !t, !lds
    %x = ck.load %a[%i] : !lds -> !t
    %y = ck.load %b[%i] : !lds -> !t
  }
  return
}

// CHECK-LABEL: @buffers_conflict_by_their_offsets
// CHECK: ck.load
// CHECK-NEXT: ck.barrier
// CHECK-NEXT: ck.store
func.func @buffers_conflict_by_their_offsets(%n: index) {
  ck.kernel "k" grid(%n) {
  ^bb0(%i: index):
    %a = ck.shared : !lds at 0
    %b = ck.shared : !lds at 256
    %x = ck.load %a[%i] : !lds -> !t
    ck.store %x, %b[%i] : !t, !lds
  }
  return
}

// CHECK-LABEL: @a_trip_waits_for_the_reads_of_the_last
// CHECK: scf.for
// CHECK-NEXT: ck.barrier
// CHECK-NEXT: ck.store
// CHECK-NEXT: ck.barrier
// CHECK-NEXT: ck.load
func.func @a_trip_waits_for_the_reads_of_the_last(%n: index) {
  ck.kernel "k" grid(%n) {
  ^bb0(%i: index):
    %zero = arith.constant dense<0.0> : !t
    %a = ck.shared : !lds at 0
    scf.for %j = %i to %n step %n {
      ck.store %zero, %a[%j] : !t, !lds
      %x = ck.load %a[%j] : !lds -> !t
    }
  }
  return
}

// The second copy is two instructions of 64 lanes.
// CHECK-LABEL: @a_later_copy_stays_in_flight
// CHECK-COUNT-2: ck.copy
// CHECK-NEXT: ck.barrier leaving 2
// CHECK-NEXT: ck.load
func.func @a_later_copy_stays_in_flight(%m: memref<512xf32>, %n: index) {
  %v = ck.buffer %m : memref<512xf32> -> !ck.view<512xf32>
  ck.kernel "k" grid(%n) config "waves=1" {
  ^bb0(%i: index):
    %a = ck.shared : !lds at 0
    %b = ck.shared : !lds at 512
    ck.copy %v[%i] to %a width 1 : !ck.view<512xf32>, !lds
    ck.copy %v[%i] to %b width 1 : !ck.view<512xf32>, !lds
    %x = ck.load %a[%i] : !lds -> !t
  }
  return
}
