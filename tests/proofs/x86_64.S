// void run_one(const void *code, struct machine *before_and_after), as run.c describes it. r11 holds its address.
    .macro move op, from_memory, register, offset
    .if \from_memory
    \op \offset(%r11), \register
    .else
    \op \register, \offset(%r11)
    .endif
    .endm
    .macro each_register from_memory
    .set at, 0
    .irp name, rax,rcx,rdx,rbx,rsp,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15
    .if at != 16 * 4 && at != 16 * 11
    move movq, \from_memory, %\name, at
    .endif
    .set at, at + 16
    .endr
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
    move movups, \from_memory, %xmm\n, at
    .set at, at + 16
    .endr
    .endm

    // Carry, parity, zero, sign and overflow.
    .set FLAGS, 0x8c5

    .text
    .globl run_one
    .type run_one, %function
run_one:
    .irp name, rbx,rbp,r12,r13,r14,r15,rsi,rdi
    push %\name
    .endr
    mov %rsi, %r11
    pushq 512(%r11)
    andq $FLAGS, (%rsp)
    popfq
    each_register 1
    call *(%rsp)
    mov 8(%rsp), %r11
    each_register 0
    pushfq
    andq $FLAGS, (%rsp)
    popq 512(%r11)
    .irp name, rdi,rsi,r15,r14,r13,r12,rbp,rbx
    pop %\name
    .endr
    ret
    .section .note.GNU-stack, "", %progbits
