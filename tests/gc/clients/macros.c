/* Uses the headers' macros as source written for libgc does. It is C89, and C++ too. */
#define GC_INITIAL_HEAP_SIZE (initial * 1024 * 1024)
#define GC_FREE_SPACE_DIVISOR 5
#include <gc.h>
#include <gc/gc_disclaim.h>
#include <gc/gc_gcj.h>
#include <gc/gc_inline.h>
#include <gc/gc_mark.h>
#include <gc/gc_typed.h>
#include <gc/javaxfc.h>

#include <assert.h>
#include <string.h>

struct pair {
  long number;
  struct pair *next;
};

static void GC_CALLBACK finalize(void *object, void *data) {
  assert(object != data);
}

#ifdef GC_THREADS
static void *in_thread(void *data) {
  assert(GC_thread_is_registered());
  return data;
}
#endif

int main(void) {
  static void *lists[GC_TINY_FREELISTS], *link;
  size_t initial = 8;
  GC_word bitmap[GC_BITMAP_SIZE(struct pair)] = {0};
  struct pair *pair;
  char *text;
  void *cell;

  GC_INIT();
  assert(GC_get_heap_size() >= initial << 19 && GC_get_free_space_divisor() == 5);
  assert(GC_get_version() >> 16 == GC_VERSION_MAJOR);

  GC_set_bit(bitmap, GC_WORD_OFFSET(struct pair, next));
  assert(GC_get_bit(bitmap, 1) && !GC_get_bit(bitmap, 0));
  pair = (struct pair *)GC_MALLOC_EXPLICITLY_TYPED(
      sizeof *pair, GC_make_descriptor(bitmap, GC_WORD_LEN(struct pair)));
  GC_PTR_STORE(&pair->next, GC_NEW(struct pair));
  GC_PTR_STORE_AND_DIRTY(&pair->next->next, GC_NEW_UNCOLLECTABLE(struct pair));
  GC_FREE(pair->next->next);
  GC_REGISTER_FINALIZER_NO_ORDER(pair, finalize, 0, 0, 0);
  assert(GC_GENERAL_REGISTER_DISAPPEARING_LINK(&link, pair) == GC_SUCCESS);
  assert(GC_REVEAL_POINTER(GC_HIDE_POINTER(pair)) == pair);

  text = (char *)GC_REALLOC(GC_STRDUP("abc"), 100);
  assert(*GC_POST_INCR(text) == 'a');
  assert(strcmp(GC_PTR_ADD(text, 1), "c") == 0);
  GC_CONS(cell, text, pair, lists);
  assert(GC_NEXT(cell) == text);

#ifdef GC_THREADS
  {
    pthread_t thread;
    assert(pthread_create(&thread, NULL, in_thread, pair) == 0);
    assert(pthread_join(thread, &cell) == 0 && cell == pair);
  }
#endif
  GC_reachable_here(pair);
  return 0;
}
