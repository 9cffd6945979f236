/* A stand-in for a server. It makes the file `ready`, and at SIGTERM the file `stopped`. While
 * the file `load` exists it holds 32 MiB more, and says so with the file `loaded`.
 *
 * Arguments: daemon, to detach; stubborn, to ignore SIGTERM; fragile, to crash at SIGTERM;
 * workers, for three children that share 32 MiB, hold 16 of their own, and use 0.1 s of CPU each.
 */

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MIB = 1 << 20, WORKERS = 3 };

static char **arguments;

static bool asked_for(const char *word) {
  for (char **each = arguments; *each != NULL; each++) {
    if (strcmp(*each, word) == 0) {
      return true;
    }
  }
  return false;
}

static void make_file(const char *name) {
  close(open(name, O_CREAT | O_WRONLY, 0666));
}

static void *hold(size_t bytes) {
  return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
              0);
}

static void stop(int number) {
  (void)number;
  if (asked_for("fragile")) {
    abort();
  }
  unlink("ready");
  make_file("stopped");
  _exit(0);
}

static void start_workers(void) {
  int started[2];
  char byte = 0;
  hold(32 * MIB);
  if (pipe(started) != 0) {
    abort();
  }
  for (int i = 0; i < WORKERS; i++) {
    if (fork() == 0) {
      hold(16 * MIB);
      while (clock() < CLOCKS_PER_SEC / 10) {
      }
      _exit(write(started[1], &byte, 1) == 1 ? pause() : 1);
    }
    if (read(started[0], &byte, 1) != 1) {
      abort();
    }
  }
}

int main(int argc, char **argv) {
  (void)argc;
  arguments = argv + 1;
  free(malloc(1));
  if (asked_for("daemon") && daemon(true, true) != 0) {
    return 1;
  }
  if (asked_for("workers")) {
    start_workers();
  }
  signal(SIGTERM, asked_for("stubborn") ? SIG_IGN : stop);
  make_file("ready");
  for (void *held = NULL;; usleep(2000)) {
    bool wanted = access("load", F_OK) == 0;
    if (wanted && held == NULL) {
      held = hold(32 * MIB);
      make_file("loaded");
    } else if (!wanted && held != NULL) {
      munmap(held, 32 * MIB);
      held = NULL;
      unlink("loaded");
    }
  }
}
