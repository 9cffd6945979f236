#include "workloads/allocator/jobs.h"
#include "workloads/child/child.h"

static const WorkloadFunction jobs[] = {
    {"wastage", run_wastage},
    {"wastage-at-scale", run_wastage},
    {"reuse", run_reuse},
    {"burst", run_burst},
    {"idle-threads", run_idle_threads},
    {"start-up", run_start_up},
    {"service", run_service},
    {"drawn", run_drawn},
    {"stories", run_story},
    {"stalls", run_stalls},
    {"churn", run_churn},
    {"large-churn", run_large_churn},
    {"tail-latency", run_tail_latency},
    {"aligned", run_aligned},
    {"zeroed", run_zeroed},
    {"sparse", run_sparse},
    {"trees", run_trees},
    {"realloc-growth", run_realloc_growth},
    {"phases", run_phases},
    {"sawtooth", run_sawtooth},
    {"string-building", run_string_building},
    {"lru-cache", run_lru_cache},
    {"cross-thread", run_cross_thread},
    {"pipeline", run_pipeline},
    {"thread-turnover", run_thread_turnover},
    {"false-sharing", run_false_sharing},
    {"shared-table", run_shared_table},
    {NULL, NULL},
};

int main(int argc, char **argv) {
  return child_main(jobs, argc, argv);
}
