/* glibc's calls for tuning and inspecting its malloc, answered in Croft's terms. */
#include "libc/abi.h"

#include "alloc/api/alloc.h"
#include "alloc/observe/stats.h"
#include "alloc/purge/upkeep.h"
#include "libc/tunables.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

int malloc_trim(size_t keep) {
  return alloc_trim(keep, false) != 0;
}

int mallopt(int parameter, int value) {
  bool is_honoured = tunables_set(parameter, value);
  upkeep_reconsider();
  return is_honoured;
}

static struct mallinfo2 gather(void) {
  croft_stats stats = stats_gather();
  return (struct mallinfo2){
      .arena = stats.held - stats.mapped,
      .hblks = stats.mappings,
      .hblkhd = stats.mapped,
      .fsmblks = stats.cached,
      .uordblks = stats.in_use - stats.mapped,
      .fordblks = stats.cached + stats.holes + stats.idle,
      .keepcost = stats.idle,
  };
}

struct mallinfo2 mallinfo2(void) {
  return gather();
}

static int saturated(size_t value) {
  return (int)min_size(value, INT_MAX);
}

struct mallinfo mallinfo(void) {
  struct mallinfo2 wide = gather();
  return (struct mallinfo){
      .arena = saturated(wide.arena),
      .hblks = saturated(wide.hblks),
      .hblkhd = saturated(wide.hblkhd),
      .fsmblks = saturated(wide.fsmblks),
      .uordblks = saturated(wide.uordblks),
      .fordblks = saturated(wide.fordblks),
      .keepcost = saturated(wide.keepcost),
  };
}

void malloc_stats(void) {
  stats_print(STDERR_FILENO);
}

int malloc_info(int flags, FILE *stream) {
  if (flags != 0) {
    errno = EINVAL;
    return -1;
  }
  croft_stats stats = stats_gather();
  int written = fprintf(stream,
                        "<malloc version=\"1\">\n"
                        "<total type=\"fast\" size=\"%zu\"/>\n"
                        "<total type=\"rest\" size=\"%zu\"/>\n"
                        "<total type=\"mmap\" count=\"%zu\" size=\"%zu\"/>\n"
                        "<system type=\"current\" size=\"%zu\"/>\n"
                        "<system type=\"max\" size=\"%zu\"/>\n"
                        "<aspace type=\"total\" size=\"%zu\"/>\n"
                        "</malloc>\n",
                        stats.cached, stats.holes + stats.idle, stats.mappings, stats.mapped,
                        stats.held - stats.mapped, stats.peak_held, stats.address_space);
  return written < 0 ? -1 : 0;
}

ALIAS(__libc_mallinfo, mallinfo);
ALIAS(__libc_mallopt, mallopt);
ALIAS(tc_mallinfo, mallinfo);
ALIAS(tc_mallopt, mallopt);
ALIAS(tc_malloc_stats, malloc_stats);
