/* Four allocators of the early 1990s, each on a simulated 32-bit heap with a break of its own. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct ClassicHeap ClassicHeap;

/* Where the break began in the published wastage runs: 3136 bytes past a page boundary. */
enum { CLASSIC_USUAL_BREAK = 0x2000 + 3136 };

/* An empty heap of "bsd", "gnu", "csri" or "lea", whose break starts at `first_break`, a nonzero
 * multiple of 4. Returns NULL for another name or when no address space is left. A heap is for one
 * thread at a time. */
ClassicHeap *classic_open(const char *name, uint32_t first_break);
void classic_close(ClassicHeap *heap);

/* As in C, but blocks may be aligned to only 4 bytes and the heap ends at 2 GiB, beyond which
 * allocation returns NULL. A size of 0 gets the smallest block, from realloc too. */
void *classic_malloc(ClassicHeap *heap, size_t size);
void *classic_realloc(ClassicHeap *heap, void *block, size_t size);
void classic_free(ClassicHeap *heap, void *block);

/* How far the break is above where it started, and the furthest that it has been. */
size_t classic_growth(const ClassicHeap *heap);
size_t classic_peak_growth(const ClassicHeap *heap);
