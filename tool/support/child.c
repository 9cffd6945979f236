#include "support/child.h"

#include "support/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const int forwarded[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

static struct sigaction former_actions[COUNT_OF(forwarded)];
static volatile pid_t running; /* written only while the handler is not installed */

void child_exec(const char *path, char *const *argv, const Words *environment) {
  /* Unlike execve, this hands a script without "#!" to the shell. */
  execvpe(path, argv, environment->items);
  int error = errno;
  complain("cannot run '%s': %s", argv[0], strerror(error));
  _exit(error == ENOENT ? 127 : 126);
}

static void forward(int number, siginfo_t *info, void *context) {
  (void)context;
  if (info->si_code != SI_KERNEL && info->si_pid != running) {
    int saved = errno;
    kill(running, number);
    errno = saved;
  }
}

pid_t child_start(const char *path, char *const *argv, const Words *environment) {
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
  for (size_t i = 0; i < COUNT_OF(forwarded); i++) {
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
  for (size_t i = 0; i < COUNT_OF(forwarded); i++) {
    sigaction(forwarded[i], &former_actions[i], NULL);
  }
  waitpid(child, status, 0);
  return true;
}

char *child_output(const char *path, char *const *argv, const Words *environment, int *status) {
  int ends[2];
  fflush(NULL);
  pid_t child = pipe(ends) == 0 ? fork() : -1;
  if (child < 0) {
    fail(EXIT_FAILURE, "cannot start '%s': %s", argv[0], strerror(errno));
  }
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    dup2(ends[1], STDOUT_FILENO);
    int nothing = open("/dev/null", O_RDWR);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDERR_FILENO);
    child_exec(path, argv, environment);
  }
  close(ends[1]);
  char *text = NULL;
  size_t length = 0;
  for (ssize_t got = 1; got > 0; length += got > 0 ? (size_t)got : 0) {
    text = must_resize(text, length + BUFSIZ + 1, 1);
    got = TEMP_FAILURE_RETRY(read(ends[0], text + length, BUFSIZ));
  }
  text[length] = '\0';
  close(ends[0]);
  TEMP_FAILURE_RETRY(waitpid(child, status, 0));
  return text;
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
    return must_format("exited with status %d", WEXITSTATUS(status));
  }
  const char *name = sigabbrev_np(WTERMSIG(status));
  return name ? must_format("was killed by SIG%s", name)
              : must_format("was killed by signal %d", WTERMSIG(status));
}
