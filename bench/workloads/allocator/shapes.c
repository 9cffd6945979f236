/* Heaps that grow and shrink as a whole. */
#include "workloads/allocator/blocks.h"
#include "workloads/allocator/jobs.h"
#include "workloads/child/sizes.h"
#include "workloads/child/tree.h"

static Tree *tree_build(size_t height) {
  Tree *tree = required(malloc(sizeof *tree));
  tree->height = height;
  for (size_t i = 0; i < 2; i++) {
    tree->children[i] = height > 0 ? tree_build(height - 1) : NULL;
  }
  return tree;
}

static uint64_t tree_destroy(Tree *tree) {
  uint64_t sum = tree->height;
  if (tree->children[0] != NULL) {
    sum += tree_destroy(tree->children[0]);
    sum += tree_destroy(tree->children[1]);
  }
  free(tree);
  return sum;
}

/* At each height, as many nodes are built and destroyed as the kept tree has. */
uint64_t run_trees(void) {
  size_t depth = setting_count("depth");
  Tree *kept = tree_build(depth);
  uint64_t sum = 0;
  for (size_t height = 6; height <= depth; height += 4) {
    for (size_t left = (size_t)1 << (depth - height); left > 0; left--) {
      sum += tree_destroy(tree_build(height));
    }
  }
  return sum + tree_destroy(kept);
}

typedef struct GrowingBuffer {
  unsigned char *bytes;
  size_t length, goal;
} GrowingBuffer;

/* Several buffers grow by turns, so that each is in the way of the others. */
uint64_t run_realloc_growth(void) {
  size_t count = setting_count("buffers");
  size_t largest = setting_count("largest");
  GrowingBuffer *buffers = scratch(count, sizeof *buffers);
  Random random = {1};
  uint64_t sum = 0;
  for (size_t step = setting_count("steps"); step > 0; step--) {
    GrowingBuffer *buffer = &buffers[random_below(&random, count)];
    if (buffer->length >= buffer->goal) {
      sum += buffer->length > 0 ? buffer->bytes[buffer->length / 3] : 0;
      free(buffer->bytes);
      *buffer = (GrowingBuffer){.goal = random_scale_free(&random, 8, largest / 8) * 8};
    }
    size_t added = buffer->length / 8 + random_between(&random, 1, 64);
    buffer->bytes = required(realloc(buffer->bytes, buffer->length + added));
    memset(buffer->bytes + buffer->length, (int)(step % 256), added);
    buffer->length += added;
  }
  return sum;
}

/* Each phase's blocks are twice the size of the last's, and a few of them stay for good. */
uint64_t run_phases(void) {
  enum { FIRST_SIZE = 48, PHASES = 9 };
  size_t bytes = setting_count("bytes");
  size_t one_in = setting_count("survivors");
  void **blocks = scratch(bytes / FIRST_SIZE, sizeof *blocks);
  Random random = {1};
  uint64_t sum = 0;
  for (size_t phase = 0; phase < PHASES; phase++) {
    size_t size = (size_t)FIRST_SIZE << phase;
    size_t count = bytes / size;
    for (size_t i = 0; i < count; i++) {
      blocks[i] = block_new(random_between(&random, size - size / 4, size + size / 4));
    }
    for (size_t i = 0; i < count; i++) {
      sum += random_below(&random, one_in) != 0 ? block_drop(blocks[i]) : 0;
    }
  }
  return sum;
}

/* Jobs that each build something large and free all of it. Memory that an allocator gives back in
 * between has to be faulted in again. */
uint64_t run_sawtooth(void) {
  size_t bytes = setting_count("bytes");
  Sizes sizes = sizes_from_settings();
  Random random = {1};
  uint64_t sum = 0;
  for (size_t round = setting_count("rounds"); round > 0; round--) {
    void **newest = NULL;
    size_t goal = random_between(&random, bytes / 4, bytes);
    for (size_t built = 0; built < goal;) {
      size_t size = sizeof(void *) + sizes_draw(sizes, &random);
      void **block = block_new(size);
      block[1] = newest;
      newest = block;
      built += size;
    }
    while (newest != NULL) {
      void **older = newest[1];
      sum += block_drop(newest);
      newest = older;
    }
  }
  return sum;
}
