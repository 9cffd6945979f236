/* Applies the rule of retention to the page heaps, and keeps an eye on the memory limit. Call these
   with no lock held. */
#pragma once

#include "alloc/arena/page_heap.h"

/* Bytes of free resident pages in all page heaps. */
size_t idle_bytes(void);

/* What a control group's limit would leave if no free page were kept, or SIZE_MAX. */
size_t idle_headroom(void);

/* Call when page_heap_is_over_quota: shares the allowance out, or gives back what exceeds it.
   Returns whether anything did. */
bool idle_enforce(void);

/* The allowance may have shrunk. */
void idle_reconsider(void);

/* Lets time pass. */
void idle_advance(Tick ticks);

/* Gives back all but `keep` bytes, and returns how many went. */
size_t idle_trim(size_t keep);

/* Fresh pages have been taken for a page heap. */
void idle_note_growth(size_t bytes);

/* A block's own mapping has been made, or unmapped. */
void idle_note_mapping(size_t bytes);
void idle_note_unmapping(size_t bytes);

/* Whether a very large block is likely to be a temporary that the allowance can keep for next time:
   memory of about its size has been freed lately. */
bool idle_expects_reuse(const PageHeap *heap, size_t size);
