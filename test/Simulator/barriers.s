// Every wave must reach each barrier, though not by the same instruction.

// RUN: %launch %s gfx942 --waves 4 --print 2 | FileCheck %s
// RUN: %launch %s gfx1201 --waves 4 --print 2 | FileCheck %s
// CHECK: out: 0 1

// RUN: not %launch %s gfx942 SKIP=1 --waves 4 | FileCheck %s --check-prefix=SKIP
// RUN: not %launch %s gfx1201 SKIP=1 --waves 4 | FileCheck %s --check-prefix=SKIP
// SKIP: `s_barrier{{.*}}` at 0x{{.*}}, wave 0, lane 0: not all waves reach this barrier: wave 2 has ended

// RUN: not %launch %s gfx1201 NO_SIGNAL=1 --waves 4 | FileCheck %s --check-prefix=SIGNAL
// SIGNAL: not all waves reach this barrier: wave 2 waits without having signalled

s_cmp_eq_u32 s3, 2
s_cbranch_scc1 .Lodd
barrier
s_branch .Ldone
.Lodd:
.ifdef NO_SIGNAL
  s_barrier_wait -1
.else
  .ifndef SKIP
    barrier
  .endif
.endif
.Ldone:
result v0
