#include "support/child.h"

#include "support/message.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const int forwarded[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

static struct sigaction former_actions[G_N_ELEMENTS(forwarded)];
static volatile pid_t running; /* written only while the handler is not installed */

void child_exec(const char *path, char *const *argv, GStrv environment) {
  /* Unlike execve, this hands a script without "#!" to the shell. */
  execvpe(path, argv, environment);
  int error = errno;
  complain("cannot run '%s': %s", argv[0], strerror(error));
  _exit(error == ENOENT ? 127 : 126);
}

pid_t child_fork(int signal) {
  pid_t parent = getpid(), child = fork();
  if (child < 0) {
    fail(EXIT_FAILURE, "cannot start a process: %s", strerror(errno));
  }
  if (child == 0 && (prctl(PR_SET_PDEATHSIG, signal), getppid() != parent)) {
    _exit(EXIT_FAILURE);
  }
  return child;
}

static void forward(int number, siginfo_t *info, void *context) {
  (void)context;
  if (info->si_code != SI_KERNEL && info->si_pid != running) {
    int saved = errno;
    kill(running, number);
    errno = saved;
  }
}

pid_t child_start(const char *path, char *const *argv, GStrv environment) {
  sigset_t all, former_mask;
  sigfillset(&all);
  fflush(NULL);
  sigprocmask(SIG_BLOCK, &all, &former_mask);
  /* While SIGCHLD is ignored, the kernel discards the child's status. */
  sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
  pid_t child = fork();
  if (child < 0) {
    fail(EXIT_FAILURE, "cannot start '%s': %s", argv[0], strerror(errno));
  }
  if (child == 0 || on_child != SIG_IGN) {
    signal(SIGCHLD, on_child);
  }
  if (child == 0) {
    sigprocmask(SIG_SETMASK, &former_mask, NULL);
    child_exec(path, argv, environment);
  }
  running = child;
  struct sigaction action = {.sa_sigaction = forward, .sa_flags = SA_SIGINFO | SA_RESTART};
  for (size_t i = 0; i < G_N_ELEMENTS(forwarded); i++) {
    sigaction(forwarded[i], &action, &former_actions[i]);
  }
  sigprocmask(SIG_SETMASK, &former_mask, NULL);
  return child;
}

/* Forwarding stops before the child is reaped, so that no signal can go to a reused id. */
bool child_poll(pid_t child, int *status) {
  siginfo_t info = {0};
  while (waitid(P_PID, (id_t)child, &info, WEXITED | WNOWAIT | WNOHANG) != 0) {
    if (errno != EINTR) {
      fail(EXIT_FAILURE, "cannot wait for the program: %s", strerror(errno));
    }
  }
  if (info.si_pid == 0) {
    return false;
  }
  for (size_t i = 0; i < G_N_ELEMENTS(forwarded); i++) {
    sigaction(forwarded[i], &former_actions[i], NULL);
  }
  waitpid(child, status, 0);
  return true;
}

static void prepare_helper(void *unused) {
  (void)unused;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
}

char *child_output(char **argv, GStrv environment, int *status) {
  char *text = NULL;
  sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
  bool ran = g_spawn_sync(NULL, argv, environment, G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL,
                          prepare_helper, NULL, &text, NULL, status, NULL);
  signal(SIGCHLD, on_child);
  if (!ran && status != NULL) {
    *status = W_EXITCODE(127, 0);
  }
  return ran ? text : g_strdup("");
}

void child_exit_like(int status) {
  if (!WIFSIGNALED(status)) {
    exit(WEXITSTATUS(status));
  }
  int number = WTERMSIG(status);
  fflush(NULL);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* a second core would replace the child's */
  signal(number, SIG_DFL);
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, number);
  sigprocmask(SIG_UNBLOCK, &one, NULL);
  raise(number);
  exit(128 + number);
}

char *child_describe_status(int status) {
  if (!WIFSIGNALED(status)) {
    return g_strdup_printf("exited with status %d", WEXITSTATUS(status));
  }
  const char *name = sigabbrev_np(WTERMSIG(status));
  return name ? g_strdup_printf("was killed by SIG%s", name)
              : g_strdup_printf("was killed by signal %d", WTERMSIG(status));
}
