/* Another process, and the one reader of its memory. Nothing here stops, signals or traces it.
 *
 * Its memory is reached through /proc/PID/mem. The kernel guards that as it does process_vm_readv,
 * but the descriptor stays with one address space: a write cannot land in a program that an exec,
 * or a reused process id, has put in the process's place. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

typedef struct Target {
  pid_t pid;
  char name[64];  /* printable */
  char label[96]; /* "name (pid 123)" */
  int folder, memory, pagemap;
} Target;

/* In bytes. */
typedef struct Residency {
  uint64_t anonymous, files, swapped; /* shared memory counts as files */
  uint64_t threads;
} Residency;

/* Both read a PID on the command line; the second from the operands, of which it must be all. */
pid_t target_parse(const char *text);
pid_t target_parse_operand(char **operands);

/* Ends the command, with the cause and the remedy, unless the process's memory can be opened. */
Target target_open(pid_t pid);
/* Returns zero or an errno instead, which is ESRCH if there is no such process or it has ended. */
int target_try_open(pid_t pid, Target *target);
/* Also for one that could not be opened, or has been closed. Its name and label stay. */
void target_close(Target *target);

/* Both fail unless all the bytes are there. The protection of pages does not hinder them. */
bool target_read(const Target *target, uintptr_t address, void *bytes, size_t size);
bool target_write(const Target *target, uintptr_t address, const void *bytes, size_t size);

/* False once the process has ended. */
bool target_residency(const Target *target, Residency *residency);
