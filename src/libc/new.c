/* C++'s operators new and delete, under their mangled names.

   All are weak, so that a program can replace them even in a static link. As the standard asks,
   every form goes through the four basic ones, and so reaches the program's if it has its own. */
#include "alloc/api/alloc.h"
#include "os/cxx.h"

#define OPERATOR(name) __asm__(name) EXPORT __attribute__((weak))

typedef const struct NoThrow *NoThrow;

void *new_plain(size_t size) OPERATOR("_Znwm");
void *new_aligned(size_t size, size_t alignment) OPERATOR("_ZnwmSt11align_val_t");
void *new_array(size_t size) OPERATOR("_Znam");
void *new_array_aligned(size_t size, size_t alignment) OPERATOR("_ZnamSt11align_val_t");
void *new_nothrow(size_t size, NoThrow tag) OPERATOR("_ZnwmRKSt9nothrow_t");
void *new_array_nothrow(size_t size, NoThrow tag) OPERATOR("_ZnamRKSt9nothrow_t");
void *new_aligned_nothrow(size_t size, size_t alignment, NoThrow tag)
    OPERATOR("_ZnwmSt11align_val_tRKSt9nothrow_t");
void *new_array_aligned_nothrow(size_t size, size_t alignment, NoThrow tag)
    OPERATOR("_ZnamSt11align_val_tRKSt9nothrow_t");

void delete_plain(void *block) OPERATOR("_ZdlPv");
void delete_aligned(void *block, size_t alignment) OPERATOR("_ZdlPvSt11align_val_t");
void delete_array(void *block) OPERATOR("_ZdaPv");
void delete_array_aligned(void *block, size_t alignment) OPERATOR("_ZdaPvSt11align_val_t");
void delete_sized(void *block, size_t size) OPERATOR("_ZdlPvm");
void delete_array_sized(void *block, size_t size) OPERATOR("_ZdaPvm");
void delete_nothrow(void *block, NoThrow tag) OPERATOR("_ZdlPvRKSt9nothrow_t");
void delete_array_nothrow(void *block, NoThrow tag) OPERATOR("_ZdaPvRKSt9nothrow_t");
void delete_sized_aligned(void *block, size_t size, size_t alignment)
    OPERATOR("_ZdlPvmSt11align_val_t");
void delete_array_sized_aligned(void *block, size_t size, size_t alignment)
    OPERATOR("_ZdaPvmSt11align_val_t");
void delete_aligned_nothrow(void *block, size_t alignment, NoThrow tag)
    OPERATOR("_ZdlPvSt11align_val_tRKSt9nothrow_t");
void delete_array_aligned_nothrow(void *block, size_t alignment, NoThrow tag)
    OPERATOR("_ZdaPvSt11align_val_tRKSt9nothrow_t");

ALWAYS_INLINE void *aligned_or_null(size_t size, size_t alignment) {
  return likely(is_power_of_two(alignment)) ? alloc_aligned(alignment, size) : NULL;
}

static NOINLINE void *insist(size_t size, size_t alignment) {
  for (;;) {
    void *block = aligned_or_null(size, alignment);
    if (block != NULL) {
      return block;
    }
    cxx_handle_failure();
  }
}

static NOINLINE void *new_slowly(size_t size) {
  void *block = alloc_slowly(size);
  return likely(block != NULL) ? block : insist(size, ALIGNMENT);
}

void *new_plain(size_t size) {
  void *block = NULL;
  return likely(alloc_cached(size, &block)) ? block : new_slowly(size);
}

void *new_aligned(size_t size, size_t alignment) {
  void *block = aligned_or_null(size, alignment);
  return likely(block != NULL) ? block : insist(size, alignment);
}

void *new_array(size_t size) {
  return new_plain(size);
}

void *new_array_aligned(size_t size, size_t alignment) {
  return new_aligned(size, alignment);
}

/* This file's own definitions, whichever ones the program ends up with. */
static void *own_new_plain(size_t size) __attribute__((alias("_Znwm")));
static void *own_new_array(size_t size) __attribute__((alias("_Znam")));
static void *own_new_aligned(size_t size, size_t alignment)
    __attribute__((alias("_ZnwmSt11align_val_t")));
static void *own_new_array_aligned(size_t size, size_t alignment)
    __attribute__((alias("_ZnamSt11align_val_t")));

static void *attempt_plain(size_t size, size_t alignment) {
  (void)alignment;
  return new_plain(size);
}

static void *attempt_array(size_t size, size_t alignment) {
  (void)alignment;
  return new_array(size);
}

/* Anyone, atomically: a call has found that the program replaces none of those four. */
static bool are_own;

static bool find_whether_own(void) {
  void *volatile found[] = {new_plain, new_array, new_aligned, new_array_aligned};
  bool is_so = found[0] == own_new_plain && found[1] == own_new_array &&
               found[2] == own_new_aligned && found[3] == own_new_array_aligned;
  if (is_so) {
    store_relaxed(&are_own, true);
  }
  return is_so;
}

typedef void *Attempt(size_t size, size_t alignment);

/* Catching is slow, and is needed only if the program's code can throw. */
static NOINLINE void *new_or_null_slowly(Attempt *attempt, size_t size, size_t alignment) {
  return find_whether_own() && !cxx_has_new_handler() ? aligned_or_null(size, alignment)
                                                      : cxx_catching(attempt, size, alignment);
}

ALWAYS_INLINE void *new_or_null(Attempt *attempt, size_t size, size_t alignment) {
  void *block = unlikely(!load_relaxed(&are_own)) ? NULL
                : alignment == ALIGNMENT          ? alloc_malloc(size)
                                                  : aligned_or_null(size, alignment);
  return likely(block != NULL) ? block : new_or_null_slowly(attempt, size, alignment);
}

void *new_nothrow(size_t size, NoThrow tag) {
  (void)tag;
  return new_or_null(attempt_plain, size, ALIGNMENT);
}

void *new_array_nothrow(size_t size, NoThrow tag) {
  (void)tag;
  return new_or_null(attempt_array, size, ALIGNMENT);
}

void *new_aligned_nothrow(size_t size, size_t alignment, NoThrow tag) {
  (void)tag;
  return new_or_null(new_aligned, size, alignment);
}

void *new_array_aligned_nothrow(size_t size, size_t alignment, NoThrow tag) {
  (void)tag;
  return new_or_null(new_array_aligned, size, alignment);
}

void delete_plain(void *block) {
  alloc_free(block);
}

void delete_aligned(void *block, size_t alignment) {
  (void)alignment;
  alloc_free(block);
}

void delete_array(void *block) {
  delete_plain(block);
}

void delete_array_aligned(void *block, size_t alignment) {
  delete_aligned(block, alignment);
}

void delete_sized(void *block, size_t size) {
  (void)size;
  delete_plain(block);
}

void delete_array_sized(void *block, size_t size) {
  (void)size;
  delete_array(block);
}

void delete_nothrow(void *block, NoThrow tag) {
  (void)tag;
  delete_plain(block);
}

void delete_array_nothrow(void *block, NoThrow tag) {
  (void)tag;
  delete_array(block);
}

void delete_sized_aligned(void *block, size_t size, size_t alignment) {
  (void)size;
  delete_aligned(block, alignment);
}

void delete_array_sized_aligned(void *block, size_t size, size_t alignment) {
  (void)size;
  delete_array_aligned(block, alignment);
}

void delete_aligned_nothrow(void *block, size_t alignment, NoThrow tag) {
  (void)tag;
  delete_aligned(block, alignment);
}

void delete_array_aligned_nothrow(void *block, size_t alignment, NoThrow tag) {
  (void)tag;
  delete_array_aligned(block, alignment);
}
