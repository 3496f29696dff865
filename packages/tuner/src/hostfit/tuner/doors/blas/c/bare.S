/* The entries of bare names. Each asks where its call should go, and jumps there with every argument
 * register and the stack as the caller left them. So a routine of any other signature still works. */
#include "spellings.h"

#ifdef __x86_64__
#define NO_ENTRY(name, FORM, real)
#define ENTRY(name, twin, FORM, real)                      \
    .globl name, name##_entry; .hidden name##_entry;       \
    .type name, @function;                                 \
    name: name##_entry:                                    \
    .cfi_startproc;                                        \
    endbr64; lea name##_symbol(%rip), %r11; jmp pass_on;   \
    .cfi_endproc;                                          \
    .size name, . - name;

    .text
    EACH_SYMBOL(NO_ENTRY, ENTRY)

    .set INTEGERS, 128 /* where they are kept, after the vectors */
    .set FRAME, INTEGERS + 7 * 8
pass_on:
    .cfi_startproc
    sub $FRAME, %rsp
    .cfi_adjust_cfa_offset FRAME
    .irp at, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\at, 16 * \at(%rsp)
    .endr
    mov %rdi, INTEGERS(%rsp); mov %rsi, INTEGERS + 8(%rsp); mov %rdx, INTEGERS + 16(%rsp)
    mov %rcx, INTEGERS + 24(%rsp); mov %r8, INTEGERS + 32(%rsp); mov %r9, INTEGERS + 40(%rsp)
    mov %rax, INTEGERS + 48(%rsp)
    mov %r11, %rdi
    mov FRAME(%rsp), %rsi
    call target_of_bare_name
    mov %rax, %r11
    .irp at, 0, 1, 2, 3, 4, 5, 6, 7
    movups 16 * \at(%rsp), %xmm\at
    .endr
    mov INTEGERS(%rsp), %rdi; mov INTEGERS + 8(%rsp), %rsi; mov INTEGERS + 16(%rsp), %rdx
    mov INTEGERS + 24(%rsp), %rcx; mov INTEGERS + 32(%rsp), %r8; mov INTEGERS + 40(%rsp), %r9
    mov INTEGERS + 48(%rsp), %rax
    add $FRAME, %rsp
    .cfi_adjust_cfa_offset -FRAME
    jmp *%r11
    .cfi_endproc
#endif

    .section .note.GNU-stack, "", %progbits
