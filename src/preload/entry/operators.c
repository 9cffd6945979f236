/* C++'s `new` and `delete`, in terms of the hooks, which learn which form the program used.
 *
 * The standard defines most forms by way of others, so that a program may replace just a few.
 * Calls between the forms therefore go by their exported names, and reach any replacement. */
#include "preload/entry/heaps.h"

#include "os/cxx.h"

#include <dlfcn.h>

/* Weak, or clang would bind the calls between them to this file. */
#define SYMBOL(name) __asm__(name) EXPORT __attribute__((weak))

typedef const struct NothrowTag *NothrowTag;

void *new_one(size_t size) SYMBOL("_Znwm");
void *new_array(size_t size) SYMBOL("_Znam");
void *new_one_aligned(size_t size, size_t alignment) SYMBOL("_ZnwmSt11align_val_t");
void *new_array_aligned(size_t size, size_t alignment) SYMBOL("_ZnamSt11align_val_t");
void delete_one(void *block) SYMBOL("_ZdlPv");
void delete_array(void *block) SYMBOL("_ZdaPv");
void delete_one_aligned(void *block, size_t alignment) SYMBOL("_ZdlPvSt11align_val_t");
void delete_array_aligned(void *block, size_t alignment) SYMBOL("_ZdaPvSt11align_val_t");

/* Whether the eight forms above are this file's. In a program that replaces one, every block counts
 * as malloc's, since the replacement may well use `malloc` or `free`. */
static enum { UNKNOWN, OURS, REPLACED } operators;

static COLD void look_for_replacements(void) {
  void *forms[] = {new_one,    new_array,    new_one_aligned,    new_array_aligned,
                   delete_one, delete_array, delete_one_aligned, delete_array_aligned};
  Dl_info self;
  bool ours = dladdr(&operators, &self) != 0;
  for (size_t i = 0; ours && i < COUNT_OF(forms); i++) {
    Dl_info form;
    ours = dladdr(forms[i], &form) != 0 && form.dli_fbase == self.dli_fbase;
  }
  store_relaxed(&operators, ours ? OURS : REPLACED);
}

ALWAYS_INLINE bool all_ours(void) {
  if (likely(load_relaxed(&operators) == OURS)) {
    return true;
  }
  if (load_relaxed(&operators) == UNKNOWN) {
    look_for_replacements();
  }
  return load_relaxed(&operators) == OURS;
}

/* An `alignment` of zero asks for the default. */
ALWAYS_INLINE void *try_new(size_t size, size_t alignment, Routine routine) {
  return alignment == 0 ? hook_allocate(size, routine)
                        : hook_allocate_aligned(size, alignment, routine);
}

static COLD void *retry_or_throw(size_t size, size_t alignment, Routine routine) {
  void *block = NULL;
  while (block == NULL) {
    cxx_handle_failure();
    block = try_new(size, alignment, routine);
  }
  return block;
}

ALWAYS_INLINE void *new_or_throw(size_t size, size_t alignment, Routine routine) {
  void *block = try_new(size, alignment, routine);
  return likely(block != NULL) ? block : retry_or_throw(size, alignment, routine);
}

ALWAYS_INLINE void release(void *block, Family family) {
  if (likely(block != NULL)) {
    entry_release(block, family);
  }
}

void *new_one(size_t size) {
  return new_or_throw(size, 0, all_ours() ? ROUTINE_NEW : ROUTINE_MALLOC);
}

void *new_array(size_t size) {
  return all_ours() ? new_or_throw(size, 0, ROUTINE_NEW_ARRAY) : new_one(size);
}

void *new_one_aligned(size_t size, size_t alignment) {
  return new_or_throw(size, alignment, all_ours() ? ROUTINE_NEW : ROUTINE_MALLOC);
}

void *new_array_aligned(size_t size, size_t alignment) {
  return all_ours() ? new_or_throw(size, alignment, ROUTINE_NEW_ARRAY)
                    : new_one_aligned(size, alignment);
}

void delete_one(void *block) {
  release(block, all_ours() ? FAMILY_NEW : FAMILY_MALLOC);
}

void delete_array(void *block) {
  all_ours() ? release(block, FAMILY_NEW_ARRAY) : delete_one(block);
}

void delete_one_aligned(void *block, size_t alignment __attribute__((unused))) {
  release(block, all_ours() ? FAMILY_NEW : FAMILY_MALLOC);
}

void delete_array_aligned(void *block, size_t alignment) {
  all_ours() ? release(block, FAMILY_NEW_ARRAY) : delete_one_aligned(block, alignment);
}

/* The forms of `delete` that take a size or `nothrow` as well. */
#define DELETE_VIA(symbol, parameters, call)                                                       \
  EXPORT void symbol parameters;                                                                   \
  void symbol parameters {                                                                         \
    (void)ignored;                                                                                 \
    call;                                                                                          \
  }

/* clang-format off */
DELETE_VIA(_ZdlPvm, (void *block, size_t ignored), delete_one(block))
DELETE_VIA(_ZdaPvm, (void *block, size_t ignored), delete_array(block))
DELETE_VIA(_ZdlPvRKSt9nothrow_t, (void *block, NothrowTag ignored), delete_one(block))
DELETE_VIA(_ZdaPvRKSt9nothrow_t, (void *block, NothrowTag ignored), delete_array(block))
DELETE_VIA(_ZdlPvmSt11align_val_t, (void *block, size_t ignored, size_t alignment),
           delete_one_aligned(block, alignment))
DELETE_VIA(_ZdaPvmSt11align_val_t, (void *block, size_t ignored, size_t alignment),
           delete_array_aligned(block, alignment))
DELETE_VIA(_ZdlPvSt11align_val_tRKSt9nothrow_t, (void *block, size_t alignment, NothrowTag ignored),
           delete_one_aligned(block, alignment))
DELETE_VIA(_ZdaPvSt11align_val_tRKSt9nothrow_t, (void *block, size_t alignment, NothrowTag ignored),
           delete_array_aligned(block, alignment))
/* clang-format on */

static void *attempt_one(size_t size, size_t alignment) {
  return alignment == 0 ? new_one(size) : new_one_aligned(size, alignment);
}

static void *attempt_array(size_t size, size_t alignment) {
  return alignment == 0 ? new_array(size) : new_array_aligned(size, alignment);
}

/* Only a new-handler or a replaced operator calls for the throwing form, and for catching. */
static void *new_or_null(size_t size, size_t alignment, Routine routine) {
  if (all_ours()) {
    void *block = try_new(size, alignment, routine);
    if (likely(block != NULL) || !cxx_has_new_handler()) {
      return block;
    }
  }
  return cxx_catching(routine == ROUTINE_NEW ? attempt_one : attempt_array, size, alignment);
}

#define NEW_OR_NULL(symbol, parameters, alignment, routine)                                        \
  EXPORT void *symbol parameters;                                                                  \
  void *symbol parameters {                                                                        \
    (void)ignored;                                                                                 \
    return new_or_null(size, alignment, routine);                                                  \
  }

/* clang-format off */
NEW_OR_NULL(_ZnwmRKSt9nothrow_t, (size_t size, NothrowTag ignored), 0, ROUTINE_NEW)
NEW_OR_NULL(_ZnamRKSt9nothrow_t, (size_t size, NothrowTag ignored), 0, ROUTINE_NEW_ARRAY)
NEW_OR_NULL(_ZnwmSt11align_val_tRKSt9nothrow_t, (size_t size, size_t alignment, NothrowTag ignored),
            alignment, ROUTINE_NEW)
NEW_OR_NULL(_ZnamSt11align_val_tRKSt9nothrow_t, (size_t size, size_t alignment, NothrowTag ignored),
            alignment, ROUTINE_NEW_ARRAY)
/* clang-format on */
