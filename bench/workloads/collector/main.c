#include "workloads/child/child.h"
#include "workloads/collector/jobs.h"

#include <gc/gc.h>

static const WorkloadFunction jobs[] = {
    {"gcbench", run_gcbench},
    {"static-roots", run_static_roots},
    {"gc-trees", run_gc_trees},
    {"gc-scattered-writes", run_gc_scattered_writes},
    {"gc-pauses", run_gc_pauses},
    {"large-churn", run_large_churn},
    {"gc-large", run_gc_large},
    {"gc-strings", run_gc_strings},
    {"gc-queue", run_gc_queue},
    {"gc-tables", run_gc_tables},
    {"gc-finalizers", run_gc_finalizers},
    {NULL, NULL},
};

int main(int argc, char **argv) {
  GC_INIT();
  return child_main(jobs, argc, argv);
}
