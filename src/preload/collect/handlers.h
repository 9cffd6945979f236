/* Stands before the program's signal handlers, which must not run while their thread is taken to be
   waiting. */
#pragma once

#include "os/base.h"

/* False if a handler has been installed in some way that this library did not see. */
bool handlers_are_all_known(void);

/* An action as the kernel has it, which is the only way to reach the C library's own signals. */
typedef struct KernelAction {
  void *handler;
  unsigned long flags;
  void *restorer;
  uint64_t mask;
} KernelAction;

KernelAction handlers_kernel_action(int number);
