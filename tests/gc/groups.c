/* The harness's ways to cause collections and to see what they kept. */
#include "harness.h"

enum { FILL = 0xa5 };

NOINLINE void scrub_stack(void) {
  char unused[16 * KIB];
  explicit_bzero(unused, sizeof unused);
}

void collect(void) {
  scrub_stack();
  GC_gcollect();
}

/* A cycle that is already under way may have seen the old roots, so wait out two. */
void collect_by_allocating(void) {
  scrub_stack();
  GC_word goal = GC_get_gc_no() + (GC_is_incremental_mode() ? 2 : 1);
  while (GC_get_gc_no() < goal) {
    assert_non_null(GC_malloc_atomic(1000));
  }
}

void *make_ballast(size_t bytes) {
  void *chain = NULL;
  for (size_t made = 0; made < bytes; made += 64) {
    void *link = GC_malloc(56);
    GC_PTR_STORE_AND_DIRTY(link, chain);
    chain = link;
  }
  return chain;
}

NOINLINE Group *make_group(void *holders, size_t size, size_t offset) {
  Group *group = malloc(sizeof *group);
  group->size = size;
  for (size_t i = 0; i < GROUP; i++) {
    char *member = memset(GC_malloc(size), FILL, size);
    group->members[i] = member;
    assert_int_equal(GC_general_register_disappearing_link(&group->members[i], member), GC_SUCCESS);
    ((void *volatile *)holders)[i] = member + offset;
  }
  return group;
}

NOINLINE size_t survivors(const Group *group) {
  size_t count = 0;
  for (size_t i = 0; i < GROUP; i++) {
    count += group->members[i] != NULL;
  }
  return count;
}

NOINLINE bool is_intact(const Group *group) {
  for (size_t i = 0; i < GROUP; i++) {
    const unsigned char *member = group->members[i];
    if (!member || member[0] != FILL || memcmp(member, member + 1, group->size - 1) != 0) {
      return false;
    }
  }
  return true;
}

static NOINLINE void reuse_free_cells(size_t size) {
  for (size_t i = 0; i < 4 * GROUP; i++) {
    memset(GC_malloc(size), 0x11, size);
  }
}

bool is_kept(const Group *group) {
  collect_by_allocating();
  reuse_free_cells(group->size);
  collect();
  reuse_free_cells(group->size);
  return is_intact(group);
}

bool is_freed(const Group *group) {
  collect_by_allocating();
  collect();
  return survivors(group) <= STRAYS;
}
