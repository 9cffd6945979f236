/* The little of the C++ runtime that operator new needs, reached without linking to it.
   Call these with no lock held: they may run the loader, and exceptions pass through them. */
#pragma once

#include "os/base.h"

/* Runs the program's new-handler, or throws std::bad_alloc if there is none. */
void cxx_handle_failure(void);

bool cxx_has_new_handler(void);

/* Returns attempt(size, alignment), or NULL if that throws. */
void *cxx_catching(void *(*attempt)(size_t, size_t), size_t size, size_t alignment);
