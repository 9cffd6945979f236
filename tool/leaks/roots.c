#include "leaks/roots.h"

#include "support/text.h"

/* The C library's record of a thread lies this close to the thread pointer, on one side of it. */
#define THREAD_RECORD_REACH (4 * KIB)

/* Less than this much of it comes before its `stackblock`: 1,680 bytes on x86-64. */
#define THREAD_RECORD_HEAD (3 * KIB)

/* The list of mappings does not show where a thread's stack starts: one that has a guard region, or
 * no guard, merges with its neighbours. But glibc's record of the thread, which lies at the top of
 * that memory, has its start and size side by side, as `stackblock` and `stackblock_size`. Returns
 * the highest start that such a pair of words gives, or else `stack`. */
static uintptr_t stack_bottom(const Tracee *tracee, uintptr_t thread_pointer, uintptr_t stack) {
  const VmArea *mapping = maps_find(tracee->maps, thread_pointer);
  if (mapping == NULL || stack < mapping->start || stack >= thread_pointer) {
    return stack;
  }
  uintptr_t words[2 * THREAD_RECORD_REACH / sizeof(uintptr_t)], bottom = 0;
  uintptr_t from = align_up(MAX(thread_pointer - THREAD_RECORD_REACH, stack), sizeof *words);
  size_t size = MIN(thread_pointer + THREAD_RECORD_REACH, mapping->end) - from;
  size_t count = target_read(&tracee->target, from, words, size) ? size / sizeof *words : 0;
  for (size_t i = 1; i < count; i++) {
    uintptr_t start = words[i - 1], end = start + words[i];
    if (start <= stack && end > thread_pointer && end <= mapping->end) {
      bottom = MAX(bottom, start);
    }
  }
  return bottom == 0 ? stack : MAX(bottom, mapping->start);
}

void roots_add_dead_stack(const Tracee *tracee, uintptr_t thread_pointer, uintptr_t stack,
                          GArray *ranges) {
  const VmArea *mapping = maps_find(tracee->maps, stack);
  bool is_main = mapping != NULL && mapping->is_main_stack;
  ranges_add(ranges, is_main ? mapping->start : stack_bottom(tracee, thread_pointer, stack), stack);
}

/* The start of the stack that ends at `end`, if glibc's record is at the top of one; otherwise
 * zero. There `guardsize` and `reported_guardsize` follow the two words above. */
static uintptr_t find_stack_below(const Tracee *tracee, uintptr_t end, uintptr_t *record) {
  uintptr_t words[2 * THREAD_RECORD_REACH / sizeof(uintptr_t)];
  size_t count = target_read(&tracee->target, end - sizeof words, words, sizeof words)
                     ? G_N_ELEMENTS(words)
                     : 0;
  for (size_t i = 0; i + 3 < count; i++) {
    if (words[i] + words[i + 1] == end && words[i] < end && words[i + 2] == words[i + 3] &&
        words[i + 2] != 0 && (words[i] | words[i + 2]) % KIB == 0) {
      *record = end - sizeof words + i * sizeof *words - THREAD_RECORD_HEAD;
      return words[i];
    }
  }
  return 0;
}

void roots_add_unused_stacks(const Tracee *tracee, GArray *ranges) {
  g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL); /* the pages of thread pointers */
  FOR_EACH_ITEM(const Thread, thread, tracee->threads) {
    g_hash_table_add(used, GSIZE_TO_POINTER(thread->thread_pointer / THREAD_RECORD_REACH));
  }
  FOR_EACH_ITEM(const VmArea, mapping, tracee->maps) {
    uintptr_t end = mapping->anonymous && mapping->has_own_pages ? mapping->end : 0, record, start;
    for (; end > mapping->start && (start = find_stack_below(tracee, end, &record)) != 0;
         end = start) {
      bool is_used = false;
      for (uintptr_t page = record / THREAD_RECORD_REACH; page < end / THREAD_RECORD_REACH;
           page++) {
        is_used |= g_hash_table_contains(used, GSIZE_TO_POINTER(page));
      }
      ranges_add(ranges, is_used ? record : MAX(start, mapping->start), record);
    }
  }
}

/* Shows the hexadecimal number that follows each `label`, and then `mark`, in a file of /proc. */
static void visit_numbers(pid_t thread, const char *name, const char *label, char mark,
                          WordVisitor *visit, void *context) {
  g_autofree char *text = proc_read(thread, name);
  for (char *rest = text, *line; (line = text_cut_line(&rest)) != NULL;) {
    const char *number = strchr(strstr(line, label) ?: "", mark);
    if (number != NULL) {
      uintptr_t word = strtoull(number + 1, NULL, 16);
      visit(context, 0, &word, 1);
    }
  }
}

/* The data that go with epoll's descriptors, and with timers. */
static void visit_kernel_words(pid_t thread, WordVisitor *visit, void *context) {
  g_autoptr(GArray) descriptors = proc_list(thread, "fd");
  FOR_EACH_ITEM(const int, descriptor, descriptors) {
    g_autofree char *link = g_strdup_printf("/proc/%d/fd/%d", thread, *descriptor);
    g_autofree char *kind = g_file_read_link(link, NULL);
    if (g_strcmp0(kind, "anon_inode:[eventpoll]") == 0) {
      g_autofree char *name = g_strdup_printf("fdinfo/%d", *descriptor);
      visit_numbers(thread, name, "data:", ':', visit, context);
    }
  }
  visit_numbers(thread, "timers", "signal:", '/', visit, context);
}

/* A collector may have protected its heap, and the loader protects what it has relocated. */
static bool may_hold_pointers(const VmArea *mapping) {
  return !mapping->is_device && (mapping->writable || mapping->has_own_pages);
}

void roots_visit(const Tracee *tracee, GArray *excluded, WordVisitor *visit, void *context) {
  FOR_EACH_ITEM(const Thread, thread, tracee->threads) {
    visit(context, 0, thread->words, THREAD_WORDS);
    roots_add_dead_stack(tracee, thread->thread_pointer, thread->stack, excluded);
  }
  visit_kernel_words(tracee->first, visit, context);
  ranges_sort(excluded);
  const AddressRange *next = (const AddressRange *)excluded->data, *last = next + excluded->len;
  uintptr_t done = 0;
  FOR_EACH_ITEM(const VmArea, mapping, tracee->maps) {
    if (!may_hold_pointers(mapping)) {
      continue;
    }
    for (done = MAX(done, mapping->start); next != last && next->start < mapping->end; next++) {
      tracee_visit(tracee, done, next->start, visit, context);
      done = MAX(done, next->end);
    }
    tracee_visit(tracee, done, mapping->end, visit, context);
  }
}
