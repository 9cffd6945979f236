#include "profile/base.h"

#include "profile/formats.h"
#include "support/memory.h"
#include "support/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define MAX_BASE_SIZE (256 * MIB)

/* Uncompressed, and with a NUL after it. */
static char *read_whole(const char *path, size_t *size) {
  gzFile file = gzopen(path, "re");
  if (file == NULL) {
    fail(EXIT_USAGE, "cannot read %s: %s", path, strerror(errno));
  }
  char *bytes = must_allocate(MAX_BASE_SIZE + 1, 1);
  int count = gzread(file, bytes, MAX_BASE_SIZE + 1), error;
  const char *reason = gzerror(file, &error);
  if (error != Z_OK) {
    fail(EXIT_USAGE, "cannot read %s", reason); /* which starts with the path */
  }
  if ((size_t)count > MAX_BASE_SIZE) {
    fail(EXIT_USAGE, "%s: a profile may have at most 256 MiB", path);
  }
  gzclose(file);
  *size = (size_t)count;
  return bytes;
}

/* A pprof profile always has a zero byte, the length of its first string. */
BaseProfile base_read(const char *path, Measure measure) {
  BaseProfile base = {.name = text_line(path)};
  size_t size;
  char *bytes = read_whole(path, &size);
  const char *mistake = size == 0 ? "it is empty"
                        : strlen(bytes) == size
                            ? folded_read(bytes, measure, base.heaps)
                            : pprof_read((unsigned char *)bytes, size, measure, base.heaps);
  if (mistake != NULL) {
    fail(EXIT_USAGE, "cannot compare with %s: %s", base.name, mistake);
  }
  free(bytes);
  return base;
}

typedef enum Side { SIDE_NOW = 1, SIDE_BASE = 2, SIDE_BOTH = 3 } Side;

typedef struct KeyedSite {
  Site site;
  Side sides;
  char *key;
  uint64_t weight; /* of equal stacks, the heaviest gives its lines to all */
} KeyedSite;

typedef struct SiteList {
  KeyedSite *all;
  size_t count;
} SiteList;

/* Folded stacks have ':' in place of ';'. Generated code has only an address, which never recurs.
 */
static char *key_of(const Stack *stack, bool with_lines) {
  char *key;
  size_t size;
  FILE *out = open_memstream(&key, &size);
  for (size_t i = 0; out != NULL && i < stack->depth; i++) {
    const Location *location = stack->locations[i];
    for (size_t j = 0; j < location->frame_count; j++) {
      const Frame *frame = &location->frames[j];
      const char *label = frame_label(location, frame);
      fprintf(out, "%s\t%d\n", strncmp(label, "0x", 2) == 0 ? "" : label,
              with_lines ? frame->line : 0);
    }
  }
  if (out == NULL || fclose(out) != 0) {
    fail(EXIT_FAILURE, "out of memory");
  }
  for (char *next = key; (next = strchr(next, ';')) != NULL;) {
    *next = ':';
  }
  return key;
}

static void add_sites(SiteList *list, const ProcessProfile *heap, Side side, Measure measure) {
  for (size_t i = 0; i < heap->site_count; i++) {
    const Site *site = &heap->sites[i];
    KeyedSite *keyed = APPEND(list->all, list->count);
    *keyed = (KeyedSite){*site, side, key_of(&site->stack, true), site->amounts[measure].bytes};
    if (side == SIDE_BASE) {
      keyed->site = (Site){.stack = site->stack};
      amounts_add(keyed->site.base, site->amounts);
    }
  }
}

static int compare_sites(const void *a, const void *b) {
  const KeyedSite *left = a, *right = b;
  int order = strcmp(left->key, right->key);
  order = order != 0 ? order : (int)left->sides - (int)right->sides;
  return order != 0 ? order : (left->weight < right->weight) - (left->weight > right->weight);
}

static void absorb(KeyedSite *into, KeyedSite *other) {
  amounts_add(into->site.amounts, other->site.amounts);
  amounts_add(into->site.base, other->site.base);
  into->sides |= other->sides;
  free(other->key);
}

/* Joins sites whose keys are equal; with `across_only`, only where both sides are among them.
 */
static void join_equal(SiteList *list, bool across_only) {
  qsort(list->all, list->count, sizeof *list->all, compare_sites);
  size_t kept = 0;
  for (size_t first = 0, end; first < list->count; first = end) {
    Side sides = 0;
    for (end = first; end < list->count && !strcmp(list->all[end].key, list->all[first].key);
         end++) {
      sides |= list->all[end].sides;
    }
    list->all[kept++] = list->all[first];
    for (size_t i = first + 1; i < end; i++) {
      if (sides == SIDE_BOTH || !across_only) {
        absorb(&list->all[kept - 1], &list->all[i]);
      } else {
        list->all[kept++] = list->all[i];
      }
    }
  }
  list->count = kept;
}

static void add_site(ProcessProfile *result, const KeyedSite *keyed) {
  *APPEND(result->sites, result->site_count) = keyed->site;
  amounts_add(result->totals, keyed->site.amounts);
  amounts_add(result->base_totals, keyed->site.base);
  free(keyed->key);
}

static void match_sites(ProcessProfile *result, SiteList *list) {
  join_equal(list, false);
  size_t left = 0;
  for (size_t i = 0; i < list->count; i++) {
    KeyedSite keyed = list->all[i];
    if (keyed.sides == SIDE_BOTH) {
      add_site(result, &keyed);
    } else {
      free(keyed.key);
      keyed.key = key_of(&keyed.site.stack, false);
      list->all[left++] = keyed;
    }
  }
  list->count = left;
  join_equal(list, true);
  for (size_t i = 0; i < list->count; i++) {
    add_site(result, &list->all[i]);
  }
}

Profile base_compare(const BaseProfile *base, const Profile *profile, Measure measure) {
  Profile result = {.interval = profile->interval, .base_name = base->name};
  for (ProfiledHeap heap = 0; heap < PROFILED_HEAP_COUNT; heap++) {
    SiteList list = {0};
    add_sites(&list, &base->heaps[heap], SIDE_BASE, measure);
    for (size_t i = 0; i < profile->process_count; i++) {
      if (profile->processes[i].heap == heap) {
        add_sites(&list, &profile->processes[i], SIDE_NOW, measure);
      }
    }
    if (list.count != 0) {
      ProcessProfile *joined = APPEND(result.processes, result.process_count);
      joined->heap = heap;
      joined->process = profile->process_count != 0 ? profile->processes[0].process
                                                    : (Process){.program = "the program"};
      match_sites(joined, &list);
    }
    free(list.all);
  }
  return result;
}
