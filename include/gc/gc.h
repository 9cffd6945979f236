/* Croft's conservative garbage collector, under the names and types of libgc 8.2, and with
 * those that its next release adds.
 *
 * Allocate with GC_MALLOC and never free: an object lasts while a register, a stack, static or
 * thread-local data, or another such object points to it. Objects never move, and are aligned to
 * 16 bytes. Memory from malloc is not searched for pointers.
 *
 * Define GC_THREADS first in a program with threads, and GC_DEBUG to have the upper-case macros
 * record where each object was allocated.
 *
 * "Locked", of a callback, means that it runs under the collector's lock: it must not allocate,
 * nor call anything here that takes the lock. */
#ifndef GC_H
#define GC_H

#include "gc_config_macros.h"
#include "gc_version.h"

GC_BEGIN_DECLARATIONS

typedef unsigned long GC_word;
typedef long GC_signed_word;
typedef GC_word GC_uintptr_t;
typedef void *GC_PTR;
typedef void *(*GC_fn_type)(void *data);

/* Results of the calls that register something. */
#define GC_SUCCESS 0
#define GC_DUPLICATE 1
#define GC_NO_MEMORY 2
#define GC_NO_THREADS 2
#define GC_UNIMPLEMENTED 3
#define GC_NOT_FOUND 4

/* ---- Starting ---- */

/* The first allocation does this too. GC_INIT() also applies the compile-time settings. */
GC_API void GC_init(void);
GC_API int GC_is_init_called(void);
GC_API void GC_deinit(void);
/* One byte each for major, minor and micro, the last one lowest. */
GC_API unsigned GC_get_version(void);
/* Croft's own, such as "0.3.0". No other libgc has this call. */
GC_API const char *GC_croft_version(void);

/* ---- Allocating ----
 * When memory runs out, each call returns what the out-of-memory function returns. */

/* Zeroed, and searched for pointers. */
GC_ALLOCATES void *GC_malloc(size_t size);
/* Neither zeroed nor searched. */
GC_ALLOCATES void *GC_malloc_atomic(size_t size);
/* These two last until GC_free. The first is a root. */
GC_ALLOCATES void *GC_malloc_uncollectable(size_t size);
GC_ALLOCATES void *GC_malloc_atomic_uncollectable(size_t size);
/* The caller promises to keep a pointer into the object's first few hundred bytes. */
GC_ALLOCATES void *GC_malloc_ignore_off_page(size_t size);
GC_ALLOCATES void *GC_malloc_atomic_ignore_off_page(size_t size);
GC_API GC_ATTR_MALLOC void *GC_memalign(size_t alignment, size_t size);
GC_API int GC_posix_memalign(void **result, size_t alignment, size_t size);
/* Aligned to a page. The second also rounds the size up to whole pages. */
GC_ALLOCATES void *GC_valloc(size_t size);
GC_API GC_ATTR_MALLOC void *GC_pvalloc(size_t size);
GC_API GC_ATTR_MALLOC wchar_t *GC_wcsdup(const wchar_t *text);
GC_API GC_ATTR_MALLOC char *GC_strdup(const char *text);
GC_API GC_ATTR_MALLOC char *GC_strndup(const char *text, size_t limit);
/* A list of GC_malloc objects, linked through GC_NEXT. Clear the link before using one. */
GC_API GC_ATTR_MALLOC void *GC_malloc_many(size_t size);
#define GC_NEXT(object) (*(void **)(object))

/* The result is of the same kind as `object`. */
GC_API void *GC_realloc(void *object, size_t size);
GC_API void GC_free(void *object);
/* As GC_realloc, but frees the object if that fails. */
GC_API void *GC_reallocf(void *object, size_t size);
/* As GC_free, after zeroing up to `size` bytes. */
GC_API void GC_freezero(void *object, size_t size);

/* The start of the object that contains `address`, or null outside the heap. */
GC_API void *GC_base(void *address);
#define GC_base_C(address) ((const void *)GC_base(GC_CAST_AWAY_CONST_PVOID(address)))
/* The usable size, which may exceed what was asked for. */
GC_API size_t GC_size(const void *object);
GC_API int GC_is_heap_ptr(const void *address);

/* Runs without the lock, so it may collect, allocate, throw or jump away. */
typedef void *(*GC_oom_func)(size_t size);
GC_API void GC_set_oom_fn(GC_oom_func function);
GC_API GC_oom_func GC_get_oom_fn(void);
GC_API void GC_abort_on_oom(void);

/* ---- What counts as a pointer, and where the search starts ---- */

/* Set before the first allocation. On, any address in an object or just past it keeps it alive.
 * Off, that holds for stacks and registers only, and elsewhere for registered offsets. */
GC_API void GC_set_all_interior_pointers(int on);
GC_API int GC_get_all_interior_pointers(void);
GC_API void GC_register_displacement(size_t offset);

/* Ranges include `start` and exclude `end`. */
GC_API void GC_add_roots(void *start, void *end);
/* Forgets the added ranges that lie wholly inside this one. */
GC_API void GC_remove_roots(void *start, void *end);
GC_API void GC_clear_roots(void);
GC_API void GC_exclude_static_roots(void *start, void *end);
GC_API void GC_clear_exclusion_table(void);
/* On, the static data of the program and its libraries is not searched. */
GC_API void GC_set_no_dls(int on);
GC_API int GC_get_no_dls(void);
/* Locked. Returns whether to search this segment of the named library. */
typedef int (*GC_has_static_roots_func)(const char *library, void *start, size_t size);
GC_API void GC_register_has_static_roots_callback(GC_has_static_roots_func filter);

/* Stops the compiler from dropping its last copy of `pointer` before this point. */
#define GC_reachable_here(pointer) __asm__ __volatile__("" : : "g"(pointer) : "memory")
GC_API void GC_noop1(GC_word value);
GC_API void GC_noop1_ptr(volatile void *pointer);

/* A hidden pointer keeps nothing alive. Reveal one only inside GC_call_with_alloc_lock. */
typedef GC_word GC_hidden_pointer;
#define GC_HIDE_POINTER(pointer) (~(GC_hidden_pointer)(pointer))
#define GC_REVEAL_POINTER(hidden) ((void *)~(GC_hidden_pointer)(hidden))
/* These two leave null as it is. */
#define GC_HIDE_NZ_POINTER(pointer) (0 - (GC_hidden_pointer)(pointer))
#define GC_REVEAL_NZ_POINTER(hidden) ((void *)GC_HIDE_NZ_POINTER(hidden))
#if defined(GC_I_HIDE_POINTERS) || defined(I_HIDE_POINTERS)
#define HIDE_POINTER(pointer) GC_HIDE_POINTER(pointer)
#define REVEAL_POINTER(hidden) GC_REVEAL_POINTER(hidden)
#endif

/* ---- Collecting ---- */

/* Always a full collection. The second also returns all free pages to the system. */
GC_API void GC_gcollect(void);
GC_API void GC_gcollect_and_unmap(void);
GC_API void GC_set_force_unmap_on_gcollect(int on);
GC_API int GC_get_force_unmap_on_gcollect(void);

/* Locked. A non-zero result abandons the collection in progress. */
typedef int (*GC_stop_func)(void);
/* Returns whether the collection finished. */
GC_API int GC_try_to_collect(GC_stop_func should_stop);
GC_API void GC_set_stop_func(GC_stop_func should_stop);
GC_API GC_stop_func GC_get_stop_func(void);

/* These nest. While disabled, even GC_gcollect does nothing. */
GC_API void GC_disable(void);
GC_API void GC_enable(void);
GC_API int GC_is_disabled(void);
/* As GC_disable, once any collection that is under way has ended. */
GC_API void GC_finish_and_disable(void);
/* On, only an explicit call collects. */
GC_API void GC_set_disable_automatic_collection(int on);
GC_API int GC_get_disable_automatic_collection(void);

/* On, unreachable objects that were never freed are reported as leaks. */
GC_API void GC_set_find_leak(int on);
GC_API int GC_get_find_leak(void);

/* ---- Short pauses ---- */

GC_API void GC_enable_incremental(void);
GC_API int GC_is_incremental_mode(void);
GC_API void GC_start_incremental_collection(void);
/* Does a small step of a collection that is due, and returns whether more remains. */
GC_API int GC_collect_a_little(void);

/* The pause to aim for, in milliseconds. GC_TIME_UNLIMITED asks for generations alone. */
#define GC_TIME_UNLIMITED 999999
struct GC_timeval_s {
  unsigned long tv_ms;
  unsigned long tv_nsec; /* less than a millisecond */
};
GC_API void GC_set_time_limit(unsigned long milliseconds);
GC_API unsigned long GC_get_time_limit(void);
GC_API void GC_set_time_limit_tv(struct GC_timeval_s limit);
GC_API struct GC_timeval_s GC_get_time_limit_tv(void);
/* How many minor collections may come between two full ones. */
GC_API void GC_set_full_freq(int minors);
GC_API int GC_get_full_freq(void);

/* On, the client reports every store of a pointer into the heap, with one of the next two calls.
 * Set it before GC_enable_incremental. */
GC_API void GC_set_manual_vdb_allowed(int on);
GC_API int GC_get_manual_vdb_allowed(void);
GC_API void GC_end_stubborn_change(const void *written);
GC_API void GC_ptr_store_and_dirty(void *place, const void *value);

/* The ways to learn of writes, as bits: those that Croft has, and the one that short pauses use.
 * That is GC_VDB_NONE if they were not asked for, and GC_VDB_DEFAULT if they cannot be had. */
#define GC_VDB_NONE 0
#define GC_VDB_MPROTECT 0x1
#define GC_VDB_MANUAL 0x2
#define GC_VDB_DEFAULT 0x4
#define GC_VDB_GWW 0x8
#define GC_VDB_PROC 0x20
#define GC_VDB_SOFT 0x40
#define GC_VDB_UFFDWP 0x80
GC_API unsigned GC_get_supported_vdbs(void);
GC_API unsigned GC_get_actual_vdb(void);
/* Off, no page is ever protected, whatever CROFT_OPTIONS says. Set before GC_enable_incremental. */
GC_API void GC_set_mprotect_vdb_allowed(int on);
GC_API int GC_get_mprotect_vdb_allowed(void);

/* Which memory a system call may fail to write to: none, unless gc_tracking=protect is set. */
#define GC_PROTECTS_NONE 0
#define GC_PROTECTS_POINTER_HEAP 1
#define GC_PROTECTS_PTRFREE_HEAP 2
#define GC_PROTECTS_STATIC_DATA 4
#define GC_PROTECTS_STACK 8
GC_API int GC_incremental_protection_needs(void);

/* ---- The size of the heap ---- */

/* A larger divisor gives a smaller heap and more collections. */
GC_API void GC_set_free_space_divisor(GC_word divisor);
GC_API GC_word GC_get_free_space_divisor(void);
/* The least to allocate between two collections. */
GC_API void GC_set_min_bytes_allocd(size_t bytes);
GC_API size_t GC_get_min_bytes_allocd(void);
/* Grows the heap ahead of need, and returns whether it could. */
GC_API int GC_expand_hp(size_t bytes);
/* Zero means no limit. */
GC_API void GC_set_max_heap_size(GC_word bytes);
/* On, the heap grows only when a collection did not make room. */
GC_API void GC_set_dont_expand(int on);
GC_API int GC_get_dont_expand(void);
/* How many more collections to try before the out-of-memory function. */
GC_API void GC_set_max_retries(GC_word retries);
GC_API GC_word GC_get_max_retries(void);
/* Set before GC_init. On, code in the heap can run. */
GC_API void GC_set_pages_executable(int on);
GC_API int GC_get_pages_executable(void);

/* ---- Finalizers ----
 * Each call replaces the object's finalizer (null removes it), and stores the previous one through
 * the last two arguments unless they are null. `data` stays alive until the finalizer has run. */

typedef void (*GC_finalization_proc)(void *object, void *data);
/* Runs only once no other finalizable object leads here, so never in a cycle. */
GC_API void GC_register_finalizer(void *object, GC_finalization_proc finalizer, void *data,
                                  GC_finalization_proc *old_finalizer, void **old_data);
/* The same, but the object's pointers to itself are no cycle. */
GC_API void GC_register_finalizer_ignore_self(void *object, GC_finalization_proc finalizer,
                                              void *data, GC_finalization_proc *old_finalizer,
                                              void **old_data);
/* The object holds up no other finalizer. */
GC_API void GC_register_finalizer_no_order(void *object, GC_finalization_proc finalizer, void *data,
                                           GC_finalization_proc *old_finalizer, void **old_data);
/* Waits even for no-order objects that lead here. Needs Java finalization. */
GC_API void GC_register_finalizer_unreachable(void *object, GC_finalization_proc finalizer,
                                              void *data, GC_finalization_proc *old_finalizer,
                                              void **old_data);

/* On, whatever a no-order object points to stays intact for its finalizer. */
GC_API void GC_set_java_finalization(int on);
GC_API int GC_get_java_finalization(void);
/* On, finalizers run only from GC_invoke_finalizers, and the notifier says when some are due. */
GC_API void GC_set_finalize_on_demand(int on);
GC_API int GC_get_finalize_on_demand(void);
typedef void (*GC_finalizer_notifier_proc)(void);
GC_API void GC_set_finalizer_notifier(GC_finalizer_notifier_proc notifier);
GC_API GC_finalizer_notifier_proc GC_get_finalizer_notifier(void);
GC_API int GC_should_invoke_finalizers(void);
/* Returns how many ran. */
GC_API int GC_invoke_finalizers(void);
/* The most that one such call runs. Zero, to which GC_finalize_all resets it, means all. */
GC_API void GC_set_interrupt_finalizers(unsigned most);
GC_API unsigned GC_get_interrupt_finalizers(void);
/* Locked. Told of each object whose finalizer becomes due. */
typedef void (*GC_await_finalize_proc)(void *object);
GC_API void GC_set_await_finalize_proc(GC_await_finalize_proc observer);
GC_API GC_await_finalize_proc GC_get_await_finalize_proc(void);

/* ---- Weak references ----
 * The collector stores null in `*link` when `object` dies: in a short link before finalizers can
 * revive the object, in a long one only if none does. Keep the link where it is not searched, or
 * hide its value. Unregistering returns whether the link was registered. */

GC_API int GC_general_register_disappearing_link(void **link, const void *object);
/* The object is the one that contains the link. */
GC_API int GC_register_disappearing_link(void **link);
GC_API int GC_move_disappearing_link(void **link, void **new_link);
GC_API int GC_unregister_disappearing_link(void **link);
GC_API int GC_register_long_link(void **link, const void *object);
GC_API int GC_move_long_link(void **link, void **new_link);
GC_API int GC_unregister_long_link(void **link);

/* A toggle reference is strong or weak as its (locked) callback says before each collection. */
typedef enum { GC_TOGGLE_REF_DROP, GC_TOGGLE_REF_STRONG, GC_TOGGLE_REF_WEAK } GC_ToggleRefStatus;
typedef GC_ToggleRefStatus (*GC_toggleref_func)(void *object);
GC_API void GC_set_toggleref_func(GC_toggleref_func decide);
GC_API GC_toggleref_func GC_get_toggleref_func(void);
GC_API int GC_toggleref_add(void *object, int is_strong);

/* ---- Threads and stacks ---- */

struct GC_stack_base {
  void *mem_base; /* the stack's highest address */
};
GC_API int GC_get_stack_base(struct GC_stack_base *base);
typedef void *(*GC_stack_base_func)(struct GC_stack_base *base, void *data);
GC_API void *GC_call_with_stack_base(GC_stack_base_func function, void *data);

/* For a thread that GC_pthread_create did not start. It must unregister before it ends. */
GC_API void GC_allow_register_threads(void);
GC_API int GC_register_my_thread(const struct GC_stack_base *base);
GC_API int GC_unregister_my_thread(void);
GC_API int GC_thread_is_registered(void);
GC_API void GC_register_altstack(void *stack, GC_word stack_size, void *signal_stack,
                                 GC_word signal_stack_size);

/* For fibers. The first returns the thread's handle; call the second with the lock held, and with
 * a null handle for the calling thread. */
GC_API void *GC_get_my_stackbottom(struct GC_stack_base *base);
GC_API void GC_set_stackbottom(void *thread, const struct GC_stack_base *base);
/* Locked. May move a stopped thread's stack pointer back into that thread's own stack. */
typedef void (*GC_sp_corrector_proc)(void **stack_pointer, void *pthread);
GC_API void GC_set_sp_corrector(GC_sp_corrector_proc corrector);
GC_API GC_sp_corrector_proc GC_get_sp_corrector(void);

/* `function` leaves the heap alone, and in return is never interrupted by a collection. Inside it,
 * GC_call_with_gc_active lifts both for a while. The two nest. */
GC_API void *GC_do_blocking(GC_fn_type function, void *data);
GC_API void *GC_call_with_gc_active(GC_fn_type function, void *data);

/* No collection runs, and no link is cleared, while the lock is held. */
GC_API void *GC_call_with_alloc_lock(GC_fn_type function, void *data);
GC_API void *GC_call_with_reader_lock(GC_fn_type function, void *data, int publishes);
#ifdef GC_THREADS
GC_API void GC_alloc_lock(void);
GC_API void GC_alloc_unlock(void);
#else
#define GC_alloc_lock() ((void)0)
#define GC_alloc_unlock() ((void)0)
#endif
/* The first takes the lock and stops every other registered thread; the second undoes that. */
GC_API void GC_stop_world_external(void);
GC_API void GC_start_world_external(void);

/* Set before GC_init. A registered thread must leave the suspend signal unblocked. */
GC_API void GC_set_suspend_signal(int number);
GC_API int GC_get_suspend_signal(void);
GC_API void GC_set_thr_restart_signal(int number);
GC_API int GC_get_thr_restart_signal(void);

/* The count includes the collecting thread, and zero lets the collector choose. GC_get_parallel
 * leaves that thread out. */
GC_API void GC_set_markers_count(unsigned count);
GC_API int GC_get_parallel(void);
GC_API void GC_start_mark_threads(void);

/* Set before GC_init. With -1, the client itself makes the three calls around fork. */
GC_API void GC_set_handle_fork(int mode);
GC_API void GC_atfork_prepare(void);
GC_API void GC_atfork_parent(void);
GC_API void GC_atfork_child(void);

/* ---- Statistics and events ---- */

GC_API GC_word GC_get_gc_no(void);
/* The heap's size and its free part both leave out what has gone back to the system. */
GC_API size_t GC_get_heap_size(void);
GC_API size_t GC_get_free_bytes(void);
GC_API size_t GC_get_unmapped_bytes(void);
GC_API size_t GC_get_memory_use(void);
GC_API size_t GC_get_obtained_from_os_bytes(void);
GC_API size_t GC_get_total_bytes(void);
GC_API size_t GC_get_bytes_since_gc(void);
GC_API size_t GC_get_expl_freed_bytes_since_gc(void);
/* Five of the above, read at one moment. Any argument may be null. */
GC_API void GC_get_heap_usage_safe(GC_word *heap_size, GC_word *free_bytes, GC_word *unmapped_bytes,
                                   GC_word *bytes_since_gc, GC_word *total_bytes);

struct GC_prof_stats_s {
  GC_word heapsize_full;   /* with unmapped_bytes */
  GC_word free_bytes_full; /* with unmapped_bytes */
  GC_word unmapped_bytes;
  GC_word bytes_allocd_since_gc;
  GC_word allocd_bytes_before_gc;
  GC_word non_gc_bytes;
  GC_word gc_no;
  GC_word markers_m1; /* as GC_get_parallel */
  GC_word bytes_reclaimed_since_gc;
  GC_word reclaimed_bytes_before_gc;
  GC_word expl_freed_bytes_since_gc;
  GC_word obtained_from_os_bytes;
};
/* Writes `size` bytes, and returns how many of them it had figures for. The second form is for
 * callers that hold the lock. */
GC_API size_t GC_get_prof_stats(struct GC_prof_stats_s *stats, size_t size);
GC_API size_t GC_get_prof_stats_unsafe(struct GC_prof_stats_s *stats, size_t size);

/* Milliseconds in full collections since the first of these calls. */
GC_API void GC_start_performance_measurement(void);
GC_API unsigned long GC_get_full_gc_total_time(void);
/* The nanoseconds that it leaves over. */
GC_API unsigned long GC_get_full_gc_total_ns_frac(void);
/* Milliseconds in pauses, and the nanoseconds of the mean one. */
GC_API unsigned long GC_get_stopped_mark_total_time(void);
GC_API unsigned long GC_get_avg_stopped_mark_time_ns(void);
/* The cell size that serves a small request, or (size_t)-1 for any other. */
GC_API size_t GC_get_size_map_at(int size);

typedef enum {
  GC_EVENT_START,
  GC_EVENT_MARK_START,
  GC_EVENT_MARK_END,
  GC_EVENT_RECLAIM_START,
  GC_EVENT_RECLAIM_END,
  GC_EVENT_END,
  GC_EVENT_PRE_STOP_WORLD,
  GC_EVENT_POST_STOP_WORLD,
  GC_EVENT_PRE_START_WORLD,
  GC_EVENT_POST_START_WORLD,
  GC_EVENT_THREAD_SUSPENDED,
  GC_EVENT_THREAD_UNSUSPENDED
} GC_EventType;

/* All four observers are locked. */
typedef void (*GC_on_collection_event_proc)(GC_EventType event);
GC_API void GC_set_on_collection_event(GC_on_collection_event_proc observer);
GC_API GC_on_collection_event_proc GC_get_on_collection_event(void);
typedef void (*GC_on_thread_event_proc)(GC_EventType event, void *pthread);
GC_API void GC_set_on_thread_event(GC_on_thread_event_proc observer);
GC_API GC_on_thread_event_proc GC_get_on_thread_event(void);
typedef void (*GC_on_heap_resize_proc)(GC_word heap_size);
GC_API void GC_set_on_heap_resize(GC_on_heap_resize_proc observer);
GC_API GC_on_heap_resize_proc GC_get_on_heap_resize(void);
/* Told of address space that the heap has mapped, or with a null start of a failure to. */
typedef void (*GC_on_os_get_mem_proc)(void *start, size_t size);
GC_API void GC_set_on_os_get_mem(GC_on_os_get_mem_proc observer);
GC_API GC_on_os_get_mem_proc GC_get_on_os_get_mem(void);

/* Needs the lock. Visits each of the heap's mappings as a whole, and then its parts in order. */
typedef enum {
  GC_HEAP_SECTION_TYPE_FREE,
  GC_HEAP_SECTION_TYPE_PADDING, /* never given */
  GC_HEAP_SECTION_TYPE_USED,
  GC_HEAP_SECTION_TYPE_UNMAPPED,
  GC_HEAP_SECTION_TYPE_FORWARDING, /* never given */
  GC_HEAP_SECTION_TYPE_WHOLE_SECT
} GC_heap_section_type;
typedef void (*GC_heap_section_proc)(void *start, void *end, GC_heap_section_type type, void *data);
GC_API void GC_foreach_heap_section_inner(GC_heap_section_proc visit, void *data);

/* ---- Messages ---- */

/* `format` is a printf format that lasts for ever and takes the one argument. */
typedef void (*GC_warn_proc)(char *format, GC_word argument);
GC_API void GC_set_warn_proc(GC_warn_proc warn);
GC_API GC_warn_proc GC_get_warn_proc(void);
GC_API void GC_ignore_warn_proc(char *format, GC_word argument);
/* Hears of a fatal error just before the process ends. The message may be null. */
typedef void (*GC_abort_func)(const char *message);
GC_API void GC_set_abort_func(GC_abort_func function);
GC_API GC_abort_func GC_get_abort_func(void);
GC_API void GC_set_log_fd(int descriptor);

GC_END_DECLARATIONS

#include "gc_debug.h"
#include "gc_init.h"
#include "gc_legacy.h"

#ifdef GC_PTHREADS
#include "gc_pthread_redirects.h"
#endif

#endif
