// void run_one(const void *code, const uint64_t inputs[4], uint64_t outputs[11]), as run.c describes it.
    .text
    .globl run_one
    .type run_one, %function
run_one:
    stp x29, x30, [sp, #-16]!
    mov x9, x1
    mov x10, x2
    ldp x11, x1, [x9]
    ldp x2, x3, [x9, #16]
    fmov d1, x1
    fmov d2, x2
    fmov d3, x3
    // Ones show whether a narrow result clears the rest of its register.
    mov x4, #-1
    mov x5, #-1
    fmov d4, x4
    fmov d5, x5
    and x11, x11, #0xf0000000
    msr nzcv, x11
    blr x0
    mrs x11, nzcv
    stp x1, x2, [x10]
    stp x3, x4, [x10, #16]
    str x5, [x10, #32]
    stp d1, d2, [x10, #40]
    stp d3, d4, [x10, #56]
    str d5, [x10, #72]
    str x11, [x10, #80]
    ldp x29, x30, [sp], #16
    ret
    .section .note.GNU-stack, "", %progbits
