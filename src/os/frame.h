/* What an unwinder must know about the processor. Registers go by their DWARF numbers. */
#pragma once

#include "os/base.h"

#include <signal.h>
#include <ucontext.h>

#if defined(__x86_64__)

enum { REGISTER_FP = 6, REGISTER_SP = 7, REGISTER_PC = 16, REGISTER_COUNT = 17 };
typedef uintptr_t RegisterFile[REGISTER_COUNT];

/* A bit for each register that a call preserves: rbx, rbp and r12 to r15. */
#define REGISTERS_PRESERVED ((uint64_t)0xf048)

/* Stores the calling function's stack pointer, frame pointer and program counter. */
ALWAYS_INLINE void frame_capture(RegisterFile registers) {
  __asm__ volatile("mov %%rbp, 48(%1); mov %%rsp, 56(%1); lea 0(%%rip), %%rax; mov %%rax, 128(%1)"
                   : "=m"(*(RegisterFile *)registers)
                   : "D"(registers)
                   : "rax", "memory");
}

/* The same, and the other preserved registers. */
ALWAYS_INLINE void frame_capture_all(RegisterFile registers) {
  __asm__ volatile("mov %%rbp, 48(%1); mov %%rsp, 56(%1); lea 0(%%rip), %%rax; mov %%rax, 128(%1);"
                   "mov %%rbx, 24(%1); mov %%r12, 96(%1); mov %%r13, 104(%1);"
                   "mov %%r14, 112(%1); mov %%r15, 120(%1)"
                   : "=m"(*(RegisterFile *)registers)
                   : "D"(registers)
                   : "rax", "memory");
}

/* A saved return address without its signature. */
static inline uintptr_t frame_strip(uintptr_t address) {
  return address;
}

/* The instruction that a signal interrupted. */
static inline uintptr_t frame_interrupted_at(const ucontext_t *context) {
  return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
}

/* If `code` is a return from a signal handler that has no unwind table: how far above the stack
 * pointer the kernel saved all registers, in order. Otherwise zero. */
static inline size_t frame_signal_registers(const uint32_t code[2]) {
  (void)code;
  return 0;
}

/* Where the kernel's NT_PRSTATUS register set has the stack pointer, in words; and how many bytes
 * below that pointer a function may use. */
enum { PRSTATUS_SP = 19, STACK_RED_ZONE = 128 };

/* Which register set has the thread pointer, and in which word: NT_PRSTATUS, as fs_base. */
enum { THREAD_POINTER_SET = 1, THREAD_POINTER_WORD = 21 };

#elif defined(__aarch64__)

enum { REGISTER_FP = 29, REGISTER_SP = 31, REGISTER_PC = 32, REGISTER_COUNT = 33 };
typedef uintptr_t RegisterFile[REGISTER_COUNT];

/* x19 to x29. */
#define REGISTERS_PRESERVED ((uint64_t)0x3ff80000)

/* Using x30 makes the caller save its return address first. */
ALWAYS_INLINE void frame_capture(RegisterFile registers) {
  __asm__ volatile("str x29, [%1, 232]\n mov x30, sp\n str x30, [%1, 248]\n"
                   "adr x30, .\n str x30, [%1, 256]"
                   : "=m"(*(RegisterFile *)registers)
                   : "r"(registers)
                   : "x30", "memory");
}

ALWAYS_INLINE void frame_capture_all(RegisterFile registers) {
  __asm__ volatile("str x29, [%1, 232]\n mov x30, sp\n str x30, [%1, 248]\n"
                   "adr x30, .\n str x30, [%1, 256]\n"
                   "stp x19, x20, [%1, 152]\n stp x21, x22, [%1, 168]\n stp x23, x24, [%1, 184]\n"
                   "stp x25, x26, [%1, 200]\n stp x27, x28, [%1, 216]"
                   : "=m"(*(RegisterFile *)registers)
                   : "r"(registers)
                   : "x30", "memory");
}

static inline uintptr_t frame_strip(uintptr_t address) {
  return address & (((uintptr_t)1 << 48) - 1);
}

static inline uintptr_t frame_interrupted_at(const ucontext_t *context) {
  return context->uc_mcontext.pc;
}

static inline size_t frame_signal_registers(const uint32_t code[2]) {
  bool is_sigreturn = code[0] == 0xd2801168 && code[1] == 0xd4000001; /* mov x8, 139; svc 0 */
  return is_sigreturn ? sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs) : 0;
}

enum { PRSTATUS_SP = 31, STACK_RED_ZONE = 0 };
enum { THREAD_POINTER_SET = 0x401 /* NT_ARM_TLS */, THREAD_POINTER_WORD = 0 };

#else
#error "Croft unwinds stacks on x86-64 and aarch64"
#endif
