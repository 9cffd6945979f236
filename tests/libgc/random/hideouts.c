/* Every other way in which the ABI lets a client hold an object. */
#include "model.h"

#include <gc/gc_disclaim.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

typedef struct Method {
  bool (*hide)(Hideout *hideout, Node *node); /* false if it has no room */
  Node *(*fetch)(Hideout *hideout);
} Method;

/* Elements of two words, of which the second is a pointer. */
enum { ELEMENTS = 700 };
static GC_descr element_layout;

static bool hide_uncollectable(Hideout *hideout, Node *node) {
  store(hideout->handle = GC_malloc_uncollectable(sizeof node), node);
  return true;
}

static Node *fetch_uncollectable(Hideout *hideout) {
  Node *node = *(Node **)hideout->handle;
  GC_free(hideout->handle);
  return node;
}

static bool hide_in_roots(Hideout *hideout, Node *node) {
  GC_add_roots(&hideout->handle, &hideout->handle + 1);
  hideout->handle = node;
  return true;
}

static Node *fetch_from_roots(Hideout *hideout) {
  Node *volatile node = hideout->handle;
  GC_remove_roots(&hideout->handle, &hideout->handle + 1);
  return node;
}

/* These leave in the handle the place inside an anchored object. */
static bool hide_at(Hideout *hideout, void *object, size_t word, Node *node) {
  *hideout->anchor = object;
  store(hideout->handle = (void **)object + word, node);
  return true;
}

static Node *fetch_from_place(Hideout *hideout) {
  return *(Node **)hideout->handle;
}

static bool hide_in_typed_array(Hideout *hideout, Node *node) {
  void *array = GC_calloc_explicitly_typed(ELEMENTS, 2 * sizeof node, element_layout);
  return hide_at(hideout, array, node->twin->id % ELEMENTS * 2 + 1, node);
}

/* Large enough to be scanned in parts. */
static bool hide_in_large_typed_array(Hideout *hideout, Node *node) {
  void *array = GC_calloc_explicitly_typed(4 * ELEMENTS, 2 * sizeof node, element_layout);
  return hide_at(hideout, array, node->twin->id * 37 % (4 * ELEMENTS) * 2 + 1, node);
}

static bool hide_in_list(Hideout *hideout, Node *node) {
  void *list = GC_malloc_many(2 * sizeof node), *last = list;
  while (GC_NEXT(last) != NULL) {
    last = GC_NEXT(last);
  }
  hide_at(hideout, last, 1, node);
  *hideout->anchor = list;
  return true;
}

static bool hide_in_resized(Hideout *hideout, Node *node) {
  size_t words = 1 + node->twin->id % 50;
  hide_at(hideout, GC_malloc(words * sizeof node), words - 1, node);
  *hideout->anchor = GC_realloc(*hideout->anchor, words * words * words * sizeof node);
  hideout->handle = (void **)*hideout->anchor + words - 1;
  return true;
}

static void expect_no_node(void *object, void *data) {
  (void)data;
  assert_null(*(void **)object);
}

static bool hide_in_finalized(Hideout *hideout, Node *node) {
  static const struct GC_finalizer_closure closure = {expect_no_node, NULL};
  return features.finalizers &&
         hide_at(hideout, GC_finalized_malloc(sizeof node, &closure), 0, node);
}

static Node *fetch_and_clear(Hideout *hideout) {
  Node *volatile node = fetch_from_place(hideout);
  store(hideout->handle, NULL);
  return node;
}

static void must_not_run(void *object, void *data) {
  fail_msg("the finalizer of the live object %p has run, with %p", object, data);
}

static bool hide_as_finalizer_data(Hideout *hideout, Node *node) {
  GC_register_finalizer(*hideout->anchor = GC_malloc_atomic(1), must_not_run, node, NULL, NULL);
  return true;
}

static Node *fetch_finalizer_data(Hideout *hideout) {
  void *node = NULL;
  GC_register_finalizer(*hideout->anchor, NULL, NULL, NULL, &node);
  return node;
}

static GC_ToggleRefStatus keep_while_full(void *box) {
  return *(void *volatile *)box != NULL ? GC_TOGGLE_REF_STRONG : GC_TOGGLE_REF_DROP;
}

static bool hide_in_toggle(Hideout *hideout, Node *node) {
  void *box = hideout->handle = GC_malloc(sizeof node);
  store(box, node);
  assert_int_equal(GC_toggleref_add(box, true), GC_SUCCESS);
  return true;
}

static bool hide_with_hooks(Hideout *hideout, Node *node) {
  return (hideout->handle = hooks_adopt(node)) != NULL;
}

static Node *fetch_from_hooks(Hideout *hideout) {
  return hooks_give_back(hideout->handle);
}

static const Method methods[] = {
    {hide_uncollectable, fetch_uncollectable}, {hide_in_roots, fetch_from_roots},
    {hide_in_typed_array, fetch_from_place},   {hide_in_large_typed_array, fetch_from_place},
    {hide_in_list, fetch_from_place},          {hide_in_resized, fetch_from_place},
    {hide_in_finalized, fetch_and_clear},      {hide_as_finalizer_data, fetch_finalizer_data},
    {hide_in_toggle, fetch_and_clear},         {hide_with_hooks, fetch_from_hooks},
    {hide_with_hooks, fetch_from_hooks},
};

Node *hideout_exchange(Hideout *hideout, Node *node, uint64_t *seed) {
  Node *former = NULL;
  if (hideout->twin != NULL) {
    former = methods[hideout->method].fetch(hideout);
    assert_ptr_equal(former, hideout->twin->node);
    node_check(hideout->twin);
  }
  *hideout = (Hideout){.anchor = hideout->anchor};
  *hideout->anchor = NULL;
  while (node != NULL && hideout->twin == NULL) {
    hideout->method = random_below(seed, sizeof methods / sizeof *methods);
    hideout->twin = methods[hideout->method].hide(hideout, node) ? node->twin : NULL;
  }
  return former;
}

void hideouts_start(World *worlds) {
  static void *anchors[WORLDS][HIDEOUTS];
  static Node *revived[WORLDS][REVIVALS];
  for (size_t i = 0; i < WORLDS; i++) {
    worlds[i].revived = revived[i];
    for (size_t j = 0; j < HIDEOUTS; j++) {
      worlds[i].hideouts[j].anchor = &anchors[i][j];
    }
  }
  GC_word second = 2;
  element_layout = GC_make_descriptor(&second, 2);
  GC_init_finalized_malloc();
  GC_set_toggleref_func(keep_while_full);
}

static void *make_garbage(void *result) {
  memset(GC_malloc_atomic(1500), 0xee, 1500);
  return result;
}

static void *block_and_allocate(void *unused) {
  sched_yield();
  return GC_call_with_gc_active(make_garbage, unused);
}

static NOINLINE Node *carry_thread_locally(Node *node) {
  static __thread Node *volatile held;
  held = node;
  make_garbage(NULL);
  node = held;
  held = NULL;
  return node;
}

/* A node on its way through coroutines, each started from the one before. */
typedef struct Relay {
  Node *node; /* while no stage has it */
  size_t stages_left;
} Relay;

static __thread Relay relay;

static void *switch_stacks(void *unused);

static void *run_a_stage(void *unused) {
  Node *volatile node = relay.node;
  relay.node = NULL;
  make_garbage(NULL);
  if (relay.stages_left-- != 0) {
    GC_do_blocking(switch_stacks, NULL);
  }
  relay.node = node;
  return unused;
}

static void enter_a_stage(void) {
  GC_call_with_gc_active(run_a_stage, NULL);
}

enum { STACK = 256 * KIB, GUARD = 64 * KIB };

static char *map_stack(void) {
  char *stack = mmap(NULL, STACK + GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_int_equal(mprotect(stack, STACK, PROT_READ | PROT_WRITE), 0);
  return stack;
}

static void run_on(char *stack, void (*body)(void)) {
  ucontext_t here, there;
  getcontext(&there);
  there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK};
  there.uc_link = &here;
  makecontext(&there, body, 0);
  swapcontext(&here, &there);
}

static void *switch_stacks(void *unused) {
  char *stack = map_stack();
  run_on(stack, enter_a_stage);
  munmap(stack, STACK + GUARD);
  return unused;
}

static void run_the_last_stage(void) {
  run_a_stage(NULL);
}

static void on_signal(int signal) {
  (void)signal;
  run_the_last_stage();
}

/* The ways to leave a stack without GC_do_blocking. */
typedef enum Departure { UNANNOUNCED, TO_NAMED, TO_OBJECT, BY_SIGNAL, DEPARTURES } Departure;

static void depart(Departure how) {
  char *stack = map_stack();
  if (how == BY_SIGNAL) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
    assert_int_equal(sigaction(SIGUSR1, &action, NULL), 0);
    assert_int_equal(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = STACK}, NULL), 0);
    raise(SIGUSR1);
    assert_int_equal(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL), 0);
  } else {
    GC_register_altstack(NULL, 0, how == TO_NAMED ? stack : NULL, how == TO_NAMED ? STACK : 0);
    run_on(how == TO_OBJECT ? GC_malloc_atomic(STACK) : stack, run_the_last_stage);
    GC_register_altstack(NULL, 0, NULL, 0);
  }
  munmap(stack, STACK + GUARD);
}

Node *carry(Node *node, bool may_start_threads, uint64_t *seed) {
  size_t dice = random_below(seed, 400);
  if (dice == 0 && may_start_threads) {
    pthread_t thread = start_thread(make_garbage, node);
    make_garbage(NULL);
    return join_thread(thread);
  }
  if (dice < 4 + DEPARTURES) {
    relay = (Relay){node, dice < 4 ? dice : 0};
    node = NULL;
    if (dice < 4) {
      GC_do_blocking(switch_stacks, NULL);
    } else {
      depart((Departure)(dice - 4));
    }
    node = relay.node;
    relay.node = NULL;
    return node;
  }
  if (dice < 14) {
    GC_do_blocking(block_and_allocate, NULL);
    return node;
  }
  return dice < 100 ? carry_thread_locally(node) : make_garbage(node);
}

static void *allocate_somehow(size_t sort, size_t size) {
  switch (sort) {
  case 0:
    return GC_malloc(size);
  case 1:
    return GC_malloc_atomic(size);
  case 2:
    return GC_memalign(256, size);
  case 3:
    return GC_realloc(GC_malloc_atomic(1), size);
  case 4:
    return GC_calloc_explicitly_typed(size / 16 + 1, 16, element_layout);
  default:
    return GC_malloc_many(size);
  }
}

void run_out_of_memory(uint64_t *seed) {
  enum { SORTS = 6, MOST = 1 << 16 };
  static void **volatile hoard;
  hoard = GC_malloc(MOST * sizeof *hoard);
  GC_set_warn_proc(GC_ignore_warn_proc);
  GC_set_max_heap_size(GC_get_heap_size());
  size_t count = 0;
  for (size_t sort = random_below(seed, SORTS), left = SORTS; left != 0; sort++, left--) {
    for (void *object; (object = allocate_somehow(sort % SORTS, random_size(seed, 10, 16)));) {
      assert_in_range(count, 0, MOST - 1);
      store(&hoard[count++], object);
    }
  }
  GC_set_max_heap_size(0);
  memset(hoard, 0, count * sizeof *hoard);
}

typedef struct Ordered {
  struct Ordered *next, *self;
  int finalized;
} Ordered;

static void finalize_in_order(void *object, void *data) {
  (void)data;
  Ordered *member = object;
  assert_false(member->finalized || (member->next != NULL && member->next->finalized));
  member->finalized = true;
}

void drop_ordered_chain(uint64_t *seed) {
  Ordered *chain = NULL;
  for (size_t length = 2 + random_below(seed, 2); length > 0; length--) {
    Ordered *member = GC_malloc(sizeof *member);
    store(&member->next, chain);
    if (random_below(seed, 2) == 0) {
      GC_register_finalizer(member, finalize_in_order, NULL, NULL, NULL);
    } else {
      store(&member->self, member);
      GC_register_finalizer_ignore_self(member, finalize_in_order, NULL, NULL, NULL);
    }
    chain = member;
  }
}
