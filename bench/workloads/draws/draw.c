#include "workloads/draws/draw.h"

#include "support/format.h"
#include "workloads/child/random.h"

#include <stdio.h>

enum {
  MOST_LIVE_BYTES = 64 << 20, /* at one site, in all threads together */
  MOST_SLOTS = 1 << 18,       /* likewise, so that a run fills them a few times over */
  WORK = 2000000,             /* in steps on small blocks */
  LARGEST_FILLED = 16 << 10,  /* beyond this, filling would take all the time */
};

/* As in real programs, most sites ask for small blocks, and many for one size only. */
static void draw_sizes(CallSite *site, Random *random) {
  size_t most = RANDOM_PICK(random, 64, 128, 256, 256, 1 << 10, 4 << 10, 32 << 10, 512 << 10);
  site->smallest = random_scale_free(random, most / 16 > 8 ? most / 16 : 8, most);
  site->largest = site->smallest * RANDOM_PICK(random, 1, 1, 2, 4, 16);
}

static size_t typical_size(const CallSite *site) {
  return (2 * site->smallest + site->largest) / 3;
}

static CallSite draw_site(Random *random, size_t threads) {
  CallSite site = {0};
  draw_sizes(&site, random);
  site.call =
      (AllocationCall)RANDOM_PICK(random, CALL_MALLOC, CALL_MALLOC, CALL_MALLOC, CALL_MALLOC,
                                  CALL_MALLOC, CALL_CALLOC, CALL_REALLOC, CALL_ALIGNED);
  site.alignment = RANDOM_PICK(random, 32, 64, 64, 256, 4096);
  site.lifetime =
      (Lifetime)random_below(random, threads > 1 ? LIFETIME_SHARED + 1 : LIFETIME_SHARED);
  site.filled = random_below(random, 2) == 0 && site.largest <= LARGEST_FILLED;

  size_t footprint = typical_size(&site) + (site.call == CALL_ALIGNED ? site.alignment : 0);
  size_t most = MOST_LIVE_BYTES / footprint < MOST_SLOTS ? MOST_LIVE_BYTES / footprint : MOST_SLOTS;
  size_t live =
      random_scale_free(random, 4, site.lifetime == LIFETIME_STACK ? most / 16 + 8 : most);
  site.slots = site.lifetime == LIFETIME_SHARED ? live : live / threads + 1;
  return site;
}

/* Roughly what a step costs, against one on a small block. */
static size_t step_cost(const CallSite *site) {
  bool written = site->filled || site->call == CALL_CALLOC;
  size_t cost = 1 + typical_size(site) / (written ? 512 : 2048);
  return site->call == CALL_REALLOC ? 3 * cost : cost;
}

Draw draw_from_seed(uint64_t seed) {
  Random random = random_from_seed(seed);
  Draw draw = {.threads = RANDOM_PICK(&random, 1, 1, 1, 1, 2, 2, 3, 4, 8, 16)};
  draw.site_count = random_between(&random, 1, MOST_CALL_SITES);

  /* Costly sites are used less often, so that no single one hides the rest. */
  size_t shares[MOST_CALL_SITES], total = 0;
  for (size_t i = 0; i < draw.site_count; i++) {
    draw.sites[i] = draw_site(&random, draw.threads);
    shares[i] = random_scale_free(&random, 1 << 16, 1 << 19) / step_cost(&draw.sites[i]);
    total += shares[i];
  }
  size_t left = DRAW_WEIGHT, cost = 1;
  for (size_t i = 0; i < draw.site_count; i++) {
    CallSite *site = &draw.sites[i];
    site->weight =
        i + 1 < draw.site_count ? 1 + shares[i] * (DRAW_WEIGHT - draw.site_count) / total : left;
    left -= site->weight;
    cost += site->weight * step_cost(site);
  }
  draw.steps = (size_t)WORK * DRAW_WEIGHT / cost / draw.threads + 1;
  return draw;
}

static void describe_site(const CallSite *site) {
  static const char *const calls[] = {[CALL_MALLOC] = "malloc",
                                      [CALL_CALLOC] = "calloc",
                                      [CALL_REALLOC] = "realloc",
                                      [CALL_ALIGNED] = "posix_memalign"};
  static const char *const lifetimes[] = {[LIFETIME_STACK] = "on a stack",
                                          [LIFETIME_QUEUE] = "in a queue",
                                          [LIFETIME_RANDOM] = "freed at random",
                                          [LIFETIME_BATCH] = "freed together",
                                          [LIFETIME_SHARED] = "shared by all threads"};
  bool range = site->largest > site->smallest;
  printf("; %.1f%% %s of %s%s%s, %s %s", 100.0 * (double)site->weight / DRAW_WEIGHT,
         calls[site->call], format_bytes((double)site->smallest).text, range ? " to " : "",
         range ? format_bytes((double)site->largest).text : "",
         format_count((double)site->slots).text, lifetimes[site->lifetime]);
}

void draw_print(const Draw *draw) {
  printf("%zu thread%s", draw->threads, plural(draw->threads));
  for (size_t i = 0; i < draw->site_count; i++) {
    describe_site(&draw->sites[i]);
  }
}
