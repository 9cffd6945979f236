/* The graph's nodes: every kind of object, with links and finalizers. */
#include "model.h"

#include <gc/gc_gcj.h>

enum { NODE_WORDS = sizeof(Node) / sizeof(void *), FIRST_POINTER = GC_WORD_OFFSET(Node, buffer) };
enum { EDGES_INSIDE, EDGES_OUTSIDE }; /* the mark procedure's environment */

static GC_descr layout, long_layout;
static GC_word types[2][2]; /* gcj's type records */
static int inside_kind, outside_kind, described_kind;
static const World *only_world;

void store(void *place, const void *value) {
  if (mode == MANUAL) {
    GC_ptr_store_and_dirty(place, value);
  } else {
    *(const void *volatile *)place = value;
  }
}

/* How far into a node the pointers to it point. */
static size_t offset_of(const Twin *twin) {
  return twin->id % 3 * sizeof(void *);
}

Node *slot_get(Slot slot) {
  const Twin *twin = *slot.twin;
  if (twin == NULL) {
    assert_null(*slot.place);
    return NULL;
  }
  Node *node = (Node *)(*slot.place - offset_of(twin));
  assert_ptr_equal(node, twin->node);
  assert_ptr_equal(node->twin, twin);
  return node;
}

void slot_set(Slot slot, Node *node) {
  store(slot.place, node ? (char *)node + offset_of(node->twin) : NULL);
  *slot.twin = node ? node->twin : NULL;
}

static struct GC_ms_entry *mark_node(GC_word *object, struct GC_ms_entry *top,
                                     struct GC_ms_entry *limit, GC_word environment) {
  Node *node = (Node *)object;
  if (node->twin == NULL) {
    return top;
  }
  assert_ptr_equal(node->twin->node, node); /* or it has been declared dead */
  char **edges = environment == EDGES_OUTSIDE ? node->twin->outside : node->edges;
  for (size_t i = 0; i < EDGES; i++) {
    top = GC_MARK_AND_PUSH(edges[i], top, limit, (void **)&edges[i]);
  }
  return GC_MARK_AND_PUSH(node->buffer, top, limit, (void **)&node->buffer);
}

static int new_kind(GC_word descriptor) {
  return (int)GC_new_kind(GC_new_free_list(), descriptor, 0, 1);
}

void nodes_start(void) {
  GC_debug_register_displacement(sizeof(void *));
  GC_debug_register_displacement(2 * sizeof(void *));
  GC_word bitmap[2] = {((1U << NODE_WORDS) - 1) >> FIRST_POINTER << FIRST_POINTER};
  layout = GC_make_descriptor(bitmap, NODE_WORDS);
  GC_set_bit(bitmap, GC_WORDSZ + 1);
  long_layout = GC_make_descriptor(bitmap, GC_WORDSZ + 2);
  GC_word procedure = GC_new_proc(mark_node);
  inside_kind = new_kind(GC_MAKE_PROC(procedure, EDGES_INSIDE));
  outside_kind = new_kind(GC_MAKE_PROC(procedure, EDGES_OUTSIDE));
  described_kind = new_kind(offsetof(Node, descriptor) | GC_DS_PER_OBJECT);
  GC_init_gcj_malloc(GC_GCJ_RESERVED_MARK_PROC_INDEX, NULL);
  types[0][1] = layout;
  types[1][1] = GC_MAKE_PROC(procedure, EDGES_INSIDE);
}

void nodes_confine(const World *world) {
  only_world = world;
}

static size_t pick_size(uint64_t *seed) {
  size_t dice = random_below(seed, 1000);
  return 1 + random_below(seed, dice < 850 ? 100 : dice < 997 ? 1500 : 60000);
}

static bool is_filled(const void *start, size_t size, unsigned char value) {
  const unsigned char *bytes = start;
  return size == 0 || (bytes[0] == value && memcmp(bytes, bytes + 1, size - 1) == 0);
}

/* Never zero, so that no run of it looks like an address. */
static unsigned char fill_of(const Twin *twin) {
  return (unsigned char)(twin->id | 0x80);
}

static Node *zeroed(void *object, size_t size) {
  assert_non_null(object);
  assert_true(is_filled((void **)object + 1, size - sizeof(void *), 0));
  return object;
}

/* Also says where the edges are, if not in their usual place. */
static Node *allocate(Twin *twin, uint64_t *seed) {
  size_t size = (sizeof(Node) + twin->payload_size + 7) / 8 * 8;
  size_t longer = size + sizeof twin->outside;
  Node *node;
  size_t way = random_below(seed, 24);
  bool needs_procedures = way >= 3 && way <= 6;
  switch (needs_procedures && !features.procedures ? SIZE_MAX : way) {
  case 0:
    return zeroed(GC_malloc_explicitly_typed(size, layout), size);
  case 1:
    return zeroed(GC_malloc_explicitly_typed(size + 600, long_layout), size);
  case 2:
    return zeroed(GC_calloc_explicitly_typed(2, size, layout), 2 * size);
  case 3:
    return zeroed(GC_generic_malloc(size, inside_kind), size);
  case 4:
    twin->places = twin->outside;
    return zeroed(GC_generic_malloc(size, outside_kind), size);
  case 5:
    node = zeroed(GC_generic_malloc(size, described_kind), size);
    store(&node->descriptor, (void *)(size % 16 ? layout : sizeof(Node) | GC_DS_LENGTH));
    return node;
  case 6:
    return zeroed(GC_gcj_malloc(size, types[random_below(seed, 2)]), size);
  case 7:
    return zeroed(GC_malloc_ignore_off_page(size), size);
  case 8:
    return zeroed(GC_debug_malloc(size, GC_EXTRAS), size);
  case 9:
    return zeroed(GC_memalign(GC_get_all_interior_pointers() ? 256 : 16, size), size);
  case 10:
    return zeroed(GC_realloc(GC_malloc(size / 2), size), size);
  case 11:
  case 12:
  case 13:
    node = zeroed(GC_malloc(longer), longer);
    twin->places = (char **)((char *)node + size);
    return node;
  default:
    return zeroed(GC_malloc(size), size);
  }
}

static void check_payload(const Twin *twin) {
  assert_non_null(twin->node);
  assert_ptr_equal(twin->node->twin, twin);
  assert_true(is_filled(twin->node->payload, twin->payload_size, fill_of(twin)));
}

/* Runs on any thread, perhaps inside an allocation, so it takes no lock. The node is no longer
   anyone's to change, and what it points to must still be there. Some leaves come back to life. */
static void finalize(void *object, void *data) {
  Twin *twin = data;
  if (only_world != NULL && twin->world != only_world) {
    return;
  }
  assert_false(is_raised(&twin->finalized));
  assert_ptr_equal(GC_base(twin->node), object);
  check_payload(twin);
  assert_true(is_filled(twin->node->buffer, twin->buffer_size, fill_of(twin)));
  bool leaf = true;
  for (size_t i = 0; i < EDGES; i++) {
    if (slot_get((Slot){&twin->places[i], &twin->edges[i]}) != NULL) {
      check_payload(twin->edges[i]);
      leaf = false;
    }
  }
  raise_flag(&twin->finalized);
  if (leaf && twin->id % 2 == 0) {
    __atomic_store_n(&twin->world->revived[twin->id / 2 % REVIVALS], twin->node, __ATOMIC_RELEASE);
  }
}

Node *node_from_finalizer(World *world, uint64_t *seed) {
  Node **place = &world->revived[random_below(seed, REVIVALS)];
  Node *node = __atomic_exchange_n(place, NULL, __ATOMIC_ACQUIRE);
  if (node != NULL) {
    assert_true(node->twin->weak[0] == NULL && node->twin->weak[1] == NULL);
    node->twin->weak_at = -1;
    node->twin->finalized = false;
  }
  return node;
}

static void *read_link(void *data) {
  Twin *twin = data;
  return twin->weak_at >= 0 ? twin->weak[twin->weak_at] : NULL;
}

Node *node_from_link(World *world, uint64_t *seed) {
  /* The newest are the likeliest to be dead and not yet known to be. */
  size_t age = random_size(seed, 0, 16);
  return age <= world->count ? GC_call_with_alloc_lock(read_link, &world->twins[world->count - age])
                             : NULL;
}

static void link_to(void *link, Node *node) {
  assert_int_equal(GC_general_register_disappearing_link(link, GC_base(node)), GC_SUCCESS);
}

Node *node_new(World *world, uint64_t *seed) {
  Node *acquaintance = random_below(seed, 8) == 0 ? node_from_link(world, seed) : NULL;
  Twin *twin = &world->twins[world->count];
  *twin = (Twin){.world = world, .id = world->count, .weak_at = -1};
  twin->payload_size = (uint32_t)pick_size(seed);
  world->count++;
  Node *node = twin->node = allocate(twin, seed);
  twin->places = twin->places != NULL ? twin->places : node->edges;
  assert_int_equal(GC_register_long_link((void **)&twin->node, GC_base(node)), GC_SUCCESS);
  store(&node->twin, twin);
  memset(node->payload, fill_of(twin), twin->payload_size);
  if (random_below(seed, 3) == 0) {
    twin->weak_at = 0;
    twin->weak[0] = node;
    link_to(&twin->weak[0], node);
  }
  if (acquaintance != NULL) {
    twin->acquaintance = acquaintance->twin;
    node->acquaintance = GC_HIDE_POINTER(acquaintance);
    link_to(&node->acquaintance, acquaintance);
  }
  if (features.finalizers && random_below(seed, 12) == 0) {
    GC_register_finalizer_no_order(GC_base(node), finalize, twin, NULL, NULL);
  }
  return node;
}

void node_move_link(Twin *twin) {
  if (twin->weak_at >= 0) {
    Node **from = &twin->weak[twin->weak_at], **to = &twin->weak[!twin->weak_at];
    *to = *from;
    assert_int_equal(GC_move_disappearing_link((void **)from, (void **)to), GC_SUCCESS);
    *from = NULL;
    twin->weak_at = !twin->weak_at;
  }
}

static void *check_acquaintance(void *data) {
  const Twin *twin = data;
  if (twin->node->acquaintance != 0) {
    assert_ptr_equal(GC_REVEAL_POINTER(twin->node->acquaintance), twin->acquaintance->node);
  }
  return NULL;
}

void node_check(const Twin *twin) {
  check_payload(twin);
  assert_false(is_raised(&twin->finalized));
  assert_true(is_filled(twin->node->buffer, twin->buffer_size, fill_of(twin)));
  if (twin->weak_at >= 0) {
    assert_ptr_equal(twin->weak[twin->weak_at], twin->node);
  }
  if (twin->acquaintance != NULL) {
    GC_call_with_alloc_lock(check_acquaintance, (void *)twin);
  }
}

void node_change_buffer(Node *node, uint64_t *seed) {
  Twin *twin = node->twin;
  size_t size = random_below(seed, 4) ? pick_size(seed) : 0;
  unsigned char *buffer = node->buffer;
  store(&node->buffer, NULL);
  if (buffer != NULL && size == 0) {
    GC_free(buffer);
  } else if (buffer != NULL) {
    buffer = GC_realloc(buffer, size);
    size_t common = size < twin->buffer_size ? size : twin->buffer_size;
    assert_true(is_filled(buffer, common, fill_of(twin)));
  } else if (size != 0) {
    buffer = size % 2 ? GC_malloc(size) : GC_malloc_atomic(size);
  }
  store(&node->buffer, size ? memset(buffer, fill_of(twin), size) : NULL);
  twin->buffer_size = (uint32_t)size;
}
