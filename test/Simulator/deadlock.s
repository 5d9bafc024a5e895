// Workgroup 0 waits for a flag from workgroup 1, which hangs unless both are resident.

// RUN: %launch %s gfx942 --groups 2 --print 2 | FileCheck %s
// CHECK: out: 1 1

// RUN: not %launch %s gfx942 --groups 2 --sim-resident=1 | FileCheck %s --check-prefix=HANG
// RUN: not %launch %s gfx942 --groups 2 --sim-resident=1 --sim-checks=false | FileCheck %s --check-prefix=HANG
// HANG: `global_load_dword v3, v2, s[6:7] offset:512 sc1` at 0x{{.*}}, workgroup (0, 0, 0), wave 0, lane 0:
// HANG-SAME: deadlock: {{.*}} (1 resident, 1 not yet started)

// This seed starts workgroup 1 first.
// RUN: %launch %s gfx942 --groups 2 --print 2 --sim-resident=1 --sim-seed=1 | FileCheck %s

// A loop that counts never repeats a state, so it meets the limit instead.
// RUN: not %launch %s gfx942 COUNT=1 --groups 2 --sim-resident=1 --sim-instruction-limit=100000 \
// RUN:   | FileCheck %s --check-prefix=LIMIT
// LIMIT: workgroup (0, 0, 0), wave 0, lane 0: the wave has reached the limit of 100000 instructions

// RUN: not %launch %s gfx942 PLAIN_POLL=1 --groups 2 | FileCheck %s --check-prefix=POLL
// POLL: race between workgroups

v_mov_b32 v2, 0
v_mov_b32 v3, 1
s_cmp_eq_u32 s2, 0
s_cbranch_scc1 .Lpoll
global_store_dword v2, v3, s[6:7] offset:512 sc1
s_endpgm

.Lpoll:
.ifdef COUNT
  s_add_u32 s20, s20, 1
.endif
.ifdef PLAIN_POLL
  global_load_dword v3, v2, s[6:7] offset:512
.else
  global_load_dword v3, v2, s[6:7] offset:512 sc1
.endif
wait_loads
v_cmp_eq_u32 vcc, 0, v3
s_cbranch_vccnz .Lpoll
result v3
