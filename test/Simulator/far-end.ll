; Only the grid's last workgroups run, over a sparse buffer of 64 GiB. The very last one writes its
; final byte, so a buffer that is one byte shorter is too short.

; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -filetype=obj %s -o %t.o
; RUN: ld.lld -shared %t.o -o %t.hsaco
; DEFINE: %{run} = ck-run %t.hsaco --device=sim --kernel=mark --grid=1048576,1,1 --block=64,1,1 \
; DEFINE:   --sim-last-workgroups=2
; RUN: %{run} --arg=zeros=68719476736
; RUN: not %{run} --arg=zeros=68719476735 2>&1 | FileCheck %s
; CHECK: workgroup (1048575, 0, 0), wave 0, lane 0: out-of-bounds write of 1 bytes at offset 68719476735

define amdgpu_kernel void @mark(ptr addrspace(1) %buffer) {
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %index = zext i32 %group to i64
  %last = getelementptr [65536 x i8], ptr addrspace(1) %buffer, i64 %index, i64 65535
  store i8 1, ptr addrspace(1) %last
  ret void
}
