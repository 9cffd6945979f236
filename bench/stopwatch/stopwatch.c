/* Runs a program once, and writes what that cost into a RunStats.
 *
 *     croft-stopwatch RUN_STATS NAME=VALUE... -- PATH ARGV...
 *     croft-stopwatch --library-version
 *
 * It is a program of its own for two reasons. A process's peak memory survives exec, so the parent
 * of a measured program must be tiny. And it outlives the command, however that ends, for long
 * enough to kill all that the program started. SIGTERM asks for that. A server is first given
 * time to shut down. */

#include "measure/run_stats.h"
#include "process/descendants.h"
#include "stopwatch/readings.h"
#include "stopwatch/version.h"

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

static RunStats *stats;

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

static bool is_crash(int status) {
  static const int signals[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGSYS, SIGTRAP};
  for (size_t i = 0; i < sizeof signals / sizeof signals[0]; i++) {
    if (WIFSIGNALED(status) && WTERMSIG(status) == signals[i]) {
      return true;
    }
  }
  return false;
}

/* Reaps orphans too, so that the program sees them go. */
static bool program_has_ended(pid_t child) {
  for (pid_t id; (id = wait4(-1, &stats->status, WNOHANG, &stats->usage)) > 0;) {
    if (id == child) {
      return true;
    }
  }
  return false;
}

/* A server whose first process exits with status 0 and leaves others has become a daemon. */
static bool server_has_ended(pid_t child) {
  pid_t id;
  for (int status; (id = waitpid(-1, &status, WNOHANG)) > 0;) {
    stats->status = status;
    if (is_crash(status) || (id == child && status != 0)) {
      return true;
    }
  }
  return id < 0;
}

static int await_signal(const sigset_t *signals, uint64_t nanoseconds) {
  struct timespec limit = {(time_t)(nanoseconds / 1000000000), (long)(nanoseconds % 1000000000)};
  return sigtimedwait(signals, NULL, &limit);
}

/* False if the program is still running. */
static bool watch(pid_t child, RssMonitor *monitor, const sigset_t *signals) {
  uint64_t deadline = stats->timeout_ns != 0 ? monitor->start_ns + stats->timeout_ns : UINT64_MAX;
  for (uint64_t now = monitor->start_ns; now < deadline; now = monotonic_ns()) {
    if (now >= monitor->next_ns) {
      rss_monitor_read(monitor);
    }
    int number =
        await_signal(signals, (monitor->next_ns < deadline ? monitor->next_ns : deadline) - now);
    stats->end_ns = monotonic_ns();
    if (number > 0 && (stats->is_server ? server_has_ended : program_has_ended)(child)) {
      return true;
    }
    if (number == SIGTERM) {
      return false;
    }
  }
  stats->timed_out = true;
  return false;
}

/* Sends SIGTERM to the server's topmost processes, and to those that they leave behind, once each.
 * Returns when all have ended, or when the time for that is over. */
static void stop_server(const sigset_t *signals) {
  enum { POLL_NS = 20000000, MOST_ASKED = 4096 };
  static pid_t asked[MOST_ASKED];
  size_t asked_count = 0;
  for (uint64_t start = monotonic_ns();
       monotonic_ns() - start < __atomic_load_n(&stats->grace_ns, __ATOMIC_RELAXED);) {
    Descendants list = descendants_of(getpid());
    for (size_t i = 0; i < list.count && list.items[i].parent == getpid(); i++) {
      size_t place = 0;
      while (place < asked_count && asked[place] != list.items[i].id) {
        place++;
      }
      if (place == asked_count && asked_count < MOST_ASKED) {
        kill(asked[asked_count++] = list.items[i].id, SIGTERM);
      }
    }
    pid_t id;
    for (int status; (id = waitpid(-1, &status, WNOHANG)) > 0;) {
      stats->status = is_crash(status) ? status : stats->status;
    }
    if (id < 0) {
      return;
    }
    await_signal(signals, POLL_NS);
  }
}

static void supervise(pid_t child, const sigset_t *signals) {
  RssMonitor monitor = rss_monitor_start(stats, child);
  bool ended = watch(child, &monitor, signals);
  if (!ended && stats->is_server) {
    stats->last_resident_bytes = rss_monitor_read(&monitor);
    stats->was_stopped = true;
    stats->status = 0;
    stop_server(signals);
  } else if (!ended) {
    kill(-child, SIGKILL);
  }
  descendants_kill();
  if (stats->is_server) {
    getrusage(RUSAGE_CHILDREN, &stats->usage);
  }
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
  } else {
    supervise(child, &signals);
  }
  stats->finished = true;
  return EXIT_SUCCESS;
}
