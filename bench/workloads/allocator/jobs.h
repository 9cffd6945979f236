/* The workloads that call malloc, by the file that holds them. */
#pragma once

#include <stdint.h>

/* wastage.c */
uint64_t run_wastage(void);
uint64_t run_reuse(void);

/* footprint.c */
uint64_t run_burst(void);
uint64_t run_idle_threads(void);
uint64_t run_start_up(void);

/* drawn.c */
uint64_t run_drawn(void);

/* story.c */
uint64_t run_story(void);

/* stalls.c */
uint64_t run_stalls(void);

/* service.c */
uint64_t run_service(void);

/* churn.c */
uint64_t run_churn(void);
uint64_t run_large_churn(void);
uint64_t run_tail_latency(void);
uint64_t run_aligned(void);
uint64_t run_zeroed(void);
uint64_t run_sparse(void);

/* shapes.c */
uint64_t run_trees(void);
uint64_t run_realloc_growth(void);
uint64_t run_phases(void);
uint64_t run_sawtooth(void);

/* applications.c */
uint64_t run_string_building(void);
uint64_t run_lru_cache(void);

/* threads.c */
uint64_t run_cross_thread(void);
uint64_t run_pipeline(void);
uint64_t run_thread_turnover(void);
uint64_t run_false_sharing(void);
uint64_t run_shared_table(void);
