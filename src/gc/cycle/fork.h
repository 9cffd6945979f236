/* What a fork does to the collector. */
#pragma once

#include "os/base.h"

/* Once, with no lock held: installs the handlers, unless the client has declined them. */
void fork_start(void);

/* The handlers. They nest, so a client may call them as well. */
void collector_before_fork(void);
void collector_after_fork(bool in_child);

/* Catches up after a fork that ran no handlers. It must come before a pause, and before a helper
   starts or a thread registers, which it would forget as well. Needs no lock. */
void fork_notice(void);
