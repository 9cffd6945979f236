#include "live/subject.h"

#include "process/request.h"
#include "symbols/notes.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t pid;
static int channel;

pid_t subject_start(const char *command) {
  char *line;
  assert_true(asprintf(&line, "PATH=$BUILD/tests:$PATH; exec %s", command) > 0);
  const char *folder = shell_folder(), *build = shell("printf %%s \"$BUILD\"").out;
  int ends[2];
  assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
  pid = fork();
  if (pid == 0) {
    dup2(ends[1], STDIN_FILENO);
    dup2(ends[1], STDOUT_FILENO);
    if (chdir(folder) == 0 && setenv("BUILD", build, 1) == 0) {
      execl("/bin/sh", "sh", "-c", line, (char *)NULL);
    }
    _exit(127);
  }
  free(line);
  close(ends[1]);
  channel = ends[0];
  subject_tell("ping");
  return pid;
}

void subject_tell(const char *line) {
  char answer;
  signal(SIGPIPE, SIG_IGN);
  assert_true(dprintf(channel, "%s\n", line) > 0);
  assert_int_equal(read(channel, &answer, 1), 1);
}

PublishedAllocator subject_published(pid_t process) {
  Target target = target_open(process);
  PublishedAllocator published;
  assert_true(request_read(&target, notes_find(&target, true).allocators.addresses[0], &published));
  target_close(&target);
  return published;
}

int subject_stop(void **state) {
  (void)state;
  if (pid > 0) {
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    close(channel);
  }
  pid = 0;
  return 0;
}
