/* Short-lived trees beside long-lived ones. */
#include "workloads/child/child.h"
#include "workloads/child/laps.h"
#include "workloads/child/random.h"
#include "workloads/child/tree.h"
#include "workloads/collector/jobs.h"

#include <err.h>
#include <gc/gc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static Tree *tree_build(size_t height) {
  Tree *tree = required(GC_MALLOC(sizeof *tree));
  tree->height = height;
  if (height > 0) {
    tree->children[0] = tree_build(height - 1);
    tree->children[1] = tree_build(height - 1);
  }
  return tree;
}

static uint64_t tree_sum(const Tree *tree) {
  if (tree->children[0] == NULL) {
    return tree->height + 1;
  }
  return tree->height + tree_sum(tree->children[0]) + tree_sum(tree->children[1]);
}

static Tree **forest_build(size_t count, size_t height) {
  Tree **forest = required(GC_MALLOC(count * sizeof *forest));
  for (size_t i = 0; i < count; i++) {
    forest[i] = tree_build(height);
  }
  return forest;
}

/* At each of four heights, as many nodes are built and dropped as a tree of `depth` has. */
static void *build_beside_kept(void *result) {
  size_t depth = setting_count("depth");
  Tree *kept = tree_build(setting_count("kept-depth"));
  uint64_t sum = 0;
  for (size_t height = 4; height <= 16 && height <= depth; height += 4) {
    for (size_t left = (size_t)1 << (depth - height); left > 0; left--) {
      sum += tree_sum(tree_build(height));
    }
  }
  *(uint64_t *)result = sum + tree_sum(kept);
  return NULL;
}

/* These threads come from the collector's own pthread_create, so that it knows of them. */
uint64_t run_gc_trees(void) {
  size_t count = setting_count("threads");
  pthread_t threads[count];
  uint64_t sums[count];
  for (size_t i = 1; i < count; i++) {
    int error = GC_pthread_create(&threads[i], NULL, build_beside_kept, &sums[i]);
    if (error != 0) {
      errx(EXIT_FAILURE, "cannot start thread %zu of %zu: %s", i + 1, count, strerror(error));
    }
  }
  build_beside_kept(&sums[0]);
  for (size_t i = 1; i < count; i++) {
    GC_pthread_join(threads[i], NULL);
    sums[0] += sums[i];
  }
  return sums[0];
}

/* Every page of old objects is written between collections, so tracking writes saves nothing. */
uint64_t run_gc_scattered_writes(void) {
  size_t count = setting_count("slots");
  Tree **old = forest_build(count, 0);
  Random random = {1};
  uint64_t sum = 0;
  for (size_t step = setting_count("steps"); step > 0; step--) {
    Tree **young = &old[random_below(&random, count)]->children[1];
    sum += *young != NULL ? tree_sum(*young) : 0;
    *young = tree_build(1);
  }
  return sum;
}

/* A server with a large cache. Each request builds a reply, and some replies are cached. */
uint64_t run_gc_pauses(void) {
  enum { REPLY_HEIGHT = 6, REPLY_BYTES = 4096, REQUESTS_A_LAP = 100, CACHED_ONE_IN = 8 };
  size_t count = setting_count("bytes") / REPLY_BYTES;
  size_t lap_count = (setting_count("requests") + REQUESTS_A_LAP - 1) / REQUESTS_A_LAP;
  Tree **cache = forest_build(count, REPLY_HEIGHT);
  Random random = {1};
  Laps laps = laps_start(lap_count);
  for (size_t request = 1; laps.count < lap_count; request++) {
    Tree *reply = tree_build(REPLY_HEIGHT);
    if (request % CACHED_ONE_IN == 0) {
      cache[random_below(&random, count)] = reply;
    }
    if (request % REQUESTS_A_LAP == 0) {
      laps_end_one(&laps);
    }
  }
  laps_report(&laps);
  uint64_t sum = 0;
  for (size_t i = 0; i < count; i++) {
    sum += tree_sum(cache[i]);
  }
  return sum;
}
