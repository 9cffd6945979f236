/* For each object of a collected heap, the root that keeps it and a shortest path from there. */
#pragma once

#include "preload/protocol.h"
#include "process/heap_graph.h"

/* In the order in which they are tried: an object belongs to the first kind that leads to it. */
typedef enum RootKind { ROOT_VARIABLE, ROOT_ADDED, ROOT_UNCOLLECTABLE, ROOT_THREAD } RootKind;

typedef struct RootWord {
  RootKind kind;
  const VmArea *object; /* a variable's: the first mapping of its file */
  uintptr_t place;      /* a variable's offset from there; a range's start; or a thread's id */
} RootWord;

typedef struct PathLink {
  GraphNode parent; /* or NO_GRAPH_NODE, if a root points to it */
  uint32_t depth;   /* one for such an object, and zero if no root leads to it */
  uint32_t root;    /* an index into `roots` */
} PathLink;

/* Starts as zero. Valid while the process is held. */
typedef struct RootPaths {
  HeapGraph graph;
  PathLink *nodes;
  GArray *roots; /* of RootWord */
} RootPaths;

/* False if the census makes no sense. Its arrays must follow it. */
bool root_paths_trace(RootPaths *root_paths, const Tracee *tracee, const HeapCensus *census);
void root_paths_free(RootPaths *root_paths);

static inline const CensusRun *census_runs(const HeapCensus *census) {
  return (const CensusRun *)(census + 1);
}

static inline const CensusSample *census_samples(const HeapCensus *census) {
  return (const CensusSample *)(census_runs(census) + census->run_count);
}

static inline const CensusRoot *census_roots(const HeapCensus *census) {
  return (const CensusRoot *)(census_samples(census) + census->sample_count);
}
