/* A seeded random mutator, checked against an exact model of the graph that it builds.
 *
 * There are several worlds, each a graph with a lock. A thread changes one for a while and moves
 * on, so objects pass between threads. The model lives in malloc's memory, which is not searched.
 */
#include "harness.h"

enum { EDGES = 3, WORLDS = 4, ROOTS = 512, BURST = 50 };

typedef struct Node {
  char *edges[EDGES];    /* each points `offset_of` its target into that target */
  unsigned char *buffer; /* this node's alone, so that it may be resized and freed */
  uint32_t id;
  unsigned char payload[];
} Node;

typedef struct Twin {
  Node *node; /* a weak link */
  uint32_t edges[EDGES];
  uint32_t payload_size, buffer_size;
  uint32_t visit; /* the last check that reached it */
} Twin;

typedef struct World {
  pthread_mutex_t lock;
  char **roots;
  uint32_t root_ids[ROOTS];
  Twin *twins; /* by id; zero stands for null */
  uint32_t count, visit;
} World;

/* A place that holds a pointer, and its twin. */
typedef struct Slot {
  char **place;
  uint32_t *id;
} Slot;

static World worlds[WORLDS];
static char *static_roots[ROOTS];
static GC_descr node_layout;
static int procedure_kind;
static size_t steps_each;

static size_t offset_of(uint32_t id) {
  return id % 3 * sizeof(void *);
}

static void store(void *place, const void *value) {
  if (mode == MANUAL) {
    GC_ptr_store_and_dirty(place, value);
  } else {
    *(const void **)place = value;
  }
}

static Node *node_at(const World *world, Slot slot) {
  if (*slot.id == 0) {
    assert_null(*slot.place);
    return NULL;
  }
  Node *node = (Node *)(*slot.place - offset_of(*slot.id));
  assert_ptr_equal(node, world->twins[*slot.id].node);
  assert_int_equal(node->id, *slot.id);
  return node;
}

static void set_slot(Slot slot, Node *node) {
  store(slot.place, node ? (char *)node + offset_of(node->id) : NULL);
  *slot.id = node ? node->id : 0;
}

static Slot edge_of(World *world, Node *node, size_t edge) {
  return (Slot){&node->edges[edge], &world->twins[node->id].edges[edge]};
}

/* Walks from a root, and stops at a null or by chance. */
static Slot pick_slot(World *world, uint64_t *seed) {
  size_t root = next_random(seed) % ROOTS;
  Slot slot = {&world->roots[root], &world->root_ids[root]};
  for (Node *node; next_random(seed) % 12 != 0 && (node = node_at(world, slot)) != NULL;) {
    slot = edge_of(world, node, next_random(seed) % EDGES);
  }
  return slot;
}

/* Like pick_slot, but one that usually holds a node. */
static Slot pick_full_slot(World *world, uint64_t *seed) {
  Slot slot = pick_slot(world, seed);
  for (int tries = 0; tries < 8 && *slot.id == 0; tries++) {
    slot = pick_slot(world, seed);
  }
  return slot;
}

static size_t pick_size(uint64_t *seed) {
  size_t dice = next_random(seed) % 1000;
  return 1 + next_random(seed) % (dice < 850 ? 100 : dice < 997 ? 1500 : 60000);
}

static struct GC_ms_entry *mark_node(GC_word *words, struct GC_ms_entry *top,
                                     struct GC_ms_entry *limit, GC_word environment) {
  (void)environment;
  for (size_t i = 0; i <= EDGES; i++) {
    top = GC_MARK_AND_PUSH((void *)words[i], top, limit, (void **)&words[i]);
  }
  return top;
}

static Node *allocate_node(size_t size, uint64_t *seed) {
  switch (next_random(seed) % 12) {
  case 0:
    return GC_malloc_explicitly_typed(size, node_layout);
  case 1:
    return GC_generic_malloc(size, procedure_kind);
  case 2:
    return GC_malloc_ignore_off_page(size);
  case 3:
    return GC_debug_malloc(size, GC_EXTRAS);
  case 4:
    return GC_memalign(16, size);
  default:
    return GC_malloc(size);
  }
}

static bool is_filled(const unsigned char *bytes, size_t size, unsigned char value) {
  return size == 0 || (bytes[0] == value && memcmp(bytes, bytes + 1, size - 1) == 0);
}

/* Never zero, so that no run of it looks like an address. */
static unsigned char fill_of(uint32_t id) {
  return (unsigned char)(id | 0x80);
}

static Node *new_node(World *world, uint64_t *seed) {
  size_t payload_size = pick_size(seed);
  Node *node = allocate_node(sizeof(Node) + payload_size, seed);
  assert_true(is_filled((unsigned char *)node, sizeof(Node) + payload_size, 0));
  node->id = ++world->count;
  memset(node->payload, fill_of(node->id), payload_size);
  Twin *twin = &world->twins[node->id];
  *twin = (Twin){.node = node, .payload_size = (uint32_t)payload_size};
  assert_int_equal(GC_general_register_disappearing_link((void **)&twin->node, node), GC_SUCCESS);
  return node;
}

static void change_buffer(World *world, Node *node, uint64_t *seed) {
  Twin *twin = &world->twins[node->id];
  size_t size = next_random(seed) % 4 ? pick_size(seed) : 0;
  unsigned char *buffer = node->buffer;
  store(&node->buffer, NULL);
  if (buffer != NULL) {
    buffer = GC_realloc(buffer, size); /* frees at zero */
    size_t common = size < twin->buffer_size ? size : twin->buffer_size;
    assert_true(is_filled(buffer, common, fill_of(node->id)));
  } else if (size != 0) {
    buffer = size % 2 ? GC_malloc(size) : GC_malloc_atomic(size);
  }
  store(&node->buffer, size ? memset(buffer, fill_of(node->id), size) : NULL);
  twin->buffer_size = (uint32_t)size;
}

static void step(World *world, uint64_t *seed) {
  size_t dice = next_random(seed) % 100;
  if (dice < 55) {
    Node *node = new_node(world, seed);
    set_slot(pick_slot(world, seed), node);
    return;
  }
  Slot slot = pick_full_slot(world, seed);
  Node *node = node_at(world, slot);
  if (dice < 60) {
    set_slot(pick_slot(world, seed), node);
  } else if (dice < 63) {
    set_slot(slot, NULL);
  } else if (dice < 80 && node != NULL) {
    change_buffer(world, node, seed);
  } else {
    /* For a while the only pointer is this thread's, and then it turns up elsewhere. */
    set_slot(slot, NULL);
    memset(GC_malloc_atomic(1500), 0xee, 1500);
    set_slot(pick_slot(world, seed), node);
  }
}

/* Compares all that the model can reach with the heap, and stamps it with a new visit. */
static void check_world(World *world) {
  Slot *pending = malloc((ROOTS + (size_t)EDGES * world->count) * sizeof *pending);
  size_t count = 0;
  world->visit++;
  for (size_t i = 0; i < ROOTS; i++) {
    pending[count++] = (Slot){&world->roots[i], &world->root_ids[i]};
  }
  while (count > 0) {
    Node *node = node_at(world, pending[--count]);
    Twin *twin = node ? &world->twins[node->id] : NULL;
    if (twin != NULL && twin->visit != world->visit) {
      twin->visit = world->visit;
      assert_true(is_filled(node->payload, twin->payload_size, fill_of(node->id)));
      assert_true(is_filled(node->buffer, twin->buffer_size, fill_of(node->id)));
      for (size_t edge = 0; edge < EDGES; edge++) {
        pending[count++] = edge_of(world, node, edge);
      }
    }
  }
  free(pending);
}

static void *mutate(void *first_seed) {
  uint64_t seed = (uintptr_t)first_seed;
  for (size_t steps = 0; steps < steps_each; steps += BURST) {
    World *world = &worlds[next_random(&seed) % WORLDS];
    pthread_mutex_lock(&world->lock);
    for (size_t i = 0; i < BURST; i++) {
      step(world, &seed);
    }
    if (next_random(&seed) % 200 == 0) {
      check_world(world);
    }
    pthread_mutex_unlock(&world->lock);
    size_t dice = next_random(&seed) % 1000;
    if (dice == 0) {
      GC_gcollect();
    } else if (dice < 5) {
      GC_start_incremental_collection();
    } else if (dice < 10) {
      GC_collect_a_little();
    }
  }
  return NULL;
}

static void create_worlds(size_t most_nodes) {
  GC_init();
  GC_register_displacement(offset_of(1));
  GC_register_displacement(offset_of(2));
  GC_word bitmap = (2 << EDGES) - 1;
  node_layout = GC_make_descriptor(&bitmap, EDGES + 1);
  procedure_kind =
      (int)GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(mark_node), 0), 0, 1);
  worlds[0].roots = static_roots;
  worlds[1].roots = GC_malloc(sizeof static_roots);
  worlds[2].roots = GC_malloc_uncollectable(sizeof static_roots);
  worlds[3].roots = calloc(1, sizeof static_roots);
  GC_add_roots(worlds[3].roots, worlds[3].roots + ROOTS);
  for (World *world = worlds; world < worlds + WORLDS; world++) {
    pthread_mutex_init(&world->lock, NULL);
    world->twins = calloc(most_nodes + 1, sizeof(Twin));
  }
}

static void check_that_garbage_went(void) {
  size_t garbage = 0, kept = 0;
  collect();
  for (World *world = worlds; world < worlds + WORLDS; world++) {
    check_world(world);
    for (uint32_t id = 1; id <= world->count; id++) {
      bool unreachable = world->twins[id].visit != world->visit;
      garbage += unreachable;
      kept += unreachable && world->twins[id].node != NULL;
    }
  }
  assert_true(garbage > 100);
  assert_in_range(kept, 0, garbage / 50 + 10);
}

static void run_model(size_t threads, uintptr_t seed) {
  size_t steps = mode == STRESS ? 6000 : 200000;
  steps_each = steps / threads;
  create_worlds(steps + threads * BURST);
  pthread_t others[8];
  for (size_t i = 1; i < threads; i++) {
    others[i] = start_thread(mutate, (void *)(seed + i));
  }
  mutate((void *)seed);
  for (size_t i = 1; i < threads; i++) {
    join_thread(others[i]);
  }
  check_that_garbage_went();
}

enum { EVERY_MODE = PLAIN | FULL | PARALLEL | TRACKED | BARE | MANUAL | STRESS };

GC_TEST(one_thread_loses_nothing_reachable_and_keeps_little_garbage, EVERY_MODE) {
  run_model(1, 100);
}

GC_TEST(many_threads_lose_nothing_reachable_and_keep_little_garbage, EVERY_MODE) {
  run_model(6, 200);
}

GC_TEST(the_same_holds_with_interior_pointers_off, USUAL) {
  GC_set_all_interior_pointers(0);
  run_model(3, 300);
}
