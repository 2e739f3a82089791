/* The routines of runtime.c's that keep to the managed convention, for x86-64. */

/* The integer registers lie in the order of their numbers in descriptors. The stack may be aligned to only 8 bytes. */
#define COLLECT \
  "  sub $232, %rsp\n  .set at, 0\n" \
  "  .irp name, " SAVED "\n  movq %\\name, at(%rsp)\n  .set at, at + 8\n  .endr\n" \
  "  mov %rsp, %rdi\n  lea 240(%rsp), %rsi\n  mov %r15, %rdx\n" \
  "  mov %rsp, %rbx\n  and $-16, %rsp\n  call test_move_all\n  mov %rbx, %rsp\n  mov %rax, %r15\n  .set at, 0\n" \
  "  .irp name, " SAVED "\n  movq at(%rsp), %\\name\n  .set at, at + 8\n  .endr\n" \
  "  add $232, %rsp\n"

#define SAVED \
  "rax,rbx,rdi,rsi,rdx,rcx,r8,r9,r12,r13,r10,r11,rbp," \
  "xmm0,xmm1,xmm2,xmm3,xmm4,xmm5,xmm6,xmm7,xmm8,xmm9,xmm10,xmm11,xmm12,xmm13,xmm14,xmm15"

__asm__(
    ".text\n.globl enter_managed, test_collect, test_alloc, test_c_call, test_bound_error\n"
    ".irp name, enter_managed, test_collect, test_alloc, test_c_call, test_bound_error\n.type \\name, @function\n.endr\n"
    "enter_managed:\n"
    "  .irp name, rbx,rbp,r12,r13,r14,r15\n  push %\\name\n  .endr\n"
    "  mov test_state@GOTPCREL(%rip), %r14\n  push 48(%r14)\n"
    "  mov %rdi, %r12\n  mov %rsi, %r13\n  call test_heap\n  mov %rax, %r15\n"
    "  lea 1f(%rip), %r11\n  push %r11\n  push $0\n  mov %rsp, 48(%r14)\n"
    "  mov %r13, %rax\n  call *%r12\n  add $16, %rsp\n  jmp 2f\n"
    "1: neg %rax\n"
    "2: pop 48(%r14)\n"
    "  .irp name, r15,r14,r13,r12,rbp,rbx\n  pop %\\name\n  .endr\n  ret\n"

    /* Like a linker's stub, it spoils r11 and the flags. */
    "test_collect:\n" COLLECT "  or $-1, %r11\n  ret\n"

    "test_alloc:\n" COLLECT "  sub %rax, %r15\n  lea 8(%r15), %rax\n  ret\n"

    "test_c_call:\n"
    "  mov %rax, %r11\n  mov $8, %eax\n  push %rax\n  call *%r11\n  pop %r11\n"
    "  .irp name, rbx,rdi,rsi,rcx,r8,r9,r10,r12,r13\n  or $-1, %\\name\n  .endr\n"
    "  jmp test_collect\n"

    /* Raises 99. */
    "test_bound_error:\n"
    "  mov $99, %eax\n  mov 48(%r14), %rsp\n  pop 48(%r14)\n  pop %r11\n  jmp *%r11\n");
