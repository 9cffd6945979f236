/* libgc's allocation functions: each calls the real one, and has the new object counted.
 *
 * They take up to five arguments that are all words, so one signature serves for all of them. */
#include "os/message.h"
#include "preload/profile/census.h"
#include "preload/profile/collected.h"
#include "preload/profile/collector.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <wchar.h>

typedef uintptr_t GcWord;
typedef void *Function(GcWord a, GcWord b, GcWord c, GcWord d, GcWord e);

/* The bounds of this library, from the linker. */
extern HIDDEN char __ehdr_start[], _end[];

Collector collector;

static pthread_mutex_t lookup_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static void *library; /* under the lock: the collector, as dlsym takes it */

static bool is_own(const void *address) {
  return (const char *)address >= __ehdr_start && (const char *)address < _end;
}

/* The collector of a plug-in may be out of the global scope, and found only through the plug-in. */
static void *open_collector(const void *caller) {
  Dl_info info;
  void *known = dlsym(RTLD_NEXT, "GC_base");
  if (known == NULL && dladdr(caller, &info) != 0) {
    void *plugin = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    known = plugin == NULL ? NULL : dlsym(plugin, "GC_base");
  }
  if (known == NULL || dladdr(known, &info) == 0) {
    return dlopen("libgc.so.1", RTLD_LAZY | RTLD_NOLOAD);
  }
  return dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

#define LOOK_UP(name) collector.is_complete &= (collector.name = dlsym(library, #name)) != NULL;

static COLD Function *look_up(const char *name, const void *caller) {
  pthread_mutex_lock(&lookup_lock);
  if (library == NULL && (library = open_collector(caller)) != NULL) {
    collector.is_complete = true;
    COLLECTOR_FUNCTIONS(LOOK_UP)
    collector.GC_thread_is_registered = dlsym(library, "GC_thread_is_registered");
    code_find((uintptr_t)collector.GC_base, &collector.code);
  }
  Function *function = library == NULL ? NULL : dlsym(library, name);
  pthread_mutex_unlock(&lookup_lock);
  if (function == NULL) {
    fatal("the program calls %s, but no collector that is loaded has it", name);
  }
  return function;
}

/* The collector calls its own functions through here too. After a jump, the return address is that
 * of this library's call. */
ALWAYS_INLINE bool is_nested(const void *caller) {
  return is_own(caller) ||
         ((uintptr_t)caller >= collector.code.start && (uintptr_t)caller < collector.code.end);
}

/* Defines a function whose calls by the program run the statements after `name`. They make the real
 * call by CALL(), and return. */
#define INTERPOSE(name, ...)                                                                       \
  EXPORT void *profiled_##name(GcWord a, GcWord b, GcWord c, GcWord d, GcWord e) __asm__(#name);   \
  void *profiled_##name(GcWord a, GcWord b, GcWord c, GcWord d, GcWord e) {                        \
    static Function *known;                                                                        \
    Function *real = load_acquire(&known);                                                         \
    if (unlikely(real == NULL)) {                                                                  \
      store_release(&known, real = look_up(#name, __builtin_return_address(0)));                   \
    }                                                                                              \
    if (is_nested(__builtin_return_address(0))) {                                                  \
      return CALL();                                                                               \
    }                                                                                              \
    __VA_ARGS__;                                                                                   \
  }

#define CALL() real(a, b, c, d, e)

#define ALLOCATES(name, size) INTERPOSE(name, return collected_count(CALL(), size))
#define RESIZES(name)                                                                              \
  INTERPOSE(name, collected_forget((void *)a); return collected_count(CALL(), b))
#define FREES(name)                                                                                \
  INTERPOSE(name, collected_forget((void *)a); CALL(); __asm__ volatile(""); return NULL)

/* Each cell of a free list that the program asked for counts as allocated by that call. */
static void *count_list(void *list, size_t size) {
  for (void *cell = list; cell != NULL; cell = *(void **)cell) {
    collected_count(cell, size);
  }
  return list;
}

static size_t text_size(GcWord text, size_t most) {
  return text == 0 ? 0 : strnlen((const char *)text, most) + 1;
}

static size_t wide_text_size(GcWord text) {
  return (wcslen((const wchar_t *)text) + 1) * sizeof(wchar_t);
}

/* clang-format off */
#define WITH_DEBUG_FORM(name, size) ALLOCATES(GC_##name, size) ALLOCATES(GC_debug_##name, size)
WITH_DEBUG_FORM(malloc, a)
WITH_DEBUG_FORM(malloc_atomic, a)
WITH_DEBUG_FORM(malloc_atomic_ignore_off_page, a)
WITH_DEBUG_FORM(malloc_atomic_uncollectable, a)
WITH_DEBUG_FORM(malloc_ignore_off_page, a)
WITH_DEBUG_FORM(malloc_stubborn, a)
WITH_DEBUG_FORM(malloc_uncollectable, a)
WITH_DEBUG_FORM(gcj_malloc, a)
WITH_DEBUG_FORM(generic_or_special_malloc, a)
WITH_DEBUG_FORM(strdup, text_size(a, PTRDIFF_MAX))
WITH_DEBUG_FORM(strndup, text_size(a, b))
WITH_DEBUG_FORM(wcsdup, wide_text_size(a))
ALLOCATES(GC_calloc_explicitly_typed, a * b)
ALLOCATES(GC_debug_malloc_replacement, a)
ALLOCATES(GC_finalized_malloc, a)
ALLOCATES(GC_gcj_malloc_ignore_off_page, a)
ALLOCATES(GC_generic_malloc, a)
ALLOCATES(GC_generic_malloc_ignore_off_page, a)
ALLOCATES(GC_generic_malloc_uncollectable, a)
ALLOCATES(GC_malloc_explicitly_typed, a)
ALLOCATES(GC_malloc_explicitly_typed_ignore_off_page, a)
ALLOCATES(GC_malloc_kind, a)
ALLOCATES(GC_malloc_kind_global, a)
ALLOCATES(GC_memalign, b)
RESIZES(GC_realloc)
RESIZES(GC_debug_realloc)
RESIZES(GC_debug_realloc_replacement)
FREES(GC_free)
FREES(GC_debug_free)

INTERPOSE(GC_posix_memalign,
          void *error = CALL();
          collected_count((int)(GcWord)error == 0 ? *(void **)a : NULL, c);
          return error)
INTERPOSE(GC_malloc_many, return count_list(CALL(), a))
INTERPOSE(GC_generic_malloc_many, CALL(); return count_list(*(void **)c, a))

INTERPOSE(GC_add_roots, CALL(); census_add_root(a, b); return NULL)
INTERPOSE(GC_remove_roots, CALL(); census_remove_roots(a, b); return NULL)
INTERPOSE(GC_clear_roots, CALL(); census_remove_roots(0, UINTPTR_MAX); return NULL)

/* The collector keeps calling the profiler, which calls the program's function in its turn. */
INTERPOSE(GC_set_on_collection_event,
          collected_set_listener((GC_on_collection_event_proc)a); return NULL)
INTERPOSE(GC_get_on_collection_event, return collected_listener())
/* clang-format on */
