/* recorded_kills FOLDER COUNT: forks so many children, each of which keeps the recorder busy until
 * it is killed at a random moment. Each record must be sound, and hold only sizes that were true.
 */
#include "support/lists.h"
#include "support/process.h"
#include "why/record.h"

#include <glob.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>

/* Blocks of these sizes are always sampled, exactly. They are never touched. */
enum { BASE_MIB = 20, SLOTS = 12, LONGEST_LIFE_NANOSECONDS = 600000 };

static void *volatile blocks[SLOTS + 1];

/* Each slot has a size and a depth of its own. */
static __attribute__((noinline)) void allocate(size_t slot, size_t depth) {
  depth == 0 ? (void)(blocks[slot] = malloc((BASE_MIB + slot) * MIB)) : allocate(slot, depth - 1);
}

static void die_soon(uint64_t *seed) {
  timer_t timer;
  struct itimerspec when = {.it_value.tv_nsec =
                                1 + (long)random_below(seed, LONGEST_LIFE_NANOSECONDS)};
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
  REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  REQUIRE(timer_settime(timer, 0, &when, NULL) == 0);
}

/* The first block stays. Most children live for some readings before the timer is set. */
static _Noreturn void live(uint64_t seed, size_t safe_steps) {
  for (size_t step = 0;; step++) {
    if (step == safe_steps) {
      die_soon(&seed);
    }
    size_t slot = step == 0 ? 0 : 1 + random_below(&seed, SLOTS);
    if (blocks[slot] == NULL) {
      allocate(slot, slot);
    } else {
      free(blocks[slot]);
      blocks[slot] = NULL;
    }
  }
}

/* What the site holds whenever it holds anything. The first is that of the first block. */
static uint64_t size_of_site(const HeapRecord *heap, size_t site) {
  const RecordStack *first = heap->stacks->pdata[0], *stack = heap->stacks->pdata[site];
  return (BASE_MIB + (stack->entry.size - first->entry.size) / sizeof(uint64_t)) * MIB;
}

static void check_heap(const HeapRecord *heap) {
  REQUIRE(checked_value(heap->amounts[0].bytes) == BASE_MIB * MIB);
  for (size_t site = 0; site < heap->stacks->len; site++) {
    uint64_t bytes = checked_value(heap->amounts[site].bytes);
    REQUIRE(bytes == 0 || bytes == size_of_site(heap, site));
  }
  FOR_EACH(const RecordReading, reading, heap->readings) {
    for (size_t i = reading_leader_count(reading); i-- > 0;) {
      REQUIRE(reading->leaders[i].kib * KIB == size_of_site(heap, reading->leaders[i].site));
    }
    REQUIRE(reading->sampled >= BASE_MIB * MIB && reading->sampled <= reading->held);
  }
}

/* Whether a write that was begun had not been counted yet. */
static bool was_interrupted(const RecordLayout *layout) {
  const SectionHead *head = &layout->head.sections[0];
  uint64_t next = checked_value(head->readings) + 1;
  return layout->sections[0].log[checked_value(head->log_bytes) / sizeof(uint64_t)] != 0 ||
         layout->sections[0].timeline[record_reading_place(next)].number == next;
}

static bool check_record(const char *path, bool must_have_readings) {
  int file = open(path, O_RDONLY);
  RecordLayout *layout = mmap(NULL, sizeof *layout, PROT_READ, MAP_SHARED, file, 0);
  REQUIRE(layout != MAP_FAILED && madvise(layout, sizeof *layout, MADV_RANDOM) == 0);
  Recorded record;
  REQUIRE(record_parse(layout, sizeof *layout, &record) == NULL);
  REQUIRE(record.heap_count == 1 || !must_have_readings);
  if (record.heap_count != 0) {
    check_heap(&record.heaps[0]);
  }
  bool is_torn = was_interrupted(layout);
  record_clear(&record);
  munmap(layout, sizeof *layout);
  close(file);
  unlink(path);
  return is_torn;
}

int main(int count, char **words) {
  REQUIRE(count == 3);
  uint64_t seed = 1;
  size_t kills = strtoul(words[2], NULL, 10), interrupted = 0;
  for (size_t i = 0; i < kills; i++) {
    size_t safe_steps = i % 100 == 0 ? 0 : 1 + random_below(&seed, 20);
    pid_t child = fork();
    if (child == 0) {
      live(seed + i, safe_steps);
    }
    int status = 0;
    REQUIRE(waitpid(child, &status, 0) == child && status == SIGKILL);
    g_autofree char *pattern = g_strdup_printf("%s/*.%d.*", words[1], child);
    glob_t found;
    REQUIRE(glob(pattern, 0, NULL, &found) == 0 && found.gl_pathc == 1);
    interrupted += check_record(found.gl_pathv[0], safe_steps != 0);
    globfree(&found);
  }
  printf("%zu kills, %zu of them in the middle of a write\n", kills, interrupted);
  return 0;
}
