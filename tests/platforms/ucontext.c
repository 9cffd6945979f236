/* Enough of the calls of <ucontext.h>, which musl declares and lacks, for the tests' coroutines on
   x86-64. A coroutine takes no arguments, and the signal mask is left alone. */
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

/* The assembly below has these offsets. */
#define SLOT(name) offsetof(ucontext_t, uc_mcontext.gregs[REG_##name])
_Static_assert(SLOT(R12) == 72 && SLOT(R15) == 96 && SLOT(RBP) == 120 && SLOT(RBX) == 128 &&
                   SLOT(RSP) == 160 && SLOT(RIP) == 168,
               "the kernel's layout");

__asm__(".macro save_caller\n"
        "  mov %r12, 72(%rdi); mov %r13, 80(%rdi); mov %r14, 88(%rdi); mov %r15, 96(%rdi)\n"
        "  mov %rbp, 120(%rdi); mov %rbx, 128(%rdi)\n"
        "  lea 8(%rsp), %rax; mov %rax, 160(%rdi)\n"
        "  mov (%rsp), %rax; mov %rax, 168(%rdi)\n"
        "  xor %eax, %eax\n"
        ".endm\n"
        ".pushsection .text\n"
        ".globl getcontext, swapcontext\n"
        "getcontext: save_caller; ret\n"
        "swapcontext: save_caller\n"
        "1:mov 72(%rsi), %r12; mov 80(%rsi), %r13; mov 88(%rsi), %r14; mov 96(%rsi), %r15\n"
        "  mov 120(%rsi), %rbp; mov 128(%rsi), %rbx; mov 160(%rsi), %rsp\n"
        "  jmp *168(%rsi)\n"
        "run_coroutine: call *%r12; mov %rbx, %rsi; xor %eax, %eax; jmp 1b\n"
        ".popsection");

__attribute__((visibility("hidden"))) void run_coroutine(void);

void makecontext(ucontext_t *context, void (*body)(void), int count, ...) {
  (void)count;
  greg_t *registers = context->uc_mcontext.gregs;
  registers[REG_RSP] =
      (greg_t)((uintptr_t)context->uc_stack.ss_sp + context->uc_stack.ss_size) & -16;
  registers[REG_RIP] = (greg_t)run_coroutine;
  registers[REG_R12] = (greg_t)body;
  registers[REG_RBX] = (greg_t)context->uc_link;
}
