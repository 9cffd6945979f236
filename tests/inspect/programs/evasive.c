/* Ways for memory to escape an inspector. $OTHER names a program or a library. */
#include "scenario.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

void *__libc_malloc(size_t size);

static char **other(void) {
  static char *argv[2];
  argv[0] = getenv("OTHER");
  return argv;
}

static void by_spawn(void) {
  pid_t child;
  REQUIRE(posix_spawnp(&child, other()[0], NULL, NULL, other(), environ) == 0);
  wait(NULL);
}

static void by_vfork(void) {
  char *path = other()[0];
  if (vfork() == 0) {
    execlp(path, path, "", NULL);
    _exit(99);
  }
  wait(NULL);
}

static void by_descriptor(void) {
  fexecve(open(other()[0], O_RDONLY), other(), environ);
  exit(99);
}

static void by_system(void) {
  REQUIRE(system("\"$OTHER\"") == 0);
}

static void arguments_arrive(void) {
  if (fork() == 0) {
    execle("/bin/sh", "sh", "-c", "echo $0 $1 $OTHER", "one", "two", NULL, environ);
    _exit(99);
  }
  wait(NULL);
}

static void forgets_preload(void) {
  unsetenv("LD_PRELOAD");
  REQUIRE(system("true") == 0);
}

static void opens_and_closes(void) {
  void *library = dlopen(other()[0], RTLD_NOW);
  REQUIRE(library != NULL);
  dlclose(library);
}

/* Leaves the library, and all that it needs, out of the global scope. */
static void runs_plugin(void) {
  int (*plugin_main)(int, char **) = dlsym(dlopen(other()[0], RTLD_NOW | RTLD_LOCAL), "main");
  REQUIRE(plugin_main(2, (char *[]){"plugin", "variables", NULL}) == 0);
}

static void around_malloc(void) {
  *(volatile char *)__libc_malloc(100) = 1;
}

static void child_killed(void) {
  if (fork() == 0) {
    raise(SIGKILL);
  }
  wait(NULL);
}

SCENARIOS(SCENARIO(by_spawn), SCENARIO(by_vfork), SCENARIO(by_descriptor), SCENARIO(by_system),
          SCENARIO(arguments_arrive), SCENARIO(forgets_preload), SCENARIO(opens_and_closes),
          SCENARIO(around_malloc), SCENARIO(child_killed), SCENARIO(runs_plugin))
