// The entry point of an executable, so that linking one needs no start-up file from a C compiler.
        .section .text._start, "ax", %progbits
        .globl _start
        .hidden _start
        .type _start, %function
        .balign 4
_start:
        .cfi_startproc
        .cfi_undefined x30
        mov x29, #0
        mov x30, #0
        mov x5, x0                      // the loader's exit handler
        ldr x1, [sp]                    // argc
        add x2, sp, #8                  // argv
        mov x6, sp                      // the end of the stack
        mov x4, #0
        adrp x3, sluice_run_constructors
        add x3, x3, :lo12:sluice_run_constructors
        adrp x0, main
        add x0, x0, :lo12:main
        bl __libc_start_main
        brk #0
        .cfi_endproc
        .size _start, . - _start

        .section .note.GNU-stack, "", %progbits
