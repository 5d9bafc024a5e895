// What the tests' instructions may rely on:
//   s2        the workgroup's index      v0   the lane's index in the workgroup
//   s3        the wave's index           v1   four times v0
//   s[4:5]    `in`, and s[8:11] a descriptor of its first 256 bytes
//   s[6:7]    `out`

.set GENERATION, .amdgcn.gfx_generation_number

// Gives a symbol a value unless the command line has.
.macro default symbol, value
  .ifndef \symbol
    .set \symbol, \value
  .endif
.endm

.macro wait_loads count=0
  .if GENERATION >= 12
    s_wait_loadcnt \count
  .else
    s_waitcnt vmcnt(\count)
  .endif
.endm

.macro wait_stores
  .if GENERATION >= 12
    s_wait_storecnt 0
  .elseif GENERATION == 11
    s_waitcnt_vscnt null, 0
  .else
    s_waitcnt vmcnt(0)
  .endif
.endm

.macro wait_lds count=0
  .if GENERATION >= 12
    s_wait_dscnt \count
  .else
    s_waitcnt lgkmcnt(\count)
  .endif
.endm

.macro barrier
  .if GENERATION >= 12
    s_barrier_signal -1
    s_barrier_wait -1
  .else
    s_barrier
  .endif
.endm

// Stores each lane's value of a register to `out`.
.macro result register
  global_store_dword v1, \register, s[6:7]
.endm

.text
.globl test
.p2align 8
.type test,@function
test:
  s_load_dwordx4 s[4:7], s[0:1], 0
  v_lshlrev_b32 v1, 2, v0
  v_readfirstlane_b32 s3, v0
.if GENERATION >= 12
  s_mov_b32 s2, ttmp9
  s_wait_kmcnt 0
.else
  s_waitcnt lgkmcnt(0)
.endif
  s_mov_b64 s[8:9], s[4:5]
  s_mov_b32 s10, 256
.if GENERATION >= 11
  s_lshr_b32 s3, s3, 5
  s_mov_b32 s11, 0x31027000
.else
  s_lshr_b32 s3, s3, 6
  s_mov_b32 s11, 0x27000
.endif
