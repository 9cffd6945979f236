#include "subject.h"

#include <croft/croft.h>

#include <stdio.h>
#include <stdlib.h>

void subject_start(void) {}

int subject_create_thread(pthread_t *thread, void *(*body)(void *), void *argument) {
  return pthread_create(thread, NULL, body, argument);
}

int subject_join_thread(pthread_t thread) {
  return pthread_join(thread, NULL);
}

void *subject_allocate(size_t size, bool holds_pointers, unsigned choice) {
  (void)holds_pointers;
  switch (choice % 8) {
  case 0:
    return calloc(1, size);
  case 1:
    return aligned_alloc((size_t)32 << choice / 8 % 8, size);
  default:
    return malloc(size);
  }
}

void *subject_resize(void *block, size_t size) {
  return realloc(block, size);
}

void subject_release(void *block, unsigned choice) {
  (void)choice;
  free(block);
}

void subject_wrote(void *place) {
  (void)place;
}

void subject_limit(size_t bytes) {
  char text[24];
  snprintf(text, sizeof text, "%zu", bytes);
  if (!croft_set_option("limit", text)) {
    abort();
  }
}

void subject_tidy(void) {
  croft_verify();
  croft_trim(0);
}
