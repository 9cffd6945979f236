#include "measure/load.h"

#include "support/memory.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void spin(pid_t parent) {
  prctl(PR_SET_NAME, "croft-load");
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t terminate;
  sigemptyset(&terminate);
  sigaddset(&terminate, SIGTERM);
  sigprocmask(SIG_UNBLOCK, &terminate, NULL);
  if (getppid() != parent) {
    _exit(EXIT_SUCCESS);
  }
  for (;;) {
  }
}

Load load_start(unsigned count) {
  Load load = {0};
  pid_t parent = getpid();
  while (load.count < count) {
    pid_t child = fork();
    if (child < 0) {
      fail(EXIT_FAILURE, "cannot start %u busy processes: %s", count, strerror(errno));
    }
    if (child == 0) {
      spin(parent);
    }
    *APPEND(load.processes, load.count) = child;
  }
  return load;
}

void load_stop(Load *load) {
  for (size_t i = 0; i < load->count; i++) {
    kill(load->processes[i], SIGKILL);
  }
  for (size_t i = 0; i < load->count; i++) {
    waitpid(load->processes[i], NULL, 0);
  }
  free(load->processes);
  *load = (Load){0};
}
