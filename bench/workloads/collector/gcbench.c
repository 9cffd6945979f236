/* The tree-building benchmark of Ellis, Kovac and Boehm. gcbench.scm does the same in Scheme. */
#include "workloads/child/child.h"
#include "workloads/collector/constants.h"
#include "workloads/collector/jobs.h"

#include <err.h>
#include <gc/gc.h>
#include <stdlib.h>

typedef struct GcbenchNode {
  struct GcbenchNode *left, *right;
  int i, j;
} GcbenchNode;

static uint64_t nodes_made;

static GcbenchNode *node_new(GcbenchNode *left, GcbenchNode *right) {
  GcbenchNode *node = required(GC_MALLOC(sizeof *node));
  node->left = left;
  node->right = right;
  nodes_made++;
  return node;
}

static size_t nodes_at_depth(size_t depth) {
  return ((size_t)2 << depth) - 1;
}

/* Parents come first, so that older objects are written to. */
static GcbenchNode *build_top_down(GcbenchNode *node, size_t depth) {
  if (depth > 0) {
    node->left = node_new(NULL, NULL);
    node->right = node_new(NULL, NULL);
    build_top_down(node->left, depth - 1);
    build_top_down(node->right, depth - 1);
  }
  return node;
}

static GcbenchNode *build_bottom_up(size_t depth) {
  if (depth == 0) {
    return node_new(NULL, NULL);
  }
  GcbenchNode *left = build_bottom_up(depth - 1);
  return node_new(left, build_bottom_up(depth - 1));
}

static size_t count_nodes(const GcbenchNode *node) {
  return node == NULL ? 0 : 1 + count_nodes(node->left) + count_nodes(node->right);
}

uint64_t run_gcbench(void) {
  size_t stretch_depth = setting_count("stretch-depth");
  size_t kept_depth = setting_count("kept-depth");
  size_t deepest = setting_count("depth");
  size_t doubles = setting_count("doubles");
  build_bottom_up(stretch_depth);

  GcbenchNode *kept = build_top_down(node_new(NULL, NULL), kept_depth);
  double *array = required(GC_MALLOC_ATOMIC(doubles * sizeof *array));
  for (size_t i = 0; i < doubles; i++) {
    array[i] = (double)i;
  }

  for (size_t depth = 4; depth <= deepest; depth += 2) {
    size_t trees = 2 * nodes_at_depth(stretch_depth) / nodes_at_depth(depth);
    for (size_t i = 0; i < trees; i++) {
      build_top_down(node_new(NULL, NULL), depth);
    }
    for (size_t i = 0; i < trees; i++) {
      build_bottom_up(depth);
    }
  }

  bool intact = count_nodes(kept) == nodes_at_depth(kept_depth);
  for (size_t i = 0; i < doubles; i++) {
    intact = intact && array[i] == (double)i;
  }
  if (!intact) {
    errx(EXIT_FAILURE, "the collector damaged data that was still in use");
  }
  return nodes_made;
}

uint64_t run_static_roots(void) {
  constants_load();
  uint64_t sum = run_gcbench();
  for (size_t i = 0; i < CONSTANTS; i++) {
    const Constant *constant = constant_at(i);
    sum += constant->arity + constant->type->flags + (uint64_t)constant->name[0];
  }
  return sum;
}
