/* The workloads that use a collector through libgc's interface, by the file that holds them. */
#pragma once

#include <stdint.h>

/* gcbench.c */
uint64_t run_gcbench(void);
uint64_t run_static_roots(void);

/* trees.c */
uint64_t run_gc_trees(void);
uint64_t run_gc_scattered_writes(void);
uint64_t run_gc_pauses(void);

/* objects.c */
uint64_t run_large_churn(void);
uint64_t run_gc_large(void);
uint64_t run_gc_strings(void);
uint64_t run_gc_queue(void);
uint64_t run_gc_tables(void);
uint64_t run_gc_finalizers(void);
