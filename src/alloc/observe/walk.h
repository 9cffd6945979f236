/* Every block of a process whose threads are all stopped, for the command's leak search. Like the
   survey, it reads through a view, and is built into the command. */
#pragma once

#include "alloc/observe/survey.h"

typedef void ThreadVisitor(void *context, uintptr_t thread_pointer);

/* Visits the threads that may be halfway through a change of the heap. Zero stands for one that
   cannot be named. */
void walk_busy_threads(const Survey *survey, ThreadVisitor *visit);

/* Blocks of one size, side by side. */
typedef struct BlockRow {
  uintptr_t start;
  size_t size;
  uint32_t count;
  bool is_cacheable;         /* so no live block has a key; a larger one may, from an earlier use */
  const uint64_t *free_bits; /* set for each that is free, or NULL; it lasts like the view */
} BlockRow;

typedef void BlockRowVisitor(void *context, BlockRow row);

/* No thread may be busy. Visits the program's blocks, and the ranges that are no roots for them.
   Among the blocks are freed ones that have yet to get back to their pages. Each has a key: its
   second word is the sum of its address and `*free_key`. False if what it read made no sense. */
bool walk_blocks(const Survey *survey, BlockRowVisitor *visit, SurveyRangeVisitor *exclude,
                 uintptr_t *free_key);
