#include "bench/catalogue.h"

/* clang-format off */
#define PARAMETERS(...) .parameters = (const Parameter[]){__VA_ARGS__, {0}}
#define CASES(...) .cases = (const Case[]){__VA_ARGS__, {0}}
#define VARIANTS(...) .variants = (const Variant[]){__VA_ARGS__, {0}}
/* clang-format on */

#define COUNT(name, preset, least, most, summary)                                                  \
  { name, summary, #preset, PARAMETER_COUNT, least, most, NULL }
#define BYTES(name, preset, least, summary)                                                        \
  { name, summary, #preset, PARAMETER_BYTES, least, 1 << 30, NULL }
#define SECONDS(name, preset, least, summary)                                                      \
  { name, summary, #preset, PARAMETER_SECONDS, least, 7 * 24 * 3600, NULL }
#define CHOICE(name, preset, choices, summary)                                                     \
  { name, summary, preset, PARAMETER_CHOICE, 0, 0, choices }
#define CASE(case_name, case_settings)                                                             \
  { .name = (case_name), .settings = (case_settings) }

#define STEPS(preset) COUNT("steps", preset, 1, 1e12, "how many times to allocate")
#define SLOTS(preset) COUNT("slots", preset, 1, 1e9, "how many are live at once")
#define THREADS(preset) COUNT("threads", preset, 1, 20000, "how many threads")
#define SIZES(smallest, largest, spread)                                                           \
  BYTES("smallest", smallest, 8, "the smallest block"),                                            \
      BYTES("largest", largest, 8, "the largest block"),                                           \
      CHOICE("spread", spread, "even doublings", "what is equally likely: sizes, or doublings")
#define SEEDS                                                                                      \
  COUNT("seed", 0, 0, 1e15, "the first draw's seed; 0 for a new one each time"),                   \
      COUNT("draws", 20, 1, 1000, "how many, with consecutive seeds")
#define CONTAINER(preset, length)                                                                  \
  CHOICE("container", preset, "vector list deque map mixed", "what to fill"),                      \
      COUNT("length", length, 1, 1e8, "how many values go into it"), THREADS(8)

static const Parameter no_parameters[] = {{0}};
static const Case one_case[] = {{.name = ""}, {0}};
static const Variant allocators[] = {{.name = "", .subject = SUBJECT_ALLOCATORS}, {0}};
static const Variant collectors[] = {{.name = "", .subject = SUBJECT_COLLECTORS}, {0}};

#define ON_ALLOCATORS .program = "allocator", .variants = allocators
#define ON_COLLECTORS .program = "collector", .variants = collectors

const char *const classic_names[] = {"bsd", "gnu", "csri", "lea", NULL};

static const Variant allocators_and_classics[] = {
    {.name = "", .subject = SUBJECT_ALLOCATORS},
    {.name = "bsd", .subject = SUBJECT_CLASSIC, .settings = "classic=bsd"},
    {.name = "gnu", .subject = SUBJECT_CLASSIC, .settings = "classic=gnu"},
    {.name = "csri", .subject = SUBJECT_CLASSIC, .settings = "classic=csri"},
    {.name = "lea", .subject = SUBJECT_CLASSIC, .settings = "classic=lea"},
    {0},
};

static const Parameter wastage_parameters[] = {
    COUNT("ticks", 15000, 1, 1e9, "how many blocks are allocated, one a tick"),
    COUNT("words", 1024, 1, 1e8, "the range of sizes, in 4-byte words"),
    COUNT("lifetime", 2000, 1, 1e9, "the range of lifetimes, in ticks"),
    CHOICE("frees", "yes", "yes no", "whether blocks are freed when due"),
    {0},
};

static const Parameter gcbench_parameters[] = {
    COUNT("stretch-depth", 18, 4, 28, "the first tree's depth, which also sets the amount of work"),
    COUNT("kept-depth", 16, 0, 28, "the depth of the tree that is kept"),
    COUNT("depth", 16, 4, 28, "the depth of the largest short-lived trees"),
    COUNT("doubles", 500000, 1, 1e9, "the length of the array that is kept"),
    {0},
};

#define COLLECTOR_MODE(mode_name, variables)                                                       \
  { .name = (mode_name), .subject = SUBJECT_COLLECTORS, .environment = (variables) }

/* clang-format off */
const Workload workloads[] = {
  /* The classic experiments. */
  {"wastage", "Korn and Vo's simulation of 1995: memory lost to random sizes and lifetimes",
   .program = "allocator", .headline = "heap_growth_bytes", .repeatable = true, .by_default = true,
   .parameters = wastage_parameters, .variants = allocators_and_classics,
   CASES(CASE("filling", "ticks=2000 words=1024 lifetime=2000"),
         CASE("steady", "ticks=15000 words=1024 lifetime=2000"),
         CASE("short-lives", "ticks=5000 words=512 lifetime=20"),
         CASE("brief", "ticks=500 words=512 lifetime=20"),
         CASE("long-lives", "ticks=500 words=512 lifetime=500"),
         CASE("never-freed", "ticks=500 words=512 lifetime=500 frees=no"))},

  {"reuse", "can freed small blocks serve a large one? (1995)",
   .program = "allocator", .headline = "heap_growth_bytes", .repeatable = true, .by_default = true,
   .variants = allocators_and_classics,
   PARAMETERS(BYTES("size", 50, 1, "the small blocks' size"),
              COUNT("blocks", 1000, 1, 1e9, "how many; the large block is half as big as all")),
   CASES(CASE("small", "size=50"), CASE("medium", "size=1024"))},

  {"containers", "C++ containers on libstdc++'s allocators and on each malloc (2003)",
   .program = "containers", .by_default = true,
   PARAMETERS(CONTAINER("vector", 32),
              SECONDS("target-time", 0.1, 0.001, "how long __pool_alloc should take"),
              COUNT("iterations", 0, 0, 1e12, "containers for each thread; 0 to suit the time")),
   CASES({"one-thread", "pattern=one-thread", .prepared = true},
         {"threads", "pattern=threads", .prepared = true},
         {"producer-consumer", "pattern=producer-consumer", .prepared = true}),
   VARIANTS({"__pool_alloc", SUBJECT_SYSTEM, .settings = "allocator=pool"},
            {"malloc_allocator", SUBJECT_SYSTEM, .settings = "allocator=malloc"},
            {"__mt_alloc", SUBJECT_SYSTEM, .settings = "allocator=mt"},
            {"croft::allocator", SUBJECT_CROFT, .program = "containers-croft"},
            {"", .subject = SUBJECT_ALLOCATORS})},

  {"large-churn", "malloc against a collector, on large blocks that are never touched (2003)",
   .program = "allocator", .headline = "step_s", .by_default = true, .cases = one_case,
   PARAMETERS(STEPS(10000), SLOTS(16), SIZES(100, 100099, "even")),
   VARIANTS({"malloc", SUBJECT_ALLOCATORS, .settings = "discipline=malloc"},
            {"calloc", SUBJECT_ALLOCATORS, .settings = "discipline=calloc"},
            {"GC_malloc+GC_free", SUBJECT_COLLECTORS, "discipline=free", .program = "collector"},
            {"GC_malloc", SUBJECT_COLLECTORS, "discipline=drop", .program = "collector"},
            {"GC_malloc_atomic", SUBJECT_COLLECTORS, "discipline=atomic", .program = "collector"})},

  {"gcbench", "a collector's heap size against its time, in C and in Guile (2009)",
   .program = "collector", .by_default = true, .parameters = gcbench_parameters,
   CASES({.name = "c"},
         {"scheme", .program = "gcbench.scm", .interpreter = "guile", .prepared = true}),
   VARIANTS(COLLECTOR_MODE("divisor 3", "GC_FREE_SPACE_DIVISOR=3"),
            COLLECTOR_MODE("divisor 6", "GC_FREE_SPACE_DIVISOR=6"),
            COLLECTOR_MODE("divisor 9", "GC_FREE_SPACE_DIVISOR=9"),
            COLLECTOR_MODE("incremental", "GC_ENABLE_INCREMENTAL=1"),
            COLLECTOR_MODE("generational", "GC_ENABLE_INCREMENTAL=1 GC_PAUSE_TIME_TARGET=999999"))},

  {"static-roots", "gcbench beside constants on the heap, in static data, or read-only (2009)",
   .program = "collector", .parameters = gcbench_parameters, .cases = one_case,
   VARIANTS({"heap", .subject = SUBJECT_COLLECTORS},
            {"norelro", SUBJECT_COLLECTORS, .program = "collector-norelro"},
            {"relro", SUBJECT_COLLECTORS, .program = "collector-relro"})},

  /* An allocator's speed. */
  {"drawn", "workloads whose threads, sizes, lifetimes, sharing and calls a seed decides",
   ON_ALLOCATORS, .drawn = true, .cases = one_case,
   PARAMETERS(SEEDS, COUNT("steps", 0, 0, 1e12, "for each thread; 0 to suit the draw"))},

  {"stories", "drawn programs that fill memory in phases: arrays, records, caches, images",
   ON_ALLOCATORS, .drawn = true, .cases = one_case,
   PARAMETERS(SEEDS, BYTES("bytes", 96M, 1 << 16, "the most that one phase holds"))},

  {"programs", "Python, Perl and Lua on large data",
   .variants = allocators,
   PARAMETERS(COUNT("rows", 150000, 1, 1e9, "how large the data is")),
   CASES({"python", .program = "orders.py", .interpreter = "python3"},
         {"perl", .program = "log.pl", .interpreter = "perl"},
         {"lua", .program = "columns.lua", .interpreter = "lua5.4"})},

  {"churn", "replace the block in a random slot, over and over",
   ON_ALLOCATORS, .by_default = true,
   PARAMETERS(STEPS(6000000), SLOTS(4096), SIZES(8, 256, "even")),
   CASES(CASE("small", NULL),
         CASE("medium", "steps=1000000 slots=16384 smallest=256 largest=4K"),
         CASE("mixed", "steps=700000 slots=8192 largest=64K spread=doublings"),
         CASE("large", "steps=400000 slots=16 smallest=100 largest=100K"),
         CASE("huge", "steps=300 slots=12 smallest=1M largest=8M"))},

  {"trees", "build and free binary trees beside one that is kept",
   ON_ALLOCATORS, .cases = one_case,
   PARAMETERS(COUNT("depth", 19, 6, 28, "the kept tree's depth"))},

  {"realloc-growth", "buffers that grow by turns, an eighth at a time",
   ON_ALLOCATORS, .cases = one_case,
   PARAMETERS(STEPS(100000), COUNT("buffers", 64, 1, 1e9, "how many grow at once"),
              BYTES("largest", 2M, 64, "the size at which the largest is freed"))},

  {"phases", "each phase uses larger blocks, and leaves a few behind",
   ON_ALLOCATORS, .cases = one_case,
   PARAMETERS(BYTES("bytes", 24M, 1 << 16, "how much each phase allocates"),
              COUNT("survivors", 50, 1, 1e9, "one block in this many is never freed"))},

  {"sawtooth", "build something large, free all of it, and start again",
   ON_ALLOCATORS, .cases = one_case,
   PARAMETERS(COUNT("rounds", 60, 1, 1e9, "how many times"),
              BYTES("bytes", 32M, 1024, "the most that a round allocates"),
              SIZES(16, 4K, "doublings"))},

  {"string-building", "append words to lines and lines to documents, then shrink them to fit",
   ON_ALLOCATORS, .cases = one_case,
   PARAMETERS(COUNT("documents", 15000, 1, 1e12, "how many are built"),
              COUNT("kept", 4000, 1, 1e9, "how many are live at once"))},

  {"lru-cache", "a cache of fixed capacity whose values drift in size",
   ON_ALLOCATORS, .cases = one_case,
   PARAMETERS(STEPS(1500000), BYTES("bytes", 32M, 1 << 16, "the cache's capacity"))},

  {"aligned", "churn with posix_memalign, to 32, 64, 128 or 4096 bytes",
   ON_ALLOCATORS, .cases = one_case,
   PARAMETERS(STEPS(1500000), SLOTS(20000), SIZES(32, 8K, "doublings"))},

  {"zeroed", "churn with calloc, using little of each block",
   ON_ALLOCATORS,
   PARAMETERS(STEPS(1000000), SLOTS(20000), SIZES(16, 4K, "doublings")),
   CASES(CASE("small", NULL), CASE("large", "steps=6000 slots=100 smallest=16K largest=4M"))},

  {"sparse", "large buffers of which only the first few KiB are used",
   ON_ALLOCATORS, .cases = one_case,
   PARAMETERS(STEPS(15000), SLOTS(200), SIZES(256K, 8M, "doublings"))},

  {"tail-latency", "the slowest laps of 16 steps, while a heap grows and churns",
   ON_ALLOCATORS, .headline = "p999_s", .cases = one_case,
   PARAMETERS(STEPS(1000000), SLOTS(50000), SIZES(16, 16K, "doublings"))},

  {"stalls", "the longest malloc or free, and the 99.99th percentile, in a busy process",
   ON_ALLOCATORS, .headline = "call_p9999_s",
   PARAMETERS(THREADS(2), STEPS(300000), SLOTS(40000), SIZES(16, 64K, "doublings")),
   CASES(CASE("busy", NULL), CASE("many-threads", "threads=2000 steps=300 largest=4K"))},

  /* An allocator and threads. */
  {"cross-thread", "one thread allocates and another frees",
   ON_ALLOCATORS, .by_default = true, .cases = one_case,
   PARAMETERS(COUNT("messages", 1500000, 1, 1e12, "how many blocks each pair passes"),
              COUNT("pairs", 1, 1, 1000, "how many pairs of threads"), SIZES(16, 512, "even"))},

  {"pipeline", "a chain of threads, each replacing the message that it is passed",
   ON_ALLOCATORS, .cases = one_case,
   PARAMETERS(COUNT("messages", 500000, 1, 1e12, "how many go through"),
              COUNT("stages", 5, 2, 1000, "how many threads"), SIZES(16, 8K, "doublings"))},

  {"shared-table", "threads replace each other's blocks in one table",
   ON_ALLOCATORS, .cases = one_case,
   PARAMETERS(THREADS(4), STEPS(600000), SLOTS(50000), SIZES(16, 2K, "doublings"))},

  {"thread-turnover", "short-lived threads inherit the blocks of those before them",
   ON_ALLOCATORS,
   PARAMETERS(THREADS(8), COUNT("rounds", 30, 1, 1e9, "how often the threads are replaced"),
              STEPS(25000), SLOTS(1000), SIZES(8, 1000, "even")),
   CASES(CASE("few", NULL), CASE("many", "threads=256 rounds=4 steps=2000 slots=200 largest=2000"))},

  {"false-sharing", "threads write to small blocks of their own",
   ON_ALLOCATORS,
   PARAMETERS(THREADS(2), COUNT("rounds", 1000, 1, 1e9, "blocks for each thread"),
              COUNT("writes", 50000, 1, 1e12, "writes to each block")),
   CASES(CASE("active", "sharing=active"), CASE("passive", "sharing=passive"))},

  {"container-mix", "threads fill and drop lists, vectors, maps and strings",
   .program = "containers", .variants = allocators, .cases = one_case,
   PARAMETERS(CONTAINER("mixed", 1000), COUNT("iterations", 300, 1, 1e12, "for each thread"))},

  /* An allocator's footprint. */
  {"wastage-at-scale", "the wastage simulation on a heap of today's size",
   ON_ALLOCATORS, .headline = "heap_growth_bytes", .repeatable = true,
   .parameters = wastage_parameters,
   CASES(CASE("medium", "ticks=1500000 words=1024 lifetime=200000"),
         CASE("small", "ticks=3000000 words=31 lifetime=1000000"))},

  {"burst", "memory still resident a while after 500 MiB was freed",
   ON_ALLOCATORS, .headline = "kept_bytes", .repeatable = true,
   PARAMETERS(COUNT("blocks", 400000, 1, 1e9, "how many, of 1.3 KiB on average"),
              SECONDS("wait", 2, 0, "how long to wait afterwards")),
   CASES(CASE("idle", "afterwards=idle"), CASE("ticking", "afterwards=ticking"))},

  {"service", "bursts, quiet spells, changing sizes, and threads that come and go",
   ON_ALLOCATORS, .headline = "mean_resident_bytes", .repeatable = true, .cases = one_case,
   PARAMETERS(SECONDS("duration", 20, 0, "how long to run; from 4m up, a phase takes about 10s"),
              BYTES("bytes", 256M, 1 << 16, "what the largest burst holds"))},

  {"idle-threads", "memory for each sleeping thread that holds 8 KiB, its stack included",
   ON_ALLOCATORS, .headline = "per_thread_bytes", .repeatable = true, .cases = one_case,
   PARAMETERS(THREADS(1000))},

  {"start-up", "memory resident after the first malloc",
   ON_ALLOCATORS, .headline = "resident_bytes", .repeatable = true, .cases = one_case,
   .parameters = no_parameters},

  /* A collector. */
  {"gc-trees", "short-lived trees beside one that is kept",
   ON_COLLECTORS,
   PARAMETERS(COUNT("depth", 20, 4, 32, "the amount of work: that of four trees this deep"),
              COUNT("kept-depth", 17, 0, 28, "the depth of each thread's kept tree"), THREADS(1)),
   CASES(CASE("young", NULL), CASE("old-heap", "depth=21 kept-depth=21"),
         CASE("threads", "depth=18 kept-depth=15 threads=8"))},

  {"gc-large", "large blocks that may hold pointers",
   ON_COLLECTORS,
   PARAMETERS(STEPS(50000), SLOTS(16), SIZES(100, 100K, "even"),
              CHOICE("frees", "no", "yes no", "whether to call GC_free")),
   CASES(CASE("dropped", "frees=no"), CASE("freed", "frees=yes"))},

  {"gc-strings", "churn of pointer-free blocks",
   ON_COLLECTORS, .cases = one_case,
   PARAMETERS(STEPS(2500000), SLOTS(100000), SIZES(8, 1K, "doublings"))},

  {"gc-scattered-writes", "old objects all over the heap are given new children",
   ON_COLLECTORS, .cases = one_case, PARAMETERS(STEPS(1500000), SLOTS(500000))},

  {"gc-queue", "one long linked list, whose oldest link is the next to die",
   ON_COLLECTORS, .cases = one_case,
   PARAMETERS(STEPS(6000000), COUNT("length", 500000, 1, 1e9, "how many links are live"))},

  {"gc-tables", "arrays of boxed numbers, grown with GC_realloc",
   ON_COLLECTORS, .cases = one_case,
   PARAMETERS(STEPS(10000), SLOTS(1000), COUNT("length", 8192, 1, 1e8, "the longest array"))},

  {"gc-finalizers", "churn of objects that each have a finalizer and a weak reference",
   ON_COLLECTORS, .cases = one_case, PARAMETERS(STEPS(600000), SLOTS(50000))},

  {"gc-pauses", "the slowest laps of 100 requests, in a server with a large cache",
   .program = "collector", .headline = "longest_s", .cases = one_case,
   PARAMETERS(BYTES("bytes", 256M, 4096, "the cache's size"),
              COUNT("requests", 400000, 1, 1e10, "how many are served")),
   VARIANTS(COLLECTOR_MODE("", NULL),
            COLLECTOR_MODE("incremental", "GC_ENABLE_INCREMENTAL=1 GC_PAUSE_TIME_TARGET=5"))},

  {0},
};
/* clang-format on */
