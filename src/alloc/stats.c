#include "alloc/stats.h"

#include "alloc/heap.h"
#include "alloc/mappings.h"
#include "alloc/process.h"
#include "alloc/threads.h"
#include "os/message.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Above the descriptors that programs and shells choose for themselves. */
enum { COPY_DESCRIPTOR_MIN = 256 };

static int copy = -1;
static struct stat copied;

static void add_arena(Arena *arena, void *context) {
  croft_stats *stats = context;
  lock_acquire(&arena->lock);
  stats->in_use += arena->used;
  stats->cached += arena->depot.bytes;
  stats->arenas += !arena->is_private && !arena->is_annex;
  stats->arena_locks += arena->visits;
  lock_release(&arena->lock);
}

croft_stats stats_gather(void) {
  croft_stats stats = {0};
  lock_acquire(&heaps_lock);
  process_each_arena(add_arena, &stats);
  lock_release(&heaps_lock);
  ThreadFigures threads = threads_figures();
  SupplyFigures supply = supply_figures();
  /* Other threads go on meanwhile, so the parts are made to fit the whole. */
  size_t handed_out = min_size(stats.in_use, supply.used);
  stats.cached = min_size(stats.cached + threads.cached, handed_out);
  stats.in_use = handed_out - stats.cached + supply.mapped;
  stats.holes = supply.used - handed_out;
  stats.idle = supply.idle;
  stats.held = supply.used + supply.idle + supply.mapped;
  stats.peak_held = supply.peak;
  stats.purged = supply.purged;
  stats.mapped = supply.mapped;
  stats.mappings = mappings_count();
  stats.address_space = supply.space + supply.mapped;
  stats.threads = threads.attached;
  stats.global_locks = supply.visits;
  return stats;
}

static double mib(size_t bytes) {
  return (double)bytes / (double)MIB;
}

void stats_print(int descriptor) {
  croft_stats stats = stats_gather();
  char text[MESSAGE_MAX];
  size_t length = text_format(
      text, sizeof text,
      "croft: malloc in process %d (%s)\n"
      "  peak held      %10.2f MiB\n"
      "  held now       %10.2f MiB: %.2f in use, %.2f cached, %.2f in holes, %.2f idle\n"
      "  given back     %10.2f MiB\n"
      "  own mappings   %10.2f MiB in %zu blocks\n"
      "  threads        %10zu on %zu arenas\n"
      "  locks taken    %10zu on arenas, %zu process-wide\n",
      (int)getpid(), program_invocation_short_name, mib(stats.peak_held), mib(stats.held),
      mib(stats.in_use), mib(stats.cached), mib(stats.holes), mib(stats.idle), mib(stats.purged),
      mib(stats.mapped), stats.mappings, stats.threads, stats.arenas, stats.arena_locks,
      stats.global_locks);
  text_write(descriptor, text, length);
}

void stats_keep_standard_error(void) {
  int saved = errno;
  if (fstat(STDERR_FILENO, &copied) == 0) {
    copy = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, COPY_DESCRIPTOR_MIN);
  }
  errno = saved;
}

static bool is_first_standard_error(int descriptor) {
  struct stat now;
  return fstat(descriptor, &now) == 0 && now.st_dev == copied.st_dev && now.st_ino == copied.st_ino;
}

void stats_print_at_exit(void) {
  stats_print(copy >= 0 && is_first_standard_error(copy) ? copy : STDERR_FILENO);
}
