/* A seeded random client of the whole ABI, checked against an exact model of the graph it builds.
 *
 * There are several worlds, each a graph with a lock and its own sort of roots. A thread changes
 * one for a while and moves on, so objects pass between threads. Each node has a twin in malloc's
 * memory, which is not searched, and the twins say what the heap must hold. */
#pragma once

#include "gc/harness.h"

enum { EDGES = 3, ROOTS = 256, HIDEOUTS = 96, REVIVALS = 8 };

typedef struct Twin Twin;
typedef struct World World;

typedef struct Node {
  const GC_word *type; /* of a gcj object */
  GC_word descriptor;  /* of an object that describes itself */
  Twin *twin;
  GC_hidden_pointer acquaintance; /* a short link to another node, inside the heap */
  unsigned char *buffer;          /* this node's alone, so that it may be resized and freed */
  char *edges[EDGES];             /* unless its twin says that they are elsewhere */
  unsigned char payload[];
} Node;

struct Twin {
  Node *node;           /* a long link */
  Node *weak[2];        /* a short link, which moves between the two */
  char **places;        /* of the node's edges */
  char *outside[EDGES]; /* where some nodes keep them, for their mark procedure */
  Twin *edges[EDGES];
  Twin *acquaintance;
  World *world;
  uint32_t id, payload_size, buffer_size;
  uint32_t visit; /* the last check that reached it */
  int weak_at;    /* which of `weak` is registered, or -1 */
  int finalized;
};

/* A place that holds a pointer, and its twin. */
typedef struct Slot {
  char **place;
  Twin **twin;
} Slot;

/* An unusual way to hold one node for a long time. */
typedef struct Hideout {
  Twin *twin;
  size_t method;
  void **anchor; /* a root, for methods that need one */
  void *handle;  /* not a root */
} Hideout;

struct World {
  pthread_mutex_t lock;
  char **roots;
  Twin *root_twins[ROOTS];
  Hideout hideouts[HIDEOUTS];
  Node **revived; /* roots, which finalizers fill without the lock */
  Twin *twins;
  uint32_t count, visit;
};

/* Mark procedures, gcj's objects and finalizers restrict minor collections, so some runs go
 * without. */
typedef struct Features {
  bool procedures, finalizers;
  bool hardship; /* for one thread: memory runs out, and the hooks want locks */
} Features;

extern Features features;

/* ---- nodes.c ---- */

void nodes_start(void);
/* From now on, finalizers look at this world's nodes alone. For the child of a fork. */
void nodes_confine(const World *world);
Node *node_new(World *world, uint64_t *seed);
void node_check(const Twin *twin);
void node_change_buffer(Node *node, uint64_t *seed);
void node_move_link(Twin *twin);
/* Any node whose short link is still set, reachable or not; or NULL. */
Node *node_from_link(World *world, uint64_t *seed);
/* One that a finalizer has brought back, or NULL. */
Node *node_from_finalizer(World *world, uint64_t *seed);

/* Stores a pointer in the heap, as the mode requires. */
void store(void *place, const void *value);
Node *slot_get(Slot slot);
void slot_set(Slot slot, Node *node);

/* ---- hooks.c ---- */

enum { WORLDS = 7 };

/* Installs the callbacks, and gives each world its roots. */
void hooks_start(World *worlds);
/* This thread has the loader's lock, so its hooks must not wait for another that wants it. */
extern __thread bool in_the_loader;
/* The callbacks move the node into the heap, and then from place to place. */
void *hooks_adopt(Node *node);
Node *hooks_give_back(void *handle);
/* Until now, has every end of marking found this object marked? */
void hooks_expect_marked(const void *object);

/* ---- hideouts.c ---- */

void hideouts_start(World *worlds);
/* Leaves `node` there, and returns the one that was. Either may be NULL. */
Node *hideout_exchange(Hideout *hideout, Node *node, uint64_t *seed);
/* Keeps the only pointer in some passing way while collections may happen, and returns it. */
Node *carry(Node *node, bool may_start_threads, uint64_t *seed);
/* Fills the heap to a limit until an allocation of each sort has failed, and then lets go. */
void run_out_of_memory(uint64_t *seed);
/* Makes garbage with finalizers that must run in order. */
void drop_ordered_chain(uint64_t *seed);
