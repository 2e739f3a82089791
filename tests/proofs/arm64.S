// void run_one(const void *code, struct machine *before_and_after), as run.c describes it.
    .macro each_register op
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
    \op x\n, [x19, 16 * \n]
    \op q\n, [x19, 256 + 16 * \n]
    .endr
    .endm
    .macro preserved_registers op
    \op x19, x30, [sp]
    \op d8, d9, [sp, #16]
    \op d10, d11, [sp, #32]
    \op d12, d13, [sp, #48]
    \op d14, d15, [sp, #64]
    .endm

    .text
    .globl run_one
    .type run_one, %function
run_one:
    sub sp, sp, #80
    preserved_registers stp
    mov x16, x0
    mov x19, x1
    ldr x17, [x19, #512]
    msr nzcv, x17
    each_register ldr
    blr x16
    each_register str
    mrs x17, nzcv
    str x17, [x19, #512]
    preserved_registers ldp
    add sp, sp, #80
    ret
    .section .note.GNU-stack, "", %progbits
