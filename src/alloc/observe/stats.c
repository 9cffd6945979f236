#include "alloc/observe/stats.h"

#include "alloc/arena/mapping.h"
#include "alloc/arena/metadata.h"
#include "alloc/thread/registry.h"
#include "os/message.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Above the descriptors that programs and shells choose for themselves. */
enum { COPY_DESCRIPTOR_MIN = 256 };

static int copy = -1;
static struct stat copied;

static void add_arenas(croft_stats *stats) {
  lock_acquire(&arenas_lock);
  for (size_t id = 0; id < arenas_end(); id++) {
    const Arena *arena = arenas[id];
    if (arena == &metadata_arena) {
      stats->global_locks += load_relaxed(&arena->visits);
    } else if (arena != NULL) {
      for (SizeClass size_class = 1; size_class < SLAB_CLASSES_END; size_class++) {
        stats->in_use += load_relaxed(&arena->classes[size_class].out);
      }
      stats->arenas += !arena->is_private;
      stats->arena_locks += load_relaxed(&arena->visits);
    }
  }
  lock_release(&arenas_lock);
}

static void add_page_heaps(croft_stats *stats) {
  FOR_EACH_PAGE_HEAP(heap) {
    for (size_t i = 0; i < COUNT_OF(heap->extent_bytes); i++) {
      stats->in_use += load_relaxed(&heap->extent_bytes[i]);
    }
    stats->idle += load_relaxed(&heap->idle);
    stats->arena_locks += load_relaxed(&heap->visits);
  }
}

static void add_caches(croft_stats *stats) {
  registry_lock();
  FOR_EACH_CACHE(cache) {
    stats->cached += cache_bytes(cache);
  }
  stats->threads = registry.attached;
  stats->global_locks += registry.visits;
  registry_unlock();
}

croft_stats stats_gather(void) {
  croft_stats stats = {0};
  size_t metadata_extents = 0;
  gate_enter();
  add_arenas(&stats);
  add_page_heaps(&stats);
  add_caches(&stats);
  size_t metadata = metadata_bytes(&metadata_extents);
  gate_leave();
  stats.mapped = load_relaxed(&mapping_totals.bytes);
  stats.mappings = load_relaxed(&mapping_totals.count);
  /* Other threads go on meanwhile, so the parts are made to fit the whole. */
  size_t pages = excess_of(load_relaxed(&page_source.held), stats.mapped + metadata);
  stats.idle = min_size(stats.idle, pages);
  size_t out = min_size(excess_of(stats.in_use, metadata_extents), pages - stats.idle);
  stats.cached = min_size(stats.cached, out);
  stats.in_use = out - stats.cached + stats.mapped;
  stats.holes = pages - stats.idle - out;
  stats.held = pages + stats.mapped;
  stats.peak_held = max_size(stats.held, excess_of(load_relaxed(&page_source.peak), metadata));
  stats.purged = load_relaxed(&page_source.purged);
  stats.address_space = load_relaxed(&page_source.mapped) + stats.mapped;
  stats.global_locks += load_relaxed(&page_source.visits) + load_relaxed(&mapping_totals.visits);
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
      "  threads        %10zu on %zu arena%s\n"
      "  locks taken    %10zu on arenas, %zu process-wide\n",
      (int)getpid(), program_invocation_short_name, mib(stats.peak_held), mib(stats.held),
      mib(stats.in_use), mib(stats.cached), mib(stats.holes), mib(stats.idle), mib(stats.purged),
      mib(stats.mapped), stats.mappings, stats.threads, stats.arenas, stats.arenas == 1 ? "" : "s",
      stats.arena_locks, stats.global_locks);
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
