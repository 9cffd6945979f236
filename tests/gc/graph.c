#include "graph.h"

Holder **holders;
static uint64_t seed = 1;
static size_t boxes_made;

static void put(Holder *holder, size_t *box, size_t number) {
  holder->box = box;
  holder->number = number;
  if (mode == MANUAL) {
    GC_end_stubborn_change(holder);
  }
}

static void give_new_box(Holder *holder) {
  size_t *box = GC_malloc_atomic(sizeof *box);
  *box = ++boxes_made;
  put(holder, box, *box);
}

void make_graph(void) {
  holders = GC_malloc(HOLDERS * sizeof *holders);
  for (size_t i = 0; i < HOLDERS; i++) {
    GC_PTR_STORE_AND_DIRTY(&holders[i], GC_NEW(Holder));
    give_new_box(holders[i]);
  }
  collect();
  collect_by_allocating();
}

void write_to_graph(size_t writes) {
  for (size_t i = 0; i < writes; i++) {
    Holder *one = holders[next_random(&seed) % HOLDERS];
    Holder *other = holders[next_random(&seed) % HOLDERS];
    size_t *box = one->box, number = one->number;
    put(one, other->box, other->number);
    put(other, box, number);
    give_new_box(holders[next_random(&seed) % HOLDERS]);
  }
}

void exercise_graph(size_t collections) {
  for (GC_word goal = GC_get_gc_no() + collections; GC_get_gc_no() < goal;) {
    write_to_graph(1);
    for (size_t i = 0; i < 30; i++) {
      assert_non_null(GC_malloc_atomic(1000));
    }
  }
  check_graph();
}

void check_graph(void) {
  for (size_t i = 0; i < HOLDERS; i++) {
    *(size_t *)GC_malloc_atomic(sizeof(size_t)) = 0;
  }
  for (size_t i = 0; i < HOLDERS; i++) {
    assert_int_equal(*holders[i]->box, holders[i]->number);
  }
}

void begin_a_cycle(void) {
  if (GC_is_incremental_mode()) {
    GC_start_incremental_collection();
  }
}

size_t partial_collections(void) {
  return count_in_errors(": minor, ") + count_in_errors(": concurrent, ");
}
