#include "os/redirect.h"

#include "os/dynamic_symbols.h"
#include "os/memory.h"

#include <errno.h>
#include <sys/mman.h>

/* Each name ends with a space, or is only the beginning of names and ends with a star. */
static const char replaced[] =
    "malloc free calloc realloc cfree free_sized free_aligned_sized aligned_alloc memalign "
    "posix_memalign valloc pvalloc malloc_usable_size malloc_trim malloc_stats malloc_info mallopt "
    "mallinfo mallinfo2 __libc_*_Znw*_Zna*_Zdl*_Zda*croft_*"
    "mallocx rallocx xallocx sallocx dallocx sdallocx nallocx mallctl*malloc_stats_print "
    "tc_*MallocExtension_*_ZN15MallocExtension*mi_*";

/* These are passed on, not replaced. Another library that wraps one would find this library's in
   place of the one that it wants to call, so they are redirected only where there is no other. */
static const char wrapped[] = "setns unshare setuid setgid seteuid setegid setreuid setregid "
                              "setresuid setresgid setgroups initgroups ";

static bool is_listed(const char *list, const char *name) {
  while (*list != '\0') {
    const char *rest = name;
    while (*list == *rest && *list != ' ' && *list != '*') {
      list++, rest++;
    }
    if (*list == '*' || (*list == ' ' && *rest == '\0')) {
      return true;
    }
    while (*list != ' ' && *list != '*') {
      list++;
    }
    list++;
  }
  return false;
}

static bool is_redirected(const char *name) {
  return is_listed(replaced, name) ||
         (is_listed(wrapped, name) && dynamic_symbols_count_definitions(name) == 2);
}

bool redirect_covers(const char *name) {
  if (!is_redirected(name)) {
    return false;
  }
  DynamicSymbols own = dynamic_symbols_own();
  return dynamic_symbols_find(&own, name, NULL) != NULL;
}

/* Whoever redirects has filled `*known` first, so a lookup that came too late loses the race. */
void *redirect_original(void **known, const char *name) {
  void *function = load_acquire(known);
  if (function == NULL) {
    void *found = dynamic_symbols_next(name);
    if (__atomic_compare_exchange_n(known, &function, found, false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_ACQUIRE)) {
      function = found;
    }
  }
  return function;
}

typedef struct EntrySpan {
  uintptr_t start, end;
} EntrySpan;

/* Returns where the entries to rewrite are, and rewrites them if asked. */
static EntrySpan visit_entries(const DynamicSymbols *own, const DynamicSymbols *other,
                               bool rewrites) {
  EntrySpan span = {UINTPTR_MAX, 0};
  size_t index = 0;
  for (size_t end = dynamic_symbols_range(own, &index); index < end; index++) {
    const DynamicSymbol *ours = &own->entries[index];
    const char *name = own->names + ours->st_name;
    bool is_function = ours->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(ours->st_info) == STT_FUNC;
    for (DynamicSymbol *theirs = NULL;
         is_function && (theirs = dynamic_symbols_find(other, name, theirs)) != NULL &&
         is_redirected(name);) {
      span.start = min_size(span.start, (uintptr_t)theirs);
      span.end = max_size(span.end, (uintptr_t)(theirs + 1));
      if (rewrites) {
        store_relaxed(&theirs->st_value, own->bias + ours->st_value - other->bias);
        store_relaxed(&theirs->st_info,
                      (uint8_t)ELF64_ST_INFO(ELF64_ST_BIND(theirs->st_info), STT_FUNC));
      }
    }
  }
  return span;
}

/* The table may be in the segment of the code, which other threads are running. Where no page may
   be writable and executable, or become executable, pages that hold only tables give that up. */
static void rewrite(const struct dl_phdr_info *object, const DynamicSymbols *own,
                    const DynamicSymbols *other) {
  EntrySpan span = visit_entries(own, other, false);
  const SegmentHeader *segment =
      span.end != 0 ? dynamic_symbols_segment(object, PT_LOAD, span.start) : NULL;
  if (segment == NULL) {
    return;
  }
  void *pages = (void *)align_down(span.start, os_page_size());
  uintptr_t end = align_up(span.end, os_page_size());
  size_t size = end - (uintptr_t)pages;
  int access = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
               (segment->p_flags & PF_X ? PROT_EXEC : 0);
  bool is_writable = mprotect(pages, size, access | PROT_WRITE) == 0;
  if (!is_writable && end <= other->tables_end &&
      dynamic_symbols_segment(object, PT_LOAD, other->tables_end - 1) == segment) {
    access &= ~PROT_EXEC;
    is_writable = mprotect(pages, size, access | PROT_WRITE) == 0;
  }
  if (is_writable) {
    visit_entries(own, other, true);
    mprotect(pages, size, access);
  }
}

typedef struct Redirection {
  DynamicSymbols own;
  bool is_past_own;
} Redirection;

/* Anyone, atomically. The loader's lock, held around each visit, keeps threads apart. */
static bool is_done;

static int visit_object(struct dl_phdr_info *object, size_t size, void *context) {
  (void)size;
  Redirection *redirection = context;
  DynamicSymbols symbols = dynamic_symbols_in(object);
  if (load_acquire(&is_done) || !redirection->is_past_own) {
    redirection->is_past_own = symbols.entries == redirection->own.entries;
    return 0;
  }
  rewrite(object, &redirection->own, &symbols);
  store_release(&is_done, dynamic_symbols_find(&symbols, LIBC_ALONE_DEFINES, NULL) != NULL);
  return 0;
}

void redirect_all(void) {
  if (load_acquire(&is_done)) {
    return;
  }
  Redirection redirection = {.own = dynamic_symbols_own()};
  if (redirection.own.entries != NULL) {
    int saved = errno;
    redirect_save_originals();
    dl_iterate_phdr(visit_object, &redirection);
    errno = saved;
  }
}
