/* The function of a thread-local variable's descriptor. It saves what its callers count on, and calls the descriptor's
   second word. With ELF it gives an offset from the thread pointer, and on macOS the address. */

    .text
    .p2align 4
#ifdef __APPLE__
    .private_extern _machlift_jit_resolve
    .globl _machlift_jit_resolve
_machlift_jit_resolve:
#else
    .hidden machlift_jit_resolve
    .globl machlift_jit_resolve
    .type machlift_jit_resolve, %function
machlift_jit_resolve:
#endif

#if defined(__x86_64__)
/* It takes the descriptor in rax, or on macOS in rdi. It keeps all other integer registers. */
    push %rbp
    mov %rsp, %rbp
    .irp name, rcx,rdx,rsi,r8,r9,r10,r11
    push %\name
    .endr
    and $-16, %rsp
#ifndef __APPLE__
    mov %rax, %rdi
#endif
    call *8(%rdi)
#ifndef __APPLE__
    sub %fs:0, %rax
#endif
    lea -56(%rbp), %rsp
    .irp name, r11,r10,r9,r8,rsi,rdx,rcx,rbp
    pop %\name
    .endr
    ret

#elif defined(__aarch64__)
/* It takes the descriptor in x0. It keeps x2 to x15, and the float registers. */
    .macro each_register access
    .irp n, 2,3,4,5,6,7,8,9,10,11,12,13,14,15
    \access x\n, [sp, #8 * \n]
    .endr
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    \access q\n, [sp, #128 + 16 * \n]
    .endr
    .endm
    hint #34 /* bti c */
    stp x29, x30, [sp, #-16]!
    mov x29, sp
    sub sp, sp, #640
    each_register str
    ldr x1, [x0, #8]
    blr x1
#ifndef __APPLE__
    mrs x1, tpidr_el0
    sub x0, x0, x1
#endif
    each_register ldr
    mov sp, x29
    ldp x29, x30, [sp], #16
    ret

/* On any other host, no code is loaded that could call it. */
#endif

#ifndef __APPLE__
    .section .note.GNU-stack, "", %progbits
#endif
