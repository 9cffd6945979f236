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

static NOINLINE void *insist(size_t size, size_t alignment) {
  for (;;) {
    void *block = is_power_of_two(alignment) ? alloc_aligned(alignment, size) : NULL;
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
  return insist(size, alignment);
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

static void *attempt_plain(size_t size, size_t alignment) {
  (void)alignment;
  return new_plain(size);
}

static void *attempt_array(size_t size, size_t alignment) {
  (void)alignment;
  return new_array(size);
}

/* Catching is slow, and is needed only if the program's code can throw. */
static void *new_or_null(void *(*attempt)(size_t, size_t), size_t size) {
  void *(*volatile plain)(size_t) = new_plain;
  void *(*volatile array)(size_t) = new_array;
  if (plain == own_new_plain && array == own_new_array) {
    void *block = alloc_malloc(size);
    if (block != NULL || !cxx_has_new_handler()) {
      return block;
    }
  }
  return cxx_catching(attempt, size, ALIGNMENT);
}

void *new_nothrow(size_t size, NoThrow tag) {
  (void)tag;
  return new_or_null(attempt_plain, size);
}

void *new_array_nothrow(size_t size, NoThrow tag) {
  (void)tag;
  return new_or_null(attempt_array, size);
}

void *new_aligned_nothrow(size_t size, size_t alignment, NoThrow tag) {
  (void)tag;
  return cxx_catching(new_aligned, size, alignment);
}

void *new_array_aligned_nothrow(size_t size, size_t alignment, NoThrow tag) {
  (void)tag;
  return cxx_catching(new_array_aligned, size, alignment);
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
