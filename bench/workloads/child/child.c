#include "workloads/child/child.h"

#include "bench/catalogue.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Written once, before the job starts. */
static const Workload *workload;
static char **settings;

const char *setting(const char *name) {
  const Parameter *parameter = workload_parameter(workload, name);
  const char *value = parameter != NULL ? parameter->preset : "";
  size_t length = strlen(name);
  for (char **given = settings; *given != NULL; given++) {
    if (strncmp(*given, name, length) == 0 && (*given)[length] == '=') {
      value = *given + length + 1;
    }
  }
  return value;
}

bool setting_is(const char *name, const char *value) {
  return strcmp(setting(name), value) == 0;
}

static double setting_number(const char *name) {
  return parameter_number(workload_parameter(workload, name), setting(name));
}

size_t setting_count(const char *name) {
  return (size_t)setting_number(name);
}

double setting_seconds(const char *name) {
  return setting_number(name);
}

/* Not through stdout, whose buffer would come from the heap. */
__attribute__((format(printf, 1, 2))) static void print(const char *format, ...) {
  char line[128];
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  if (write(STDOUT_FILENO, line, (size_t)length) != length) {
    errx(EXIT_FAILURE, "cannot write the report: %s", strerror(errno));
  }
}

void report_count(const char *name, uint64_t value) {
  print("%s=%" PRIu64 "\n", name, value);
}

void report_real(const char *name, double value) {
  print("%s=%.6g\n", name, value);
}

uint64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

typedef struct WorkloadThread {
  pthread_t id;
  uint64_t (*body)(size_t index, void *shared);
  size_t index;
  void *shared;
  uint64_t result;
} WorkloadThread;

static void *thread_main(void *argument) {
  WorkloadThread *thread = argument;
  thread->result = thread->body(thread->index, thread->shared);
  return NULL;
}

uint64_t run_threads(size_t count, uint64_t (*body)(size_t index, void *shared), void *shared) {
  /* Small stacks, so that thousands of threads fit under an address-space limit. */
  enum { STACK_BYTES = 256 << 10 };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  WorkloadThread threads[count];
  for (size_t i = 0; i < count; i++) {
    threads[i] = (WorkloadThread){.body = body, .index = i, .shared = shared};
    int error = pthread_create(&threads[i].id, &attributes, thread_main, &threads[i]);
    if (error != 0) {
      errx(EXIT_FAILURE, "cannot start thread %zu of %zu: %s", i + 1, count, strerror(error));
    }
  }
  pthread_attr_destroy(&attributes);
  uint64_t sum = 0;
  for (size_t i = 0; i < count; i++) {
    pthread_join(threads[i].id, NULL);
    sum += threads[i].result;
  }
  return sum;
}

static void check_settings(void) {
  for (const Parameter *parameter = workload->parameters; parameter->name != NULL; parameter++) {
    char expected[128];
    const char *value = setting(parameter->name);
    if (!parameter_accepts(parameter, value, expected, sizeof expected)) {
      errx(EXIT_FAILURE, "%s must be %s, not '%s'", parameter->name, expected, value);
    }
  }
}

int child_main(const WorkloadFunction *jobs, int argc, char **argv) {
  if (argc < 2) {
    errx(EXIT_FAILURE, "`croft bench` runs this program, as: %s WORKLOAD [NAME=VALUE...]", argv[0]);
  }
  const WorkloadFunction *job = jobs;
  while (job->workload != NULL && strcmp(job->workload, argv[1]) != 0) {
    job++;
  }
  if (job->workload == NULL) {
    errx(EXIT_FAILURE, "this program has no workload '%s'", argv[1]);
  }
  workload = workload_find(job->workload);
  settings = argv + 2;
  check_settings();
  uint64_t checksum = job->run();
  if (!setting_is("prepare", "1")) {
    /* 48 bits survive any reader that holds numbers as doubles. */
    report_count("checksum", checksum % (UINT64_C(1) << 48));
  }
  return EXIT_SUCCESS;
}
