#include "alloc/observe/stats.h"

#include "alloc/arena/give.h"
#include "alloc/observe/watch.h"
#include "alloc/thread/registry.h"
#include "os/descriptor.h"
#include "os/message.h"

#include <errno.h>
#include <unistd.h>

static KeptDescriptor standard_error;

/* The locks are taken only to keep first-class heaps and caches from going. */
HeapSums stats_survey(SizeSum *sizes) {
  Survey survey = {.roots = &alloc_published.roots, .sizes = sizes};
  gate_enter();
  if (local.depth == 1) {
    give_inboxes(NO_DEADLINE); /* whose blocks would count as live */
  }
  lock_acquire(&arenas_lock);
  survey_arenas(&survey, arenas_end());
  lock_release(&arenas_lock);
  registry_lock();
  survey_caches(&survey);
  registry_unlock();
  gate_leave();
  survey_finish(&survey);
  return survey.sums;
}

croft_stats stats_gather(void) {
  HeapSums sums = stats_survey(NULL);
  return (croft_stats){.in_use = sums.live,
                       .cached = sums.cached,
                       .holes = sums.holes,
                       .idle = sums.idle,
                       .held = sums.held,
                       .peak_held = sums.peak_held,
                       .purged = sums.purged,
                       .mapped = sums.mapped,
                       .mappings = sums.mapping_count,
                       .address_space = sums.address_space,
                       .threads = sums.thread_count,
                       .arenas = sums.arena_count,
                       .arena_locks = sums.arena_visits,
                       .global_locks = sums.global_visits};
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
  standard_error = descriptor_keep(STDERR_FILENO);
}

void stats_close_standard_error(void) {
  descriptor_close(&standard_error);
}

void stats_print_at_exit(void) {
  stats_print(descriptor_is_intact(&standard_error) ? standard_error.number : STDERR_FILENO);
}
