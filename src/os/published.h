/* How `croft top` finds Croft's figures in this process. An ELF note points to them, which works
   in a stripped executable as well as in a shared library. */
#pragma once

#include "os/base.h"

#define PUBLISHED_NOTE_NAME "Croft"

/* The note's type. Its contents are 64 bits: the distance from themselves to the structure. */
#define PUBLISHED_ALLOCATOR 1
#define PUBLISHED_COLLECTOR 2
#define PUBLISHED_RECORD 3 /* for other copies of Croft: a pointer to the recorder's file */

/* Every published structure begins with this, in every version. */
typedef struct PublishedHeader {
  char version[16]; /* CROFT_VERSION, for messages */
  uint64_t layout;  /* the reader goes no further unless it was built with the same number */
} PublishedHeader;

#define PUBLISHED_TEXT(number) #number

/* Emits the note for `object`, which must be a hidden global with the attribute `used`. */
// clang-format off
#define PUBLISH(type, object)                                                                      \
  __asm__(".pushsection .note.croft, \"a\", %note\n"                                               \
          ".balign 4\n"                                                                            \
          ".long 6, 8, " PUBLISHED_TEXT(type) "\n"                                                 \
          ".asciz \"" PUBLISHED_NOTE_NAME "\"\n"                                                   \
          ".balign 4\n"                                                                            \
          ".quad " #object " - .\n"                                                                \
          ".popsection")
// clang-format on

/* To be raised whenever the structure below changes. */
enum { COLLECTOR_LAYOUT = 3 };

/* Written by the collector on its slow paths, with store_relaxed. The reader takes no lock. */
typedef struct PublishedCollector {
  PublishedHeader header;
  uint64_t heap_bytes;      /* that the collector holds, without what it has given back */
  uint64_t live_bytes;      /* that survived the last collection */
  uint64_t allocated_bytes; /* so far */
  uint64_t collections;
  uint64_t pauses;
  uint64_t pause_total, pause_longest, pause_last; /* nanoseconds */
  const void *space;                               /* its Space, or NULL */
  uint64_t trim_request;                           /* `croft trim` writes a new number here */
  uint64_t trim_reply, trimmed_bytes;              /* that number once it is done, and what went */
} PublishedCollector;
