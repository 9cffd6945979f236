#include "gc/base/settings.h"

#include "os/options.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { DEFAULT_PAUSE_TARGET_MS = 15 };

static void *return_null(size_t size) {
  (void)size;
  return NULL;
}

/* Stacks are scanned after the chain of hooks, whether or not it ends here. */
static void push_nothing(void) {}

static void print_warning(char *format, GC_word argument) {
  char text[MESSAGE_MAX];
  text_write(STDERR_FILENO, text, text_format(text, sizeof text, format, argument));
}

static void print_last_words(const char *text) {
  if (text != NULL) {
    message("%s", text);
  }
}

GC_word GC_gc_no;
GC_word GC_non_gc_bytes;
GC_word GC_free_space_divisor = DEFAULT_DIVISOR;
GC_word GC_max_retries;
unsigned long GC_time_limit = DEFAULT_PAUSE_TARGET_MS;
int GC_all_interior_pointers = 1;
int GC_dont_expand;
int GC_dont_gc;
int GC_dont_precollect;
int GC_finalize_on_demand;
int GC_find_leak;
int GC_full_freq = DEFAULT_FULL_FREQUENCY;
int GC_java_finalization = 1;
int GC_no_dls;
int GC_parallel;
char *GC_stackbottom;
void *GC_least_plausible_heap_addr = (void *)UINTPTR_MAX;
void *GC_greatest_plausible_heap_addr;
GC_oom_func GC_oom_fn = return_null;
GC_abort_func GC_on_abort = print_last_words;
GC_on_heap_resize_proc GC_on_heap_resize;
GC_finalizer_notifier_proc GC_finalizer_notifier;
GC_push_other_roots_proc GC_push_other_roots = push_nothing;

Settings settings = {.warn = print_warning,
                     .min_budget = 1,
                     .suspend_signal = SIGPWR,
                     .restart_signal = SIGXCPU,
                     .log_descriptor = STDERR_FILENO};

static const char *variable(const char *name) {
  const char *text = secure_getenv(name);
  return text != NULL && *text != '\0' ? text : NULL;
}

/* A whole number with an optional K, M or G. Leaves `value` alone if it is absent or bad. */
static bool read_number(const char *name, size_t least, size_t most, size_t *value) {
  static const char units[] = "kKmMgG";
  const char *text = variable(name);
  if (text == NULL) {
    return false;
  }
  char *end = NULL;
  errno = 0;
  size_t number = strtoull(text, &end, 10);
  const char *unit = *end != '\0' ? strchr(units, *end) : NULL;
  size_t scale = unit != NULL ? KIB << (unit - units) / 2 * 10 : 1;
  if (*text < '0' || *text > '9' || errno != 0 || end[unit != NULL] != '\0' ||
      __builtin_mul_overflow(number, scale, &number) || number < least || number > most) {
    message("ignoring %s=%s: expected a whole number from %zu to %zu", name, text, least, most);
    return false;
  }
  *value = number;
  return true;
}

static void load_numbers(void) {
  size_t number = 0;
  read_number("GC_INITIAL_HEAP_SIZE", 0, PTRDIFF_MAX, &settings.initial_heap);
  read_number("GC_MAXIMUM_HEAP_SIZE", 0, PTRDIFF_MAX, &settings.max_heap);
  read_number("GC_FREE_SPACE_DIVISOR", 1, INT_MAX, &GC_free_space_divisor);
  read_number("GC_PAUSE_TIME_TARGET", 1, INT_MAX, &GC_time_limit);
  if (read_number("GC_MARKERS", 1, INT_MAX, &number)) {
    settings.markers = (unsigned)number;
  }
  if (read_number("GC_NPROCS", 1, INT_MAX, &number)) {
    settings.cpus = (unsigned)number;
  }
  if (read_number("GC_FULL_FREQUENCY", 0, INT_MAX, &number)) {
    GC_full_freq = (int)number;
  }
  if (read_number("GC_UNMAP_THRESHOLD", 0, INT_MAX, &number)) {
    settings.purge_never = number == 0;
  }
}

static void open_log(void) {
  const char *path = variable("GC_LOG_FILE");
  if (path == NULL) {
    return;
  }
  int descriptor =
      (int)syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (descriptor < 0) {
    message("cannot open GC_LOG_FILE=%s (error %d); logging to standard error", path, errno);
    return;
  }
  settings.log_descriptor = descriptor;
}

/* As in libgc, most switches are on when they are set at all. */
static bool is_set(const char *name) {
  return variable(name) != NULL;
}

void settings_load(void) {
  int saved = errno;
  options_load();
  load_numbers();
  open_log();
  GC_dont_gc += is_set("GC_DONT_GC");
  GC_find_leak |= is_set("GC_FIND_LEAK");
  GC_all_interior_pointers |= is_set("GC_ALL_INTERIOR_POINTERS");
  settings.log = options.stats || is_set("GC_PRINT_STATS") || is_set("GC_PRINT_VERBOSE_STATS");
  settings.incremental_forbidden = is_set("GC_DISABLE_INCREMENTAL");
  settings.incremental = (settings.incremental || is_set("GC_ENABLE_INCREMENTAL")) &&
                         !settings.incremental_forbidden && !GC_find_leak;
  const char *eager = variable("GC_FORCE_UNMAP_ON_GCOLLECT");
  if (eager != NULL) {
    settings.purge_eagerly = strcmp(eager, "0") != 0;
  }
  errno = saved;
}

uint64_t settings_pause_target(void) {
  if (!settings.incremental || GC_time_limit == GC_TIME_UNLIMITED) {
    return 0;
  }
  return max_size(1, min_size(GC_time_limit, INT_MAX) * NS_PER_MS + settings.pause_target_ns);
}

void settings_log(const char *format, ...) {
  if (!settings.log) {
    return;
  }
  char text[256];
  va_list arguments;
  va_start(arguments, format);
  size_t length = text_format(text, sizeof text, "croft: ");
  length += text_vformat(text + length, sizeof text - length, format, arguments);
  va_end(arguments);
  text[length] = '\n';
  text_write(settings.log_descriptor, text, length + 1);
}

void settings_warn(const char *format, GC_word argument) {
  load_relaxed (&settings.warn)((char *)format, argument);
}

void settings_abort(const char *format, ...) {
  char text[256];
  va_list arguments;
  va_start(arguments, format);
  text_vformat(text, sizeof text, format, arguments);
  va_end(arguments);
  GC_on_abort(text);
  abort();
}
