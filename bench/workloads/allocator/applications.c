/* Workloads shaped like parts of real programs. */
#include "workloads/allocator/blocks.h"
#include "workloads/allocator/jobs.h"
#include "workloads/child/random.h"

typedef struct StringBuilder {
  char *bytes;
  size_t length, capacity;
} StringBuilder;

static void text_resize(StringBuilder *text, size_t capacity) {
  text->bytes = required(realloc(text->bytes, capacity));
  text->capacity = capacity;
}

/* Takes over the piece, and frees it. */
static void text_append(StringBuilder *text, StringBuilder piece, bool doubling) {
  size_t length = text->length + piece.length;
  if (length > text->capacity) {
    text_resize(text, doubling ? 2 * length : length);
  }
  memcpy(text->bytes + text->length, piece.bytes, piece.length);
  text->length = length;
  free(piece.bytes);
}

/* Words are appended to a line with a realloc each, as simple C programs do. */
static StringBuilder line_build(Random *random) {
  StringBuilder line = {0};
  size_t words = random_scale_free(random, 1, 32);
  do {
    size_t length = random_scale_free(random, 2, 32);
    char *word = memset(required(malloc(length)), (int)length, length);
    text_append(&line, (StringBuilder){word, length, length}, false);
  } while (--words > 0);
  return line;
}

/* Lines go into a document that doubles, is shrunk to fit, and is kept for a while. */
uint64_t run_string_building(void) {
  size_t count = setting_count("kept");
  StringBuilder *kept = scratch(count, sizeof *kept);
  Random random = {1};
  uint64_t sum = 0;
  for (size_t left = setting_count("documents"); left > 0; left--) {
    StringBuilder document = line_build(&random);
    for (size_t lines = random_scale_free(&random, 1, 128); lines > 1; lines--) {
      text_append(&document, line_build(&random), true);
    }
    text_resize(&document, document.length);
    sum += document.length + (uint64_t)document.bytes[document.length / 2];
    StringBuilder *slot = &kept[random_below(&random, count)];
    free(slot->bytes);
    *slot = document;
  }
  return sum;
}

typedef struct LruItem {
  struct LruItem *newer, *older; /* a ring through the cache's own item */
  size_t key;
  void *value;
} LruItem;

typedef struct LruCache {
  LruItem ring;
  LruItem **by_key;
  size_t bytes;
} LruCache;

static void item_unlink(LruItem *item) {
  item->newer->older = item->older;
  item->older->newer = item->newer;
}

static void cache_put_first(LruCache *cache, LruItem *item) {
  item->older = cache->ring.older;
  item->newer = &cache->ring;
  item->older->newer = item->newer->older = item;
}

static void cache_add(LruCache *cache, size_t key, size_t size) {
  LruItem *item = required(malloc(sizeof *item));
  *item = (LruItem){.key = key, .value = block_new(size)};
  cache_put_first(cache, item);
  cache->by_key[key] = item;
  cache->bytes += size;
}

static void cache_evict(LruCache *cache) {
  LruItem *oldest = cache->ring.newer;
  item_unlink(oldest);
  cache->by_key[oldest->key] = NULL;
  cache->bytes -= block_drop(oldest->value);
  free(oldest);
}

/* Values grow from about 128 bytes to 8 KiB and shrink again, while popular old items stay behind,
 * scattered over memory that was laid out for their size. */
uint64_t run_lru_cache(void) {
  enum { KEYS = 1 << 19, LEAST_SIZE = 128, DOUBLINGS = 6, FINE = 64 };
  size_t budget = setting_count("bytes");
  size_t steps = setting_count("steps");
  LruCache cache = {
      {.newer = &cache.ring, .older = &cache.ring}, scratch(KEYS, sizeof(LruItem *)), 0};
  Random random = {1};
  uint64_t sum = 0;
  for (size_t step = 0; step < steps; step++) {
    size_t key = random_scale_free(&random, KEYS >> 9, KEYS - 1);
    LruItem *item = cache.by_key[key];
    if (item != NULL) {
      item_unlink(item);
      cache_put_first(&cache, item);
      sum += *(size_t *)item->value;
      continue;
    }
    size_t drift = (step < steps / 2 ? step : steps - step) * 2 * DOUBLINGS * FINE / steps;
    size_t typical = ((size_t)LEAST_SIZE << drift / FINE) * (FINE + drift % FINE) / FINE;
    cache_add(&cache, key, random_between(&random, typical / 2, typical * 3 / 2));
    while (cache.bytes > budget) {
      cache_evict(&cache);
    }
  }
  return sum;
}
