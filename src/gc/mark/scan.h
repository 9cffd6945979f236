/* The marker's inner loops, which decide whether words point to objects, and mark and push those.

   Two markers may both find an object unmarked and both push it, which is harmless. A marker may
   also read an object while the program changes it; a later pause scans that page again. */
#pragma once

#include "gc/mark/mark_stack.h"

/* How far a word must point into an object to keep it. */
typedef enum Reach {
  REACH_HEAP,  /* as the client has chosen for the heap and static data */
  REACH_STACK, /* anywhere */
} Reach;

/* Words scanned between checks that the stack has room, which any shape fits into. */
enum { SCAN_CHUNK_WORDS = 256 };

/* Brings the markers' picture of the heap up to date, while no other is at work. */
void scan_refresh(void);

/* While this is on, a word that keeps an unmarked object is a fatal error; see heap/verify.h. */
void scan_set_checking(bool checking);
bool scan_is_checking(void);

/* Marks and pushes what the words point to. They have all been read when it returns. */
void scan_words(Marker *marker, const uintptr_t *words, size_t count, Reach reach);

/* The same for one word, with REACH_HEAP. */
void scan_word(Marker *marker, const void *word);

/* Marks and pushes the object that holds `address`, if any does. */
void scan_address(Marker *marker, const void *address);

/* Pops and scans some objects, of which there is one. False if the first needs more care. */
bool scan_batch(Marker *marker);
