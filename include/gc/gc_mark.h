/* For language runtimes: kinds of object with their own layout, and hooks into marking.
 * A call whose name ends in _inner is for callers that hold the collector's lock. */
#ifndef GC_MARK_H
#define GC_MARK_H

#include "gc.h"

GC_BEGIN_DECLARATIONS

/* ---- Descriptors ----
 * A descriptor is a word that says where an object's pointers are. Its low bits give its form. */

#define GC_DS_TAG_BITS 2
#define GC_DS_TAGS 3
/* The descriptor is the number of leading bytes to search. */
#define GC_DS_LENGTH 0
/* One bit a word, with the highest bit for the object's first word. */
#define GC_DS_BITMAP 1
/* A mark procedure finds the pointers; see GC_MAKE_PROC. */
#define GC_DS_PROC 2
/* The real descriptor is at this offset in the object. A negative value means that it is in the
 * structure that the object's first word points to, at -offset - GC_INDIR_PER_OBJ_BIAS. */
#define GC_DS_PER_OBJECT 3
#define GC_INDIR_PER_OBJ_BIAS 0x10

#define GC_LOG_MAX_MARK_PROCS 6
#define GC_MAX_MARK_PROCS (1 << GC_LOG_MAX_MARK_PROCS)
/* GC_new_proc hands out no index below this. */
#define GC_RESERVED_MARK_PROCS 8
#define GC_GCJ_RESERVED_MARK_PROC_INDEX 0
#define GC_MAKE_PROC(index, environment)                                                           \
  (GC_DS_PROC | (index) << GC_DS_TAG_BITS |                                                        \
   (environment) << (GC_DS_TAG_BITS + GC_LOG_MAX_MARK_PROCS))

/* ---- Mark procedures ---- */

#if defined(GC_BUILD) || defined(NOT_GCBUILD)
struct GC_ms_entry;
#else
struct GC_ms_entry {
  void *opaque;
};
#endif

/* Passes each of the object's pointers to GC_MARK_AND_PUSH, threading `top` through the calls, and
 * returns the last result. It runs while the client's threads are stopped, perhaps on several
 * marker threads at once, and may be given an object that is still all zero. */
typedef struct GC_ms_entry *(*GC_mark_proc)(GC_word *object, struct GC_ms_entry *top,
                                            struct GC_ms_entry *limit, GC_word environment);
/* How much libgc asks a procedure to cover in one call. Croft takes any amount. */
#define GC_PROC_BYTES 100

GC_API unsigned GC_new_proc(GC_mark_proc procedure);
GC_API unsigned GC_new_proc_inner(GC_mark_proc procedure);

/* Every object lies between these two. */
GC_API void *GC_least_plausible_heap_addr;
GC_API void *GC_greatest_plausible_heap_addr;
GC_API struct GC_ms_entry *GC_mark_and_push(void *candidate, struct GC_ms_entry *top,
                                            struct GC_ms_entry *limit, void **source);
#define GC_MARK_AND_PUSH(candidate, top, limit, source)                                            \
  ((GC_word)(candidate) < (GC_word)GC_least_plausible_heap_addr ||                                 \
           (GC_word)(candidate) > (GC_word)GC_greatest_plausible_heap_addr                         \
       ? (top)                                                                                     \
       : GC_mark_and_push(candidate, top, limit, source))

/* For mark procedures too: a range of words, and memory that a descriptor describes. */
GC_API struct GC_ms_entry *GC_ms_push_all(void *start, void *end, struct GC_ms_entry *top,
                                          struct GC_ms_entry *limit);
GC_API struct GC_ms_entry *GC_ms_push_obj_descr(void *object, GC_word descriptor,
                                                struct GC_ms_entry *top, struct GC_ms_entry *limit);

/* As GC_init_gcj_malloc in <gc/gc_gcj.h>. The offset must be GC_GCJ_MARK_DESCR_OFFSET. */
GC_API void GC_init_gcj_malloc_mp(unsigned index, GC_mark_proc procedure, size_t descriptor_offset);

/* Pointers carry no tags: any mask but all ones, or any shift but zero, ends the process. */
GC_API void GC_set_pointer_mask(GC_word mask);
GC_API GC_word GC_get_pointer_mask(void);
GC_API void GC_set_pointer_shift(unsigned bits);
GC_API unsigned GC_get_pointer_shift(void);

/* ---- Kinds ---- */

GC_API void **GC_new_free_list(void);
GC_API void **GC_new_free_list_inner(void);
/* With `add_size`, each object's size is added to the descriptor. With `clear`, objects start as
 * zero, which any kind that is searched needs. */
GC_API unsigned GC_new_kind(void **free_list, GC_word descriptor, int add_size, int clear);
GC_API unsigned GC_new_kind_inner(void **free_list, GC_word descriptor, int add_size, int clear);

GC_ALLOCATES void *GC_generic_malloc(size_t size, int kind);
GC_ALLOCATES void *GC_generic_malloc_ignore_off_page(size_t size, int kind);
GC_ALLOCATES void *GC_generic_malloc_uncollectable(size_t size, int kind);
/* Takes any kind that GC_get_kind_and_size returns, the uncollectable ones included. */
GC_ALLOCATES void *GC_generic_or_special_malloc(size_t size, int kind);
GC_ALLOCATES void *GC_debug_generic_or_special_malloc(size_t size, int kind, const char *file,
                                                      int line);
GC_ALLOCATES void *GC_debug_generic_malloc(size_t size, int kind, const char *file, int line);
#define GC_GENERIC_MALLOC(size, kind) GC_ALLOCATE_2(generic_malloc, size, kind)
#define GC_GENERIC_OR_SPECIAL_MALLOC(size, kind)                                                   \
  GC_ALLOCATE_2(generic_or_special_malloc, size, kind)
/* `size` may be null. */
GC_API int GC_get_kind_and_size(const void *object, size_t *size);

/* Names an object's type in a leak report, in fewer than GC_TYPE_DESCR_LEN characters. */
#define GC_TYPE_DESCR_LEN 40
typedef void (*GC_describe_type_fn)(void *object, char *name);
GC_API void GC_register_describe_type_fn(int kind, GC_describe_type_fn describe);

/* The distance from GC_base of a debug object to the client's pointer: zero in Croft. */
GC_API GC_ATTR_CONST size_t GC_get_debug_header_size(void);
GC_API size_t GC_debug_header_size;
#define GC_USR_PTR_FROM_BASE(base) ((void *)((char *)(base) + GC_get_debug_header_size()))

/* ---- Hooks ----
 * Both are locked, and run once for each pause that scans the roots, on the thread that leads it:
 * the start callback before the other threads stop, the other-roots hook after. A new hook should
 * call the one that it replaces. */

typedef void (*GC_start_callback_proc)(void);
GC_API void GC_set_start_callback(GC_start_callback_proc callback);
GC_API GC_start_callback_proc GC_get_start_callback(void);
typedef void (*GC_push_other_roots_proc)(void);
GC_API void GC_set_push_other_roots(GC_push_other_roots_proc hook);
GC_API GC_push_other_roots_proc GC_get_push_other_roots(void);

/* For the other-roots hook. The eager form reads the range at once, and treats it as a stack. */
GC_API void GC_push_all(void *start, void *end);
GC_API void GC_push_all_eager(void *start, void *end);
GC_API void GC_push_conditional(void *start, void *end, int even_if_unwritten);
GC_API void GC_push_finalizer_structures(void);
GC_API void GC_push_obj_descr(void *object, GC_word descriptor);

/* Locked. Called as a mark procedure is, when all that the roots lead to is marked, and again after
 * each call that pushes more. With GC_is_marked, it can give a client ephemerons. */
typedef struct GC_ms_entry *(*GC_on_mark_stack_empty_proc)(struct GC_ms_entry *top,
                                                           struct GC_ms_entry *limit);
GC_API void GC_set_on_mark_stack_empty(GC_on_mark_stack_empty_proc hook);
GC_API GC_on_mark_stack_empty_proc GC_get_on_mark_stack_empty(void);

/* Gives `push` the calling thread's stack, up to `base` and with its registers. The range is good
 * only during that call, as the hint says. `cold_frame` is ignored. */
#define GC_CUSTOM_PUSH_HINT_EAGER 1U
typedef void (*GC_custom_push_proc)(void **start, void **end, void *data, unsigned hint);
GC_API void GC_custom_push_regs_and_stack(GC_custom_push_proc push, void *data,
                                          const struct GC_stack_base *base, void *cold_frame);

/* ---- Marks ----
 * All need the lock, and the start of an object. */

GC_API int GC_is_marked(const void *object);
/* Keeps the object through this collection without searching it. */
GC_API void GC_set_mark_bit(const void *object);
GC_API void GC_clear_mark_bit(const void *object);
/* Visits the survivors of the last collection. */
typedef void (*GC_reachable_object_proc)(void *object, size_t size, void *data);
GC_API void GC_enumerate_reachable_objects_inner(GC_reachable_object_proc visit, void *data);

/* Whether the address is in the writable data of a loaded program or library. */
GC_API int GC_is_tmp_root(void *address);
/* Zeroes some of the unused stack, where stale pointers linger, and returns its argument. */
GC_API void *GC_clear_stack(void *result);

/* ---- Blocks ----
 * A block is a run of pages with objects of one size and kind. All but the first need the lock. */

struct GC_hblk_s;
/* The size of those pages. */
GC_API GC_ATTR_CONST size_t GC_get_hblk_size(void);
typedef void (*GC_walk_hblk_fn)(struct GC_hblk_s *block, void *data);
/* Visits runs of free pages. `size_group` grows by one with each doubling of the length. */
typedef void (*GC_walk_free_blk_fn)(struct GC_hblk_s *run, int size_group, void *data);
GC_API void GC_iterate_free_hblks(GC_walk_free_blk_fn visit, void *data);
GC_API unsigned GC_count_set_marks_in_hblk(const void *address);
/* libgc 8.2's private header, which a few clients include, has other types for these two. */
#ifndef GC_PRIVATE_H
GC_API void GC_apply_to_all_blocks(GC_walk_hblk_fn visit, void *data);
/* The page after the last one in this range that a stray word points to, or null. */
GC_API struct GC_hblk_s *GC_is_black_listed(struct GC_hblk_s *start, size_t size);
#endif

GC_END_DECLARATIONS

#endif
