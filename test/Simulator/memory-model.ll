; What LLVM emits for fences and atomics at agent scope passes the checks, and fails them once the
; fences are narrowed to the workgroup. Each workgroup waits for the one before it, and adds one to
; what that wrote. The addition is a call, and its operand goes through a flat pointer to LDS.

; DEFINE: %{chip} =
; DEFINE: %{run} = ck-run %t.hsaco --device=sim --kernel=relay --grid=5,1,1 --block=128,1,1 \
; DEFINE:   --arg=zeros=64 --arg=%t.in.npy:%t.out.npy
; DEFINE: %{build} = llc -mtriple=amdgcn-amd-amdhsa -mcpu=%{chip} -filetype=obj -o %t.o && \
; DEFINE:   ld.lld -shared %t.o -o %t.hsaco
; DEFINE: %{check} = cat %s | %{build} && %{run} && \
; DEFINE:   %python -c "import numpy; assert (numpy.load('%t.out.npy') == 5).all()" && \
; DEFINE:   sed 's/fence syncscope("agent")/fence syncscope("workgroup")/' %s | %{build} && \
; DEFINE:   not %{run} 2>&1 | FileCheck %s
; CHECK: race between workgroups

; RUN: %python -c "import numpy; numpy.save('%t.in.npy', numpy.zeros(128, 'i4'))"
; REDEFINE: %{chip} = gfx90a
; RUN: %{check}
; REDEFINE: %{chip} = gfx942
; RUN: %{check}
; REDEFINE: %{chip} = gfx950
; RUN: %{check}
; REDEFINE: %{chip} = gfx1100
; RUN: %{check}
; REDEFINE: %{chip} = gfx1201
; RUN: %{check}

@staging = internal addrspace(3) global [128 x i32] poison

define i32 @successor(ptr %address) noinline {
  %value = load i32, ptr %address
  %next = add i32 %value, 1
  ret i32 %next
}

define amdgpu_kernel void @relay(ptr addrspace(1) %turn, ptr addrspace(1) %data) {
entry:
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  br label %poll

poll:
  %now = load atomic i32, ptr addrspace(1) %turn syncscope("agent") monotonic, align 4
  %ready = icmp eq i32 %now, %group
  br i1 %ready, label %work, label %poll

work:
  fence syncscope("agent") acquire
  %mine = getelementptr i32, ptr addrspace(1) %data, i32 %lane
  %value = load i32, ptr addrspace(1) %mine
  %slot = getelementptr i32, ptr addrspace(3) @staging, i32 %lane
  store i32 %value, ptr addrspace(3) %slot
  %flat = addrspacecast ptr addrspace(3) %slot to ptr
  %next = call i32 @successor(ptr %flat)
  store i32 %next, ptr addrspace(1) %mine
  fence syncscope("agent") release
  call void @llvm.amdgcn.s.barrier()
  %first = icmp eq i32 %lane, 0
  br i1 %first, label %signal, label %done

signal:
  %following = add i32 %group, 1
  store atomic i32 %following, ptr addrspace(1) %turn syncscope("agent") monotonic, align 4
  br label %done

done:
  ret void
}
