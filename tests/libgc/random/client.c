/* The random client's threads, and its tests. CLIENT_SEED and CLIENT_STEPS choose another run. With
 * one thread, a seed repeats its run as far as the collector's own timing allows. */
#include "model.h"

#include <link.h>

enum { BURST = 50, MOST_THREADS = 6, CHILD_BURSTS = 40 };

static uint64_t first_seed = 1;
static size_t total_steps = 50000;

static World *worlds;
Features features;
static size_t steps_each;
static bool may_start_threads;

/* The harness clears the environment before a test. */
__attribute__((constructor)) static void read_environment(void) {
  const char *seed = getenv("CLIENT_SEED"), *steps = getenv("CLIENT_STEPS");
  first_seed = seed != NULL ? strtoull(seed, NULL, 10) : first_seed;
  total_steps = steps != NULL ? strtoull(steps, NULL, 10) : total_steps;
}

static Slot root_of(World *world, size_t root) {
  return (Slot){&world->roots[root], &world->root_twins[root]};
}

static Slot edge_of(Twin *twin, size_t edge) {
  return (Slot){&twin->places[edge], &twin->edges[edge]};
}

/* Walks from a root, and stops at a null or by chance. */
static Slot pick_slot(World *world, uint64_t *seed) {
  Slot slot = root_of(world, random_below(seed, ROOTS));
  while (random_below(seed, 16) != 0 && slot_get(slot) != NULL) {
    slot = edge_of(*slot.twin, random_below(seed, EDGES));
  }
  return slot;
}

/* Like pick_slot, but one that usually holds a node. */
static Slot pick_full_slot(World *world, uint64_t *seed) {
  Slot slot = pick_slot(world, seed);
  for (int tries = 0; tries < 8 && *slot.twin == NULL; tries++) {
    slot = pick_slot(world, seed);
  }
  return slot;
}

static void insert(World *world, Node *node, uint64_t *seed) {
  if (node != NULL) {
    node_check(node->twin);
    slot_set(pick_slot(world, seed), node);
  }
}

static Node *detach(World *world, uint64_t *seed) {
  Slot slot = pick_full_slot(world, seed);
  Node *volatile node = slot_get(slot);
  slot_set(slot, NULL);
  return node;
}

static void change_a_node(World *world, size_t dice, uint64_t *seed) {
  Node *node = slot_get(pick_full_slot(world, seed));
  if (node == NULL) {
    return;
  }
  if (dice % 5 == 0) {
    insert(world, node, seed);
  } else if (dice % 5 == 1) {
    node_move_link(node->twin);
  } else {
    node_change_buffer(node, seed);
  }
}

static void step(World *world, uint64_t *seed) {
  size_t dice = random_below(seed, 100);
  if (dice < 52) {
    insert(world, node_new(world, seed), seed);
  } else if (dice < 77) {
    change_a_node(world, dice, seed);
  } else if (dice < 79) {
    detach(world, seed);
  } else if (dice < 82) {
    insert(world, node_from_link(world, seed), seed);
  } else if (dice < 84) {
    insert(world, node_from_finalizer(world, seed), seed);
  } else if (dice < 85 && features.finalizers) {
    drop_ordered_chain(seed);
  } else if (dice < 87) {
    Hideout *hideout = &world->hideouts[random_below(seed, HIDEOUTS)];
    Node *node = dice % 2 ? node_new(world, seed) : detach(world, seed);
    insert(world, hideout_exchange(hideout, node, seed), seed);
  } else {
    insert(world, carry(detach(world, seed), may_start_threads, seed), seed);
  }
}

static void reach(World *world, Twin *twin, Twin **pending, size_t *count) {
  if (twin != NULL && twin->visit != world->visit) {
    twin->visit = world->visit;
    pending[(*count)++] = twin;
  }
}

/* Compares all that the model can reach with the heap, and stamps it with a new visit. */
static void check_world(World *world) {
  Twin **pending = malloc((world->count + 1) * sizeof *pending);
  size_t count = 0;
  world->visit++;
  for (size_t i = 0; i < ROOTS; i++) {
    slot_get(root_of(world, i));
    reach(world, world->root_twins[i], pending, &count);
  }
  for (size_t i = 0; i < HIDEOUTS; i++) {
    reach(world, world->hideouts[i].twin, pending, &count);
  }
  while (count > 0) {
    Twin *twin = pending[--count];
    node_check(twin);
    for (size_t edge = 0; edge < EDGES; edge++) {
      slot_get(edge_of(twin, edge));
      reach(world, twin->edges[edge], pending, &count);
    }
  }
  free(pending);
}

static void burst(World *world, uint64_t *seed) {
  for (size_t i = 0; i < BURST; i++) {
    step(world, seed);
  }
}

/* The child goes on with the one world whose lock it holds. */
static void fork_and_go_on(World *world, uint64_t seed) {
  pid_t child = fork();
  if (child == 0) {
    nodes_confine(world);
    may_start_threads = features.hardship = false;
    GC_set_markers_count(CHILD_MARKERS);
    for (size_t i = 0; i < CHILD_BURSTS; i++) {
      burst(world, &seed);
      if (i == CHILD_BURSTS / 2) {
        GC_start_incremental_collection();
      }
    }
    check_world(world);
    GC_gcollect();
    check_world(world);
    _exit(0);
  }
  int status = -1;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
}

typedef struct Burst {
  World *world;
  uint64_t *seed;
} Burst;

static int burst_under_the_loaders_lock(struct dl_phdr_info *library, size_t size, void *context) {
  (void)library, (void)size;
  const Burst *call = context;
  in_the_loader = true;
  for (size_t i = 0; i < BURST; i++) {
    insert(call->world, node_new(call->world, call->seed), call->seed);
  }
  in_the_loader = false;
  return 1;
}

static __thread size_t patience;

static int lose_patience(void) {
  return patience == 0 || --patience == 0;
}

/* Most collections should be of the collector's own choosing, so the full ones are rare. */
static void steer(World *world, uint64_t *seed) {
  size_t dice = random_below(seed, 4000);
  if (dice < 2) {
    (dice == 0 ? GC_gcollect : GC_gcollect_and_unmap)();
  } else if (dice < 4) {
    patience = random_size(seed, 0, 8);
    GC_try_to_collect(lose_patience);
  } else if (dice < 8) {
    fork_and_go_on(world, next_random(seed));
  } else if (dice < 16) {
    GC_stop_world_external();
    GC_start_world_external();
  } else if (dice < 32) {
    GC_start_incremental_collection();
  } else if (dice < 64) {
    check_world(world);
  } else if (dice < 100) {
    GC_disable();
    burst(world, seed);
    GC_enable();
  } else if (dice < 150) {
    GC_collect_a_little();
  } else if (dice < 300) {
    GC_invoke_finalizers();
  } else if (dice < 330) {
    dl_iterate_phdr(burst_under_the_loaders_lock, &(Burst){world, seed});
  } else if (dice < 360 && features.hardship) {
    run_out_of_memory(seed);
    check_world(world);
  }
}

static __thread bool comes_and_goes;

static void register_self(void) {
  struct GC_stack_base base;
  assert_int_equal(GC_get_stack_base(&base), GC_SUCCESS);
  assert_int_equal(GC_register_my_thread(&base), GC_SUCCESS);
}

static void *mutate(void *first) {
  uint64_t seed = (uintptr_t)first;
  for (size_t steps = 0; steps < steps_each; steps += BURST) {
    World *world = &worlds[random_below(&seed, WORLDS)];
    pthread_mutex_lock(&world->lock);
    burst(world, &seed);
    steer(world, &seed);
    pthread_mutex_unlock(&world->lock);
    if (comes_and_goes && random_below(&seed, 8) == 0) {
      GC_unregister_my_thread();
      register_self();
    }
  }
  return NULL;
}

static void *register_and_mutate(void *first) {
  comes_and_goes = true;
  register_self();
  mutate(first);
  GC_unregister_my_thread();
  return NULL;
}

static void check_that_garbage_went(void) {
  size_t garbage = 0, kept = 0;
  for (int round = 0; round < 3; round++) {
    collect();
    GC_invoke_finalizers();
  }
  for (World *world = worlds; world < worlds + WORLDS; world++) {
    check_world(world);
    for (const Twin *twin = world->twins; twin < world->twins + world->count; twin++) {
      garbage += twin->visit != world->visit;
      kept += twin->visit != world->visit && twin->node != NULL;
    }
  }
  assert_true(garbage > 10);
  assert_in_range(kept, 0, garbage / 50 + WORLDS * REVIVALS + 10);
}

/* A long chain gives a concurrent cycle several pauses, and makes minor collections worth having.
 */
static void add_ballast(size_t bytes) {
  static void *volatile ballast;
  void *end = ballast = make_ballast(bytes);
  while (GC_NEXT(end) != NULL) {
    end = GC_NEXT(end);
  }
  hooks_expect_marked(end);
}

static void choose_settings(uint64_t *seed) {
  GC_set_handle_fork(1);
  GC_init();
  GC_allow_register_threads();
  GC_set_finalize_on_demand(random_below(seed, 3) == 0);
  GC_set_free_space_divisor(random_size(seed, 2, 5));
  if (GC_is_incremental_mode()) {
    GC_set_time_limit_tv((struct GC_timeval_s){0, random_size(seed, 17, 22) % 1000000 + 1});
  }
}

static void run_client(size_t threads, uint64_t seed) {
  size_t steps = mode == STRESS ? 1500 + total_steps / 100 : total_steps;
  seed += first_seed * 1000;
  size_t variant = first_seed + threads;
  features.procedures = variant % 2 == 0;
  features.finalizers = variant % 8 != 5;
  choose_settings(&seed);
  steps_each = steps / threads;
  may_start_threads = threads > 1;
  worlds = calloc(WORLDS, sizeof *worlds);
  for (World *world = worlds; world < worlds + WORLDS; world++) {
    pthread_mutex_init(&world->lock, NULL);
    world->twins = calloc(2 * steps + (threads + CHILD_BURSTS) * BURST, sizeof(Twin));
  }
  nodes_start();
  hideouts_start(worlds);
  hooks_start(worlds);
  add_ballast(mode == STRESS ? KIB : 4 * MIB);

  pthread_t others[MOST_THREADS];
  for (size_t i = 1; i < threads; i++) {
    void *own_seed = (void *)next_random(&seed);
    assert_int_equal(i % 2 ? GC_pthread_create(&others[i], NULL, mutate, own_seed)
                           : pthread_create(&others[i], NULL, register_and_mutate, own_seed),
                     0);
  }
  mutate((void *)seed);
  for (size_t i = 1; i < threads; i++) {
    assert_int_equal(i % 2 ? GC_pthread_join(others[i], NULL) : pthread_join(others[i], NULL), 0);
  }
  check_that_garbage_went();
}

enum {
  EVERY_MODE =
      PLAIN | FULL | PARALLEL | TRACKED | BARE | PROTECTED | BARE_PROTECTED | MANUAL | STRESS
};

GC_TEST(one_thread_loses_nothing_reachable_and_keeps_little_garbage, EVERY_MODE) {
  run_client(1, 100);
}

GC_TEST(many_threads_lose_nothing_reachable_and_keep_little_garbage, EVERY_MODE) {
  run_client(MOST_THREADS, 200);
}

GC_TEST(the_same_holds_with_interior_pointers_off, USUAL) {
  GC_set_all_interior_pointers(0);
  run_client(3, 300);
}

GC_TEST(and_when_memory_runs_out_and_hooks_wait_for_locks, USUAL | PARALLEL | BARE_SLICED) {
  features.hardship = true;
  run_client(1, 400);
}
