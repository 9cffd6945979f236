/* The profile of a collected heap. An object counts as live from the first collection that it
 * survives, so garbage that waits for the next one is in no figure but the allocated bytes. */
#pragma once

#include "preload/profile/choice.h"

#include <gc/gc.h>

extern HIDDEN __thread BlockChooser collected_chooser;

void *collected_sample(void *object, size_t size);

/* Returns `object`, which is new, or NULL. */
ALWAYS_INLINE void *collected_count(void *object, size_t size) {
  return chooser_skips(&collected_chooser, size) ? object : collected_sample(object, size);
}

/* The program is about to free or resize it. */
void collected_forget(void *object);

/* The program's own function for the collector's events. */
void collected_set_listener(GC_on_collection_event_proc listener);
GC_on_collection_event_proc collected_listener(void);
