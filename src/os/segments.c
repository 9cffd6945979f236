#include "os/segments.h"

#include "os/lock.h"
#include "os/memory.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Each thread has a vector, indexed by module, that points to its blocks. */
#if defined(__GLIBC__)
enum { VECTOR_ENTRY_WORDS = 2 };
#else
enum { VECTOR_ENTRY_WORDS = 1 };
#endif

/* Where the vector's address is kept, in words from the thread pointer. */
#if defined(__x86_64__)
enum { VECTOR_SLOT = 1, TLS_BELOW_POINTER = true };
#elif defined(__GLIBC__)
enum { VECTOR_SLOT = 0, TLS_BELOW_POINTER = false };
#else
enum { VECTOR_SLOT = -1, TLS_BELOW_POINTER = false };
#endif

typedef struct TlsModule {
  size_t number;
  size_t size;
} TlsModule;

/* glibc's static area around the thread pointer, with the thread's descriptor. Libraries that are
   loaded later may get a part of it, which no vector need mention. Set by segments_start. */
static size_t static_below, static_above;

#if defined(__GLIBC__)

/* The lock that dl_iterate_phdr takes, or NULL. Set by segments_start. */
static pthread_mutex_t *loader_lock;

static void learn_static_area(void) {
  void (*describe)(size_t *, size_t *) = dlsym(RTLD_DEFAULT, "_dl_get_tls_static_info");
  const uint32_t *descriptor = dlsym(RTLD_DEFAULT, "_thread_db_sizeof_pthread");
  if (describe != NULL && descriptor != NULL) {
    size_t size = 0;
    size_t alignment = 0;
    describe(&size, &alignment);
    static_below = TLS_BELOW_POINTER ? size - *descriptor : *descriptor;
    static_above = TLS_BELOW_POINTER ? *descriptor : size;
  }
}

static bool is_held_by_caller(const pthread_mutex_t *mutex) {
  return load_relaxed(&mutex->__data.__owner) == probe_thread_id();
}

typedef struct LockSearch {
  Span loader_data;
  pthread_mutex_t *candidate;
  unsigned depth;
} LockSearch;

static void see_if_depth_rose(void *context) {
  const LockSearch *search = context;
  if (search->candidate->__data.__count == search->depth + 1) {
    loader_lock = search->candidate;
  }
}

/* It is the one recursive mutex of ours whose count rises when dl_iterate_phdr is entered again. */
static void search_for_lock(void *context) {
  LockSearch *search = context;
  pid_t self = probe_thread_id();
  for (char *at = search->loader_data.start;
       at + sizeof(pthread_mutex_t) <= search->loader_data.end; at += sizeof(void *)) {
    search->candidate = (pthread_mutex_t *)at;
    if (load_relaxed(&search->candidate->__data.__owner) == self) {
      search->depth = search->candidate->__data.__count;
      segments_hold(see_if_depth_rose, search);
    }
  }
}

static void learn_loader_lock(void) {
  char *data = dlsym(RTLD_DEFAULT, "_rtld_global");
  Dl_info place;
  const ElfW(Sym) *symbol = NULL;
  if (data != NULL && dladdr1(data, &place, (void **)&symbol, RTLD_DL_SYMENT) && symbol != NULL) {
    segments_hold(search_for_lock, &(LockSearch){.loader_data = {data, data + symbol->st_size}});
  }
}

/* A constructor as well, because dlsym takes a lock that an allocating thread may not be able to.
 */
__attribute__((constructor)) void segments_start(void) {
  static bool started;
  if (!load_acquire(&started)) {
    learn_static_area();
    learn_loader_lock();
    if (loader_lock == NULL || static_above == 0) {
      dlerror();
    }
    store_release(&started, true);
  }
}

bool segments_are_held(void) {
  return loader_lock != NULL && is_held_by_caller(loader_lock);
}

/* The child of a fork inherits the lock as it was, without the thread that held it. */
static void free_if_orphaned(pthread_mutex_t *mutex) {
  int saved = errno;
  pid_t owner = load_relaxed(&mutex->__data.__owner);
  if (owner != 0 && syscall(SYS_tgkill, getpid(), owner, 0) != 0 && errno == ESRCH &&
      load_acquire(&mutex->__data.__owner) == owner) {
    *mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  }
  errno = saved;
}

bool segments_try_hold(uint64_t patience, void (*action)(void *context), void *context) {
  for (uint64_t since = 0; loader_lock != NULL && pthread_mutex_trylock(loader_lock) != 0;) {
    since = since != 0 ? since : os_now();
    if (os_now() - since > patience) {
      free_if_orphaned(loader_lock);
      return false;
    }
    os_nap();
  }
  segments_hold(action, context);
  if (loader_lock != NULL) {
    pthread_mutex_unlock(loader_lock);
  }
  return true;
}

#else

/* Other C libraries list all thread-local storage in the vector, and call back with no lock held.
 */
void segments_start(void) {}

bool segments_are_held(void) {
  return false;
}

bool segments_try_hold(uint64_t patience, void (*action)(void *context), void *context) {
  (void)patience;
  segments_hold(action, context);
  return true;
}

#endif

size_t segments_static_tls_size(void) {
  return static_below + static_above;
}

/* On x86-64 the header's first and third words point to itself, and the stack protector's guard
   is in it too. */
char *segments_imitate_tls(char *area) {
  enum { HEADER_WORDS = TLS_BELOW_POINTER ? 8 : 2 };
  char **header = (char **)(area + align_up(static_below, os_page_size()));
  memcpy(header, segments_thread_pointer(), HEADER_WORDS * sizeof *header);
  if (TLS_BELOW_POINTER) {
    header[0] = header[2] = (char *)header;
  }
  return (char *)header;
}

static Span static_area(char *thread_pointer) {
  return (Span){thread_pointer - static_below, thread_pointer + static_above};
}

typedef struct Holder {
  void (*action)(void *);
  void *context;
} Holder;

static int act_once(struct dl_phdr_info *module, size_t size, void *data) {
  (void)module, (void)size;
  const Holder *holder = data;
  holder->action(holder->context);
  return 1;
}

void segments_hold(void (*action)(void *context), void *context) {
  Holder holder = {action, context};
  dl_iterate_phdr(act_once, &holder);
}

typedef struct Listing {
  Segments *segments;
  SegmentFilter *filter;
} Listing;

static Span header_span(const struct dl_phdr_info *module, const ElfW(Phdr) * header) {
  char *start = (char *)(module->dlpi_addr + header->p_vaddr);
  return (Span){start, start + header->p_memsz};
}

static Span read_only_part(const struct dl_phdr_info *module) {
  for (size_t i = 0; i < module->dlpi_phnum; i++) {
    if (module->dlpi_phdr[i].p_type == PT_GNU_RELRO) {
      return header_span(module, &module->dlpi_phdr[i]);
    }
  }
  return (Span){0};
}

static bool add_span(Segments *segments, char *start, char *end) {
  if (start >= end) {
    return true;
  }
  Span *span = array_push(&segments->data, sizeof *span);
  if (span != NULL) {
    *span = (Span){start, end};
  }
  return span != NULL;
}

static bool add_data(const Listing *listing, const struct dl_phdr_info *module, Span span) {
  if (listing->filter != NULL &&
      !listing->filter(module->dlpi_name, span.start, (size_t)(span.end - span.start))) {
    return true;
  }
  Span fixed = read_only_part(module);
  if (fixed.end <= span.start || fixed.start >= span.end) {
    return add_span(listing->segments, span.start, span.end);
  }
  return add_span(listing->segments, span.start, fixed.start) &&
         add_span(listing->segments, fixed.end, span.end);
}

static bool add_tls(Segments *segments, const struct dl_phdr_info *module, size_t size) {
  if (size == 0 || span_contains(static_area(segments_thread_pointer()), module->dlpi_tls_data)) {
    return true;
  }
  TlsModule *entry = array_push(&segments->tls_modules, sizeof *entry);
  if (entry != NULL) {
    *entry = (TlsModule){module->dlpi_tls_modid, size};
  }
  return entry != NULL;
}

static int add_module(struct dl_phdr_info *module, size_t size, void *data) {
  (void)size;
  const Listing *listing = data;
  bool listed = true;
  listing->segments->unloads = module->dlpi_subs;
  for (size_t i = 0; listed && i < module->dlpi_phnum; i++) {
    const ElfW(Phdr) *header = &module->dlpi_phdr[i];
    if (header->p_type == PT_LOAD && (header->p_flags & PF_W) != 0) {
      listed = add_data(listing, module, header_span(module, header));
    } else if (header->p_type == PT_TLS) {
      listed = add_tls(listing->segments, module, header->p_memsz);
    }
  }
  return !listed;
}

bool segments_list(Segments *segments, SegmentFilter *filter) {
  segments->data.count = 0;
  segments->tls_modules.count = 0;
  Listing listing = {segments, filter};
  return dl_iterate_phdr(add_module, &listing) == 0;
}

static int has_unloaded_more(struct dl_phdr_info *module, size_t size, void *unloads) {
  (void)size;
  return module->dlpi_subs != *(uint64_t *)unloads ? 1 : -1;
}

bool segments_are_stale(const Segments *segments) {
  uint64_t unloads = segments->unloads;
  return dl_iterate_phdr(has_unloaded_more, &unloads) > 0;
}

static void visit_readable(Span span, SpanVisitor *visit, void *context) {
  if (span.start < span.end) {
    visit((Span){span.start, probe_readable_end(span)}, context);
  }
}

/* A thread brings its vector up to date only when it next uses it, so an entry may be missing,
   or describe the smaller block of a module that has gone. Hence every read is probed. */
void segments_visit_tls(const Segments *segments, char *thread_pointer, SpanVisitor *visit,
                        void *context) {
  visit(static_area(thread_pointer), context);
  char **vector = ((char ***)thread_pointer)[VECTOR_SLOT];
  const TlsModule *modules = segments->tls_modules.items;
  for (size_t i = 0; i < segments->tls_modules.count; i++) {
    char **entry = vector + modules[i].number * VECTOR_ENTRY_WORDS;
    Span slot = {(char *)entry, (char *)(entry + 1)};
    if (probe_readable_end(slot) == slot.end && *entry != NULL) {
      visit_readable((Span){*entry, (char *)((uintptr_t)*entry + modules[i].size)}, visit, context);
    }
  }
}
