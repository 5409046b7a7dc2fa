// The entry point of an executable, so that linking one needs no start-up file from a C compiler.
        .section .text._start, "ax", @progbits
        .globl _start
        .hidden _start
        .type _start, @function
_start:
        .cfi_startproc
        .cfi_undefined rip
        xor %ebp, %ebp
        mov %rdx, %r9                   // the loader's exit handler
        pop %rsi                        // argc
        mov %rsp, %rdx                  // argv
        and $-16, %rsp
        push %rax                       // keeps the stack aligned
        push %rsp                       // the end of the stack
        xor %r8d, %r8d
        lea sluice_run_constructors(%rip), %rcx
        lea main(%rip), %rdi
        call *__libc_start_main@GOTPCREL(%rip)
        hlt
        .cfi_endproc
        .size _start, . - _start

        .section .note.GNU-stack, "", @progbits
