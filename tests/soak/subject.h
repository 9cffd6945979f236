/* What the soak needs from the memory manager that it exercises. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

void subject_start(void);
int subject_create_thread(pthread_t *thread, void *(*body)(void *), void *argument);
int subject_join_thread(pthread_t thread);

/* `choice` is random, and picks among the ways to do each. The first two may return NULL. */
void *subject_allocate(size_t size, bool holds_pointers, unsigned choice);
void *subject_resize(void *block, size_t size);
void subject_release(void *block, unsigned choice);

/* Follows each store of a pointer into a block. */
void subject_wrote(void *place);

/* Zero lifts the limit. */
void subject_limit(size_t bytes);
/* Checks itself as far as it can, and gives idle memory back. */
void subject_tidy(void);
