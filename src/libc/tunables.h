/* glibc's settings for its malloc, as Croft's options. They come from mallopt, from GLIBC_TUNABLES
   and from variables such as MALLOC_ARENA_MAX. docs/options.md says what each becomes. */
#pragma once

#include "os/base.h"

/* Takes mallopt's arguments. False for a setting whose effect Croft cannot give. */
bool tunables_set(int parameter, int value);
