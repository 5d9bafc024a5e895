; Two kernels and a table, linked by us and by lld.
; RUN: llc -mcpu=gfx942 -filetype=obj %s -o %t.o
; RUN: ck-test-link %t.o %S/Inputs/empty-plan.json > %t.hsaco
; RUN: ld.lld -shared %t.o -o %t.lld.hsaco

; LLVM's tools find the same structure in both, and warn of nothing.
; RUN: llvm-readelf --all %t.hsaco 2>&1 | FileCheck %s --implicit-check-not=warning
; RUN: llvm-readelf --all %t.lld.hsaco 2>&1 | FileCheck %s
; CHECK:     OS/ABI: AMDGPU - HSA
; CHECK:     Type: DYN
; CHECK:     Flags: 0x{{.*}}, gfx942
; CHECK-DAG: LOAD {{.*}} R   0x1000
; CHECK-DAG: LOAD {{.*}} R E 0x1000
; CHECK-DAG: LOAD {{.*}} RW  0x1000
; CHECK-DAG: (SYMTAB)
; CHECK-DAG: (HASH)
; CHECK:     Symbol table '.dynsym'
; CHECK-DAG: 00 {{.*}} FUNC GLOBAL PROTECTED {{.*}} look_up
; CHECK-DAG: 64 OBJECT GLOBAL {{.*}} look_up.kd
; CHECK-DAG: 64 OBJECT GLOBAL {{.*}} clear.kd
; CHECK:     Symbol table '.symtab'
; CHECK-DAG: 16 OBJECT LOCAL {{.*}} table
; CHECK-DAG: 64 OBJECT GLOBAL {{.*}} look_up.kd
; CHECK:     NT_AMDGPU_METADATA
; CHECK:     .name: look_up
; CHECK:     .name: clear

; RUN: llvm-readelf --hash-symbols %t.hsaco | FileCheck %s --check-prefix=HASH
; HASH-DAG: look_up.kd
; HASH-DAG: clear.kd

; Each relocated distance leads to its symbol.
; RUN: %python %S/Inputs/follow_relocations.py %t.hsaco | FileCheck %s --check-prefix=LEADS
; RUN: %python %S/Inputs/follow_relocations.py %t.lld.hsaco | FileCheck %s --check-prefix=LEADS
; LEADS:      clear.kd -> clear
; LEADS-NEXT: look_up.kd -> look_up
; LEADS-NEXT: code -> table

; RUN: ck-test-link %t.o %S/Inputs/empty-plan.json | cmp - %t.hsaco

; The reader finds the same in both, and survives any damage to either.
; RUN: ck-test-damage %t.hsaco | FileCheck %s --check-prefix=READ
; RUN: ck-test-damage %t.lld.hsaco | FileCheck %s --check-prefix=READ
; READ: look_up on gfx942: {{[1-9][0-9]}} bytes of code, {{[1-9]}} registers, second argument by_value at 8
; READ: clear on gfx942: {{.*}} second argument hidden_block_count_x at 8
; READ: {{[0-9]{4,} refused, 0 unsound}}

; RUN: sed 's/internal addrspace(4) constant .*/external hidden addrspace(4) constant [4 x i32]/' %s \
; RUN:   | llc -mcpu=gfx942 -filetype=obj -o %t.undefined.o
; RUN: not ck-test-link %t.undefined.o %S/Inputs/empty-plan.json 2>&1 | FileCheck %s --check-prefix=UNDEFINED
; UNDEFINED: cannot link the object file: it uses 'table' but does not define it

target triple = "amdgcn-amd-amdhsa"

@table = internal addrspace(4) constant [4 x i32] [i32 2, i32 3, i32 5, i32 7]

define amdgpu_kernel void @look_up(ptr addrspace(1) %out, i32 %index) {
  %at = getelementptr i32, ptr addrspace(4) @table, i32 %index
  %value = load i32, ptr addrspace(4) %at
  store i32 %value, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @clear(ptr addrspace(1) %out) {
  store i32 0, ptr addrspace(1) %out
  ret void
}
