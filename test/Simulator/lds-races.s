// Between two waves' uses of an LDS address there must be a wait, and then a barrier.

// RUN: %launch %s gfx942 --waves 2 --print 2 | FileCheck %s -DFIRST=64
// RUN: %launch %s gfx1100 --waves 2 --print 2 | FileCheck %s -DFIRST=32
// RUN: %launch %s gfx1201 --waves 2 --print 2 | FileCheck %s -DFIRST=32
// CHECK: out: [[FIRST]]

// RUN: not %launch %s gfx942 NO_BARRIER=1 --waves 2 | FileCheck %s --check-prefix=RACE
// RUN: not %launch %s gfx942 WRITE_WAIT=1 --waves 2 | FileCheck %s --check-prefix=RACE
// RUN: not %launch %s gfx1100 WRITE_WAIT=1 --waves 2 | FileCheck %s --check-prefix=RACE
// RUN: not %launch %s gfx1201 LATE_WAIT=1 WRITE_WAIT=1 --waves 2 | FileCheck %s --check-prefix=RACE
// RACE: `ds_{{.*}} v3, v2` at 0x{{.*}}, workgroup (0, 0, 0), wave 0, lane 0: LDS race:
// RACE-SAME: it reads address {{256|128}}, which wave 1, lane 0 writes with `ds_{{.*}} v1, v0`

// The barrier passes before the reads have finished.
// RUN: not %launch %s gfx942 READ_WAIT=1 --waves 2 | FileCheck %s --check-prefix=EARLY
// EARLY: LDS race: it reads address 256, which wave 1, lane 0 writes with `ds_write_b32 v1, v1`

// RUN: not %launch %s gfx942 DIFFERENT=1 --waves 2 | FileCheck %s --check-prefix=WRITES
// WRITES: wave 1, lane 0: LDS race: it writes address 1024, which wave 0, lane 0 writes

// RUN: not %launch %s gfx942 PEEK=1 --waves 2 | FileCheck %s --check-prefix=ATOMIC
// ATOMIC: LDS race: it reads address 2048, which wave 1, lane 0 writes with `ds_add_u32

default WRITE_WAIT, 0
default READ_WAIT, 0

// Each wave reads what the other wrote, and then overwrites its own.
.if GENERATION >= 11
  v_xor_b32 v2, 128, v1
.else
  v_xor_b32 v2, 256, v1
.endif
ds_write_b32 v1, v0
wait_lds WRITE_WAIT
.ifdef LATE_WAIT
  s_barrier_signal -1
  wait_lds
  s_barrier_wait -1
.else
  .ifndef NO_BARRIER
    barrier
  .endif
.endif
ds_read_b32 v3, v2
wait_lds READ_WAIT
barrier
ds_write_b32 v1, v1

// None of these race: equal values, neighbouring bytes of a word, and atomics.
v_mov_b32 v4, 0
v_mov_b32 v5, s3
.ifdef DIFFERENT
  ds_write_b32 v4, v5 offset:1024
.else
  ds_write_b32 v4, v4 offset:1024
.endif
ds_write_b8 v5, v5 offset:1028
ds_add_u32 v4, v0 offset:2048
.ifdef PEEK
  ds_read_b32 v6, v4 offset:2048
.endif
wait_lds
result v3
