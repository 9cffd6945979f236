#include "os/mappings.h"

#include "os/array.h"
#include "os/memory.h"
#include "os/proc.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Bits of an entry in the kernel's page map. */
#define PAGE_PRESENT ((uint64_t)1 << 63)
#define PAGE_SWAPPED ((uint64_t)1 << 62)
#define PAGE_OF_FILE ((uint64_t)1 << 61) /* in a private mapping: never written */

/* Reading shared memory blindly makes all of it resident, so there is a limit to that. */
#define MOST_READ_BLINDLY (256 * MIB)

enum { PAGES_AT_ONCE = 512 };

static struct {
  Array list;      /* of ProcessMapping */
  bool incomplete; /* there was no memory for it */
  int pagemap;     /* or negative, and then every page is read */
  int memory;      /* or negative; it can read protected pages */
  bool may_ask;    /* no seccomp filter can kill the caller of mincore */
  uint64_t entries[PAGES_AT_ONCE];
  unsigned char wanted[PAGES_AT_ONCE];
  _Alignas(16) char copy[LARGEST_PAGE];
} reader;

/* `line` is like "7f00-7f80 rw-p 0000 00:01 17 /name". */
static void add_mapping(const char *line) {
  ProcessMapping *mapping = array_push(&reader.list, sizeof *mapping);
  if (mapping == NULL) {
    reader.incomplete = true;
    return;
  }
  char *rest = NULL;
  Span span = {.start = (char *)strtoul(line, &rest, 16)};
  span.end = (char *)strtoul(rest + 1, &rest, 16);
  *mapping =
      (ProcessMapping){span,
                       .readable = rest[1] == 'r',
                       .writable = rest[2] == 'w',
                       .shared = rest[4] == 's',
                       .nameless = strstr(rest, " (deleted)") || strstr(rest, " [anon_shmem:"),
                       .is_aio_ring = strstr(rest, " /[aio]") != NULL};
}

static bool counts_pages(const char *line, const char *field) {
  const char *value = proc_value(line, field);
  return value != NULL && value[0] != '0';
}

/* The lines that describe a mapping follow its own, and begin with capitals. */
static void note_line(const char *line, void *unused) {
  (void)unused;
  if (line[0] < 'A' || line[0] > 'Z') {
    add_mapping(line);
  } else if (reader.list.count != 0) {
    ProcessMapping *last = (ProcessMapping *)reader.list.items + reader.list.count - 1;
    last->has_swapped |= counts_pages(line, "Swap");
    last->has_written |= last->has_swapped || counts_pages(line, "Anonymous") ||
                         counts_pages(line, "Private_Hugetlb") ||
                         counts_pages(line, "Shared_Hugetlb");
    last->device |= proc_value(line, "VmFlags") && (strstr(line, " io") || strstr(line, " pf"));
  }
}

/* The thread's view, because the process's is empty once its first thread has ended. */
Mappings mappings_open(void) {
  reader.list.count = 0;
  reader.incomplete = false;
  bool listed = proc_lines("/proc/thread-self/smaps", note_line, NULL) && !reader.incomplete;
  char filter[4];
  reader.may_ask =
      probe_field("/proc/thread-self/status", "Seccomp", filter, sizeof filter) && filter[0] == '0';
  reader.pagemap = proc_open("/proc/thread-self/pagemap");
  reader.memory = proc_open("/proc/thread-self/mem");
  return (Mappings){reader.list.items, listed ? reader.list.count : 0};
}

void mappings_close(void) {
  proc_close(reader.pagemap);
  proc_close(reader.memory);
}

static size_t copy_protected(Span span) {
  size_t size = min_size((size_t)(span.end - span.start), sizeof reader.copy);
  long copied = syscall(SYS_pread64, reader.memory, reader.copy, size, span.start);
  return copied < 0 ? 0 : (size_t)copied;
}

/* A page that should be readable and is not lies beyond the end of its file. */
static bool visit_copies(const ProcessMapping *mapping, Span span, SpanVisitor *visit,
                         void *context) {
  while (span.start < span.end) {
    size_t size = mapping->readable ? probe_copy(span, reader.copy, sizeof reader.copy)
                                    : copy_protected(span);
    if (size != 0) {
      visit((Span){reader.copy, reader.copy + size}, context);
      span.start += size;
    } else if (mapping->readable) {
      span.start = (char *)align_down((uintptr_t)span.start, os_page_size()) + os_page_size();
    } else {
      return false;
    }
  }
  return true;
}

/* The page map shows only those pages of shared memory that this process has touched since it was
   forked, and that have not been swapped out. */
static bool is_shared_memory(const ProcessMapping *mapping) {
  return mapping->shared && mapping->nameless;
}

static bool is_read_blindly(const ProcessMapping *mapping) {
  return is_shared_memory(mapping) && (mapping->has_swapped || !reader.may_ask);
}

/* Fills reader.wanted for so many pages, from the one with that number. False if nothing tells. */
static bool find_written(const ProcessMapping *mapping, size_t first, size_t count) {
  if (is_shared_memory(mapping)) {
    size_t page = os_page_size();
    return !is_read_blindly(mapping) &&
           syscall(SYS_mincore, first * page, count * page, reader.wanted) == 0;
  }
  size_t bytes = count * sizeof(uint64_t);
  if (syscall(SYS_pread64, reader.pagemap, reader.entries, bytes, first * sizeof(uint64_t)) !=
      (long)bytes) {
    return false;
  }
  for (size_t i = 0; i < count; i++) {
    reader.wanted[i] = (reader.entries[i] & (PAGE_PRESENT | PAGE_SWAPPED)) != 0 &&
                       (mapping->shared || (reader.entries[i] & PAGE_OF_FILE) == 0);
  }
  return true;
}

static bool read_part(const ProcessMapping *mapping, Span span, SpanVisitor *visit, void *context) {
  if (mapping->device ||
      !(mapping->writable || mapping->has_written || is_shared_memory(mapping))) {
    return true;
  }
  if (is_read_blindly(mapping) && (size_t)(span.end - span.start) > MOST_READ_BLINDLY) {
    return false;
  }
  size_t page = os_page_size();
  size_t end = align_up((uintptr_t)span.end, page) / page;
  char *run = span.start; /* the pages from here are wanted, and not yet visited */
  bool whole = true;
  for (size_t first = (uintptr_t)span.start / page; first < end; first += PAGES_AT_ONCE) {
    size_t count = min_size(end - first, PAGES_AT_ONCE);
    if (!find_written(mapping, first, count)) {
      break;
    }
    for (size_t i = 0; i < count; i++) {
      if ((reader.wanted[i] & 1) == 0) {
        whole &= visit_copies(mapping, (Span){run, (char *)((first + i) * page)}, visit, context);
        run = (char *)((first + i + 1) * page);
      }
    }
  }
  return whole && visit_copies(mapping, (Span){run, span.end}, visit, context);
}

static size_t first_ending_after(const char *address) {
  const ProcessMapping *all = reader.list.items;
  size_t low = 0;
  for (size_t high = reader.list.count; low < high;) {
    size_t middle = (low + high) / 2;
    if (all[middle].span.end > address) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

bool mappings_read(Span span, SpanVisitor *visit, void *context) {
  const ProcessMapping *all = reader.list.items;
  bool whole = true;
  for (size_t i = first_ending_after(span.start);
       whole && i < reader.list.count && all[i].span.start < span.end; i++) {
    Span part = {span.start > all[i].span.start ? span.start : all[i].span.start,
                 span.end < all[i].span.end ? span.end : all[i].span.end};
    whole = read_part(&all[i], part, visit, context);
  }
  return whole;
}
