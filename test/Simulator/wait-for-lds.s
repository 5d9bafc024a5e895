// A load direct to LDS must be waited for by its own wave, and before a barrier for the others.

// RUN: %launch %s gfx950 --waves 2 --print 3 | FileCheck %s
// CHECK: out: 0 2 4

// RUN: not %launch %s gfx950 OWN=2 --waves 2 | FileCheck %s --check-prefix=OWN
// OWN: `ds_read_b32 v3, v2` at {{.*}}, wave 0, lane 0: uses LDS address 0 before its wait counter
// OWN-SAME: `buffer_load_dword v5, s[8:11], 0 offen lds` {{.*}} wait for vmcnt <= 1

// RUN: not %launch %s gfx950 OTHERS=1 --waves 2 | FileCheck %s --check-prefix=OTHERS
// OTHERS: `ds_read_b32 v4, v2 offset:256` at {{.*}}, wave 0, lane 0: LDS race: it reads address 768,
// OTHERS-SAME: which wave 1, lane 0 writes with `buffer_load_dword

default OWN, 1
default OTHERS, 0

// Each wave fills two runs of 256 bytes. It reads its own first, and the other wave's second.
v_and_b32 v5, 255, v1
s_lshl_b32 s20, s3, 9
v_add_u32 v2, s20, v5
s_mov_b32 m0, s20
s_nop 0
buffer_load_dword v5, s[8:11], 0 offen lds
s_add_u32 m0, s20, 256
s_nop 0
buffer_load_dword v5, s[8:11], 0 offen lds
wait_loads OWN
ds_read_b32 v3, v2
wait_loads OTHERS
barrier
v_xor_b32 v2, 512, v2
ds_read_b32 v4, v2 offset:256
wait_lds
v_add_u32 v3, v3, v4
result v3
