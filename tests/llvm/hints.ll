; export direct func @readily() inline
define dso_local void @readily() inlinehint { ret void }
; export func @always() alwaysinline
define void @always() alwaysinline inlinehint { ret void }
; func @never() noinline
define internal void @never() inlinehint noinline { ret void }
; weak func @replaceable() noinline
define weak dso_local void @replaceable() noinline optnone { ret void }
$unlike = comdat any
; weak func @unlike()
define weak void @unlike() comdat { ret void }
; comdat func @instance()
define weak_odr void @instance() { ret void }
; comdat func @implicit() discardable
define linkonce_odr void @implicit() { ret void }

declare void @llvm.lifetime.start.p0(i64, ptr)
declare void @llvm.lifetime.end.p0(i64, ptr)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
; lifetime.start %1
; fill %1, 7: i32, 200
; copy %0, %1, 200
; lifetime.end %1
; unreachable
define void @blocks(ptr %to) {
  %room = alloca [200 x i8]
  call void @llvm.lifetime.start.p0(i64 200, ptr %room)
  call void @llvm.memset.p0.i64(ptr %room, i8 7, i64 200, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %room, i64 200, i1 false)
  call void @llvm.lifetime.end.p0(i64 200, ptr %room)
  unreachable
}

declare void @llvm.prefetch.p0(ptr, i32, i32, i32)
; prefetch.write %0
; jump %0
define void @threaded(ptr %to) ssp {
  %nothing_to_protect = alloca i32
  call void @llvm.prefetch.p0(ptr %to, i32 1, i32 3, i32 1)
  indirectbr ptr %to, [label %there]
there:
  ret void
}
