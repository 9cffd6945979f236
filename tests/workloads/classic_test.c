/* The classic allocators work as allocators, beyond what the published tables ask of them. */
#include "bench/catalogue.h"
#include "classic/classic.h"
#include "support/test.h"
#include "workloads/child/random.h"

#include <string.h>

typedef struct Slot {
  unsigned char *bytes;
  size_t size;
  unsigned char fill;
} Slot;

static void assert_intact(const Slot *slot, size_t size) {
  if (size > 0) {
    assert_int_equal(slot->bytes[0], slot->fill);
    assert_true(memcmp(slot->bytes, slot->bytes + 1, size - 1) == 0);
  }
}

/* Returns the growth. Every live block is filled, so an overlap or a stray tag shows. */
static size_t exercise(ClassicHeap *heap, size_t largest, size_t steps) {
  enum { SLOTS = 1000 };
  Slot slots[SLOTS] = {0};
  Random random = {1};
  for (size_t step = 0; step < steps; step++) {
    Slot *slot = &slots[random_below(&random, SLOTS)];
    size_t size = random_scale_free(&random, 1, largest) - 1;
    assert_intact(slot, slot->size);
    if (random_below(&random, 2) == 0) {
      classic_free(heap, slot->bytes);
      slot->bytes = classic_malloc(heap, size);
    } else {
      slot->bytes = classic_realloc(heap, slot->bytes, size);
      assert_intact(slot, size < slot->size ? size : slot->size);
    }
    assert_non_null(slot->bytes);
    assert_int_equal((uintptr_t)slot->bytes % 4, 0);
    slot->size = size;
    slot->fill = (unsigned char)step;
    memset(slot->bytes, slot->fill, size);
  }
  for (size_t i = 0; i < SLOTS; i++) {
    assert_intact(&slots[i], slots[i].size);
    classic_free(heap, slots[i].bytes);
  }
  return classic_peak_growth(heap);
}

TEST(contents_survive_any_mix_of_calls) {
  for (const char *const *name = classic_names; *name != NULL; name++) {
    for (size_t largest = 64; largest <= 256 << 10; largest *= 8) {
      ClassicHeap *heap = classic_open(*name, CLASSIC_USUAL_BREAK);
      exercise(heap, largest, 30000);
      classic_close(heap);
    }
  }
}

TEST(freed_memory_is_used_again) {
  for (const char *const *name = classic_names; *name != NULL; name++) {
    ClassicHeap *heap = classic_open(*name, CLASSIC_USUAL_BREAK);
    size_t first = exercise(heap, 8192, 10000);
    for (int round = 0; round < 5; round++) {
      assert_in_range(exercise(heap, 8192, 10000), first, first * 5 / 4);
    }
    classic_close(heap);
  }
}

TEST(a_full_heap_refuses_and_stays_usable) {
  for (const char *const *name = classic_names; *name != NULL; name++) {
    ClassicHeap *heap = classic_open(*name, CLASSIC_USUAL_BREAK);
    char *kept = strcpy(classic_malloc(heap, 8), "kept");
    const size_t impossible[] = {SIZE_MAX, UINT32_MAX, (size_t)1 << 31, ((size_t)1 << 31) - 1};
    for (size_t i = 0; i < 4; i++) {
      assert_null(classic_malloc(heap, impossible[i]));
      assert_null(classic_realloc(heap, kept, impossible[i]));
    }
    size_t count = 0;
    while (classic_malloc(heap, 256 << 20) != NULL) {
      count++;
    }
    assert_int_equal(count, 7);
    exercise(heap, 4096, 5000);
    assert_string_equal(kept, "kept");
    classic_close(heap);
  }
}

TEST(the_merging_allocators_grow_a_block_into_a_free_neighbour) {
  for (const char *const *name = (const char *const[]){"csri", "lea", NULL}; *name; name++) {
    ClassicHeap *heap = classic_open(*name, CLASSIC_USUAL_BREAK);
    void *block = classic_malloc(heap, 600);
    assert_ptr_equal(classic_realloc(heap, block, 3000), block);
    assert_ptr_equal(classic_realloc(heap, block, 10), block);
    classic_close(heap);
  }
}

TEST(only_known_allocators_open) {
  assert_null(classic_open("phk", CLASSIC_USUAL_BREAK));
  assert_null(classic_open("bsd", 0));
  assert_null(classic_open("bsd", 4097));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(contents_survive_any_mix_of_calls),
      cmocka_unit_test(freed_memory_is_used_again),
      cmocka_unit_test(a_full_heap_refuses_and_stays_usable),
      cmocka_unit_test(the_merging_allocators_grow_a_block_into_a_free_neighbour),
      cmocka_unit_test(only_known_allocators_open),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
