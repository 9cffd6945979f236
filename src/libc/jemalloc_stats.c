/* Croft's figures under jemalloc's names, and malloc_stats_print. */
#include "libc/jemalloc.h"

#include "os/memory.h"
#include "os/message.h"

#include <string.h>
#include <unistd.h>

/* Anyone, a word at a time. Two readings that overlap are too close in time to differ much. */
static size_t totals[JEMALLOC_FIGURE_COUNT];
static uint64_t epoch;

void jemalloc_refresh(void) {
  croft_stats stats;
  croft_get_stats(&stats, sizeof stats);
  size_t active = align_up(stats.held - stats.idle, os_page_size());
  const size_t figures[JEMALLOC_FIGURE_COUNT] = {
      [JEMALLOC_ALLOCATED] = stats.in_use,
      [JEMALLOC_SMALL] = stats.in_use - stats.mapped,
      [JEMALLOC_LARGE] = stats.mapped,
      [JEMALLOC_ACTIVE] = active,
      [JEMALLOC_DIRTY] = stats.idle,
      [JEMALLOC_RESIDENT] = active + stats.idle,
      [JEMALLOC_RETAINED] = stats.address_space - min_size(stats.held, stats.address_space),
  };
  for (size_t i = 0; i < JEMALLOC_FIGURE_COUNT; i++) {
    store_relaxed(&totals[i], figures[i]);
  }
  __atomic_add_fetch(&epoch, 1, __ATOMIC_RELEASE);
}

uint64_t jemalloc_epoch(void) {
  if (load_acquire(&epoch) == 0) {
    jemalloc_refresh();
  }
  return load_acquire(&epoch);
}

/* Free pages and tables are common to all heaps, and are counted with arena 0. */
static size_t created_figure(size_t arena, JemallocFigure figure) {
  croft_heap *heap = jemalloc_arena_heap(arena);
  size_t used = heap == NULL ? 0 : croft_heap_used(heap);
  switch (figure) {
  case JEMALLOC_ALLOCATED:
  case JEMALLOC_SMALL:
    return used;
  case JEMALLOC_ACTIVE:
  case JEMALLOC_RESIDENT:
    return align_up(used, os_page_size());
  default:
    return 0;
  }
}

size_t jemalloc_figure(size_t arena, JemallocFigure figure) {
  if (arena != 0 && arena != JEMALLOC_ALL_ARENAS) {
    return created_figure(arena, figure);
  }
  jemalloc_epoch();
  size_t bytes = load_relaxed(&totals[figure]);
  for (size_t other = 1; arena == 0 && other < jemalloc_arena_count(); other++) {
    bytes -= min_size(created_figure(other, figure), bytes);
  }
  return bytes;
}

static void write_to_standard_error(void *context, const char *text) {
  (void)context;
  text_write(STDERR_FILENO, text, strlen(text));
}

/* Monitoring scripts look for the line that starts with "Allocated:". */
#define STATS_AS_TEXT                                                                              \
  "___ Begin jemalloc statistics ___\n"                                                            \
  "Version: \"" JEMALLOC_VERSION "\"\n"                                                            \
  "The allocator is Croft. 'croft top PID' shows more.\n"                                          \
  "Allocated: %zu, active: %zu, metadata: %zu, resident: %zu, mapped: %zu, retained: %zu\n"        \
  "--- End jemalloc statistics ---\n"

#define STATS_AS_JSON                                                                              \
  "{\"jemalloc\":{\"version\":\"" JEMALLOC_VERSION "\",\"stats\":{\"allocated\":%zu,"              \
  "\"active\":%zu,\"metadata\":%zu,\"resident\":%zu,\"mapped\":%zu,\"retained\":%zu}}}\n"

/* Of the letters only J, for JSON, matters. The others leave out sections that are not there. */
void malloc_stats_print(void (*write)(void *, const char *), void *context, const char *letters) {
  jemalloc_refresh();
  size_t figures[JEMALLOC_FIGURE_COUNT];
  for (JemallocFigure figure = 0; figure < JEMALLOC_FIGURE_COUNT; figure++) {
    figures[figure] = jemalloc_figure(JEMALLOC_ALL_ARENAS, figure);
  }
  char text[MESSAGE_MAX];
  text_format(text, sizeof text,
              letters != NULL && strchr(letters, 'J') != NULL ? STATS_AS_JSON : STATS_AS_TEXT,
              figures[JEMALLOC_ALLOCATED], figures[JEMALLOC_ACTIVE], figures[JEMALLOC_METADATA],
              figures[JEMALLOC_RESIDENT], figures[JEMALLOC_RESIDENT], figures[JEMALLOC_RETAINED]);
  (write == NULL ? write_to_standard_error : write)(context, text);
}
