/* The routines of runtime.c's that keep to the managed convention, for arm64. */
#define PAIRS(op, base) \
  op " x0, x1, [" base "]\n" op " x2, x3, [" base ", 16]\n" op " x4, x5, [" base ", 32]\n" op " x6, x7, [" base ", 48]\n" \
  op " x8, x9, [" base ", 64]\n" op " x10, x11, [" base ", 80]\n" op " x12, x13, [" base ", 96]\n" op " x14, x15, [" base ", 112]\n" \
  op " x19, x20, [" base ", 128]\n" op " x21, x22, [" base ", 144]\n" op " x23, x24, [" base ", 160]\n" op " x25, xzr, [" base ", 176]\n" \
  ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30\n" \
  op " d\\n, d31, [" base ", 192 + 8 * \\n]\n.endr\n"

#define COLLECT \
  "  stp x29, x30, [sp, -16]!\n  sub sp, sp, 448\n" PAIRS("stp", "sp") \
  "  mov x0, sp\n  add x1, sp, 464\n  mov x2, x27\n  bl test_move_all\n  mov x27, x0\n" PAIRS("ldp", "sp") \
  "  add sp, sp, 448\n  ldp x29, x30, [sp], 16\n"

__asm__(
    ".text\n.globl enter_managed, test_collect, test_alloc, test_c_call, test_bound_error\n"
    "enter_managed:\n"
    "  stp x29, x30, [sp, -16]!\n  stp x27, x28, [sp, -16]!\n  stp x26, xzr, [sp, -16]!\n  sub sp, sp, 448\n" PAIRS("stp", "sp")
    "  bl test_heap\n  mov x27, x0\n  ldp x9, x0, [sp]\n"
    "  adrp x28, :got:test_state\n  ldr x28, [x28, :got_lo12:test_state]\n"
    "  adr x16, 1f\n  stp xzr, x16, [sp, -16]!\n  mov x26, sp\n"
    "  blr x9\n  add sp, sp, 16\n  b 2f\n"
    "1: neg x0, x0\n"
    "2: str x0, [sp]\n" PAIRS("ldp", "sp")
    "  add sp, sp, 448\n  ldp x26, xzr, [sp], 16\n  ldp x27, x28, [sp], 16\n  ldp x29, x30, [sp], 16\n  ret\n"

    /* Like a linker's stub, it spoils x16, x17 and the flags. */
    "test_collect:\n" COLLECT "  mov x16, -1\n  adds x17, x16, x16\n  ret\n"

    "test_alloc:\n" COLLECT "  sub x27, x27, x0\n  add x0, x27, 8\n  ret\n"

    "test_c_call:\n"
    "  stp x29, x30, [sp, -16]!\n  blr x8\n"
    "  .irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,19,20,21,22,23,24,25\n  mov x\\n, -1\n.endr\n"
    "  ldp x29, x30, [sp], 16\n  b test_collect\n"

    /* Raises 99. */
    "test_bound_error:\n"
    "  mov x0, 99\n  mov sp, x26\n  ldp x26, x16, [sp], 16\n  br x16\n");
