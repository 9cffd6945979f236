/* Runs a program once, and writes what that cost into a RunStats.
 *
 *     croft-stopwatch RUN_STATS NAME=VALUE... -- PATH ARGV...
 *     croft-stopwatch --library-version
 *
 * It is a program of its own for two reasons. A process's peak memory survives exec, so the parent
 * of a measured program must be tiny. And it outlives the command, however that ends, for long
 * enough to kill all that the program started. SIGTERM asks for that. */

#include "measure/helpers/descendants.h"
#include "measure/helpers/version.h"
#include "measure/run_stats.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
  FIRST_INTERVAL_NS = 2000000, /* between readings; it doubles whenever their array is full */
  MOST_DESCENDANTS = 256,      /* processes looked at in one reading */
};

static RunStats *stats;
static uint64_t interval_ns = FIRST_INTERVAL_NS;
static Descendant busiest;
static FileId own_file;

static _Noreturn void become_program(char **arguments) {
  setpgid(0, 0);
  /* In the background, reading the terminal would stop the program for ever. Let it fail. */
  int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
  if (terminal >= 0) {
    ioctl(terminal, TIOCNOTTY);
  }
  for (; strcmp(*arguments, "--") != 0; arguments++) {
    putenv(*arguments);
  }
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  stats->start_ns = monotonic_ns();
  execvp(arguments[1], arguments + 2);
  stats->start_error = errno;
  _exit(127);
}

/* CPU time comes in ticks, so in a short run size decides. */
static void note_if_busiest(const Descendant *process) {
  if (process->cpu_ticks != busiest.cpu_ticks ? process->cpu_ticks < busiest.cpu_ticks
                                              : process->resident_bytes < busiest.resident_bytes) {
    return;
  }
  char path[32];
  snprintf(path, sizeof path, "/proc/%d/exe", process->id);
  FileId program = identify_file(path);
  if (program.inode != 0 && !same_file(&program, &own_file)) {
    busiest = *process;
    stats->busiest = program;
  }
}

static void halve_readings(void) {
  Reading *readings = stats->readings;
  for (size_t i = 0; i < MOST_READINGS / 2; i++) {
    readings[i] =
        readings[2 * i + (readings[2 * i + 1].resident_bytes > readings[2 * i].resident_bytes)];
  }
  stats->reading_count = MOST_READINGS / 2;
  interval_ns *= 2;
}

/* Of the largest process, as the kernel's peak is. */
static void take_reading(pid_t child, uint64_t elapsed_ns) {
  static Descendant found[MOST_DESCENDANTS];
  uint64_t largest = 0;
  for (size_t i = descendants_list(child, found, MOST_DESCENDANTS); i-- > 0;) {
    note_if_busiest(&found[i]);
    largest = found[i].resident_bytes > largest ? found[i].resident_bytes : largest;
  }
  if (largest > 0) {
    stats->readings[stats->reading_count++] = (Reading){elapsed_ns, largest};
  }
  if (stats->reading_count == MOST_READINGS) {
    halve_readings();
  }
}

/* Reaps orphans too, so that the program sees them go. */
static bool has_ended(pid_t child) {
  for (pid_t id; (id = wait4(-1, &stats->status, WNOHANG, &stats->usage)) > 0;) {
    if (id == child) {
      return true;
    }
  }
  return false;
}

/* False if the program is still running. */
static bool watch(pid_t child, const sigset_t *signals) {
  uint64_t start = monotonic_ns();
  uint64_t deadline = stats->timeout_ns != 0 ? start + stats->timeout_ns : UINT64_MAX;
  uint64_t next_reading = start + interval_ns;
  for (uint64_t now = start; now < deadline; now = monotonic_ns()) {
    if (now >= next_reading) {
      take_reading(child, now - start);
      next_reading = now + interval_ns;
    }
    uint64_t pause = (next_reading < deadline ? next_reading : deadline) - now;
    struct timespec limit = {(time_t)(pause / 1000000000), (long)(pause % 1000000000)};
    int number = sigtimedwait(signals, NULL, &limit);
    stats->end_ns = monotonic_ns();
    if (number == SIGTERM) {
      return false;
    }
    if (number == SIGCHLD && has_ended(child)) {
      return true;
    }
  }
  stats->timed_out = true;
  return false;
}

int main(int argc, char **argv) {
  if (argc == 2 && strcmp(argv[1], "--library-version") == 0) {
    print_preloaded_version();
    return EXIT_SUCCESS;
  }
  stats = argc >= 5 ? run_stats_open(argv[1]) : NULL;
  if (stats == NULL) {
    fputs("croft-stopwatch: this program is only for the croft command's own use\n", stderr);
    return EXIT_FAILURE;
  }
  own_file = identify_file("/proc/self/exe");
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  sigaddset(&signals, SIGTERM);
  sigprocmask(SIG_BLOCK, &signals, NULL);

  pid_t child = fork();
  if (child == 0) {
    become_program(argv + 2);
  } else if (child < 0) {
    stats->start_error = errno;
  } else if (!watch(child, &signals)) {
    kill(-child, SIGKILL);
  }
  descendants_end();
  stats->finished = true;
  return EXIT_SUCCESS;
}
