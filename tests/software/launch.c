/* launch LOG COMMAND...: runs a command, and adds "PID CPU-SECONDS PEAK-KIB" to the log.

   It passes on the signals that stop a server, which time(1) does not. The peak is that of the
   largest process. Exits as the command did. */
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile pid_t child;

static void pass_on(int number) {
  if (child > 0) {
    kill(child, number);
  }
}

static double seconds(struct timeval time) {
  return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int count, char **words) {
  FILE *log = count > 2 ? fopen(words[1], "ae") : NULL;
  if (log == NULL) {
    fputs("usage: launch LOG COMMAND..., with a log that can be written\n", stderr);
    return 2;
  }
  /* A shell's background job starts with two of these ignored; the command gets the default. */
  signal(SIGTERM, pass_on);
  signal(SIGINT, pass_on);
  signal(SIGQUIT, pass_on);
  signal(SIGUSR1, pass_on);
  child = fork();
  if (child == 0) {
    execvp(words[2], words + 2);
    perror(words[2]);
    _exit(127);
  }
  int status = 0;
  struct rusage usage;
  if (child < 0 || wait4(child, &status, 0, &usage) < 0) {
    perror("launch");
    return 2;
  }
  fprintf(log, "%d %f %ld\n", (int)child, seconds(usage.ru_utime) + seconds(usage.ru_stime),
          usage.ru_maxrss);
  fclose(log);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
