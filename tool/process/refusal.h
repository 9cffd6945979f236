/* Why the kernel keeps one process out of another's memory, and what to do about it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* What goes into the kernel's decision. */
typedef struct AccessContext {
  const char *other_user; /* the process's user, if it is not the command's; otherwise NULL */
  bool other_group;
  bool is_root;    /* the command */
  bool may_trace;  /* the command has CAP_SYS_PTRACE */
  bool privileged; /* the process is not dumpable, or has capabilities that the command lacks */
  int yama_scope;  /* zero where there is no Yama */
} AccessContext;

AccessContext refusal_circumstances(pid_t pid);

/* A cause and its remedy, which the caller frees. */
char *refusal_explain(const AccessContext *circumstances);
