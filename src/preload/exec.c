/* Shows the command each program before it is started. One that is static or setuid, or that gets a
 * cleared environment, will not load the inspector, and so could not speak for itself.
 *
 * All this must work in the child of a vfork, so it allocates nothing and takes no lock. */
#include "os/message.h"
#include "preload/channel.h"
#include "preload/interpose.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <paths.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* clang-format off */
#define INTERPOSED(X) \
  X(execve) X(execvpe) X(fexecve) X(posix_spawn) X(posix_spawnp) X(system) X(popen)
/* clang-format on */

DEFINE_NEXT(INTERPOSED)

enum { IN_NEW_PROCESS = false, IN_THIS_PROCESS = true };

static void announce_file(int file, char *const *environment, bool replaces_sender) {
  Execution execution = {replaces_sender, channel_survives_in(environment)};
  channel_ask(TOPIC_EXECUTING, &(struct iovec){&execution, sizeof execution}, 1, file);
}

/* Returns false if there is no such program. The C library's open is a cancellation point. */
static bool announce_at(int folder, const char *path, char *const *environment, bool replaces) {
  int saved = errno, file = -1;
  struct stat status;
  if (fstatat(folder, path, &status, 0) == 0 && S_ISREG(status.st_mode) &&
      faccessat(folder, path, X_OK, 0) == 0) {
    file = (int)syscall(SYS_openat, folder, path, O_PATH | O_CLOEXEC);
  }
  if (file >= 0) {
    announce_file(file, environment, replaces);
    syscall(SYS_close, file);
  }
  errno = saved;
  return file >= 0;
}

static void announce_found(const char *name, char *const *environment, bool replaces) {
  if (strchr(name, '/') != NULL) {
    announce_at(AT_FDCWD, name, environment, replaces);
    return;
  }
  const char *folders = getenv("PATH") != NULL ? getenv("PATH") : _PATH_DEFPATH;
  char path[PATH_MAX];
  do {
    int length = (int)strcspn(folders, ":");
    text_format(path, sizeof path, "%.*s%s%s", length, folders, length == 0 ? "" : "/", name);
    folders += length;
  } while (!announce_at(AT_FDCWD, path, environment, replaces) && *folders++ != '\0');
}

static int execute(const char *path, char *const argv[], char *const environment[]) {
  announce_at(AT_FDCWD, path, environment, IN_THIS_PROCESS);
  return NEXT(execve)(path, argv, environment);
}

static int execute_found(const char *name, char *const argv[], char *const environment[]) {
  announce_found(name, environment, IN_THIS_PROCESS);
  return NEXT(execvpe)(name, argv, environment);
}

EXPORT int execve(const char *path, char *const argv[], char *const environment[]) {
  return execute(path, argv, environment);
}

EXPORT int execv(const char *path, char *const argv[]) {
  return execute(path, argv, environ);
}

EXPORT int execvpe(const char *name, char *const argv[], char *const environment[]) {
  return execute_found(name, argv, environment);
}

EXPORT int execvp(const char *name, char *const argv[]) {
  return execute_found(name, argv, environ);
}

EXPORT int fexecve(int file, char *const argv[], char *const environment[]) {
  announce_file(file, environment, IN_THIS_PROCESS);
  return NEXT(fexecve)(file, argv, environment);
}

EXPORT int execveat(int folder, const char *path, char *const argv[], char *const environment[],
                    int flags) {
  if (path[0] == '\0') {
    announce_file(folder, environment, IN_THIS_PROCESS);
  } else {
    announce_at(folder, path, environment, IN_THIS_PROCESS);
  }
  return (int)syscall(SYS_execveat, folder, path, argv, environment, flags);
}

typedef int Executor(const char *path, char *const argv[], char *const environment[]);

static int execute_list(Executor *executor, const char *path, const char *first, va_list rest,
                        bool has_environment) {
  size_t count = 1;
  va_list counted;
  va_copy(counted, rest);
  for (const char *word = first; word != NULL; word = va_arg(counted, const char *)) {
    count++;
  }
  va_end(counted);
  char *argv[count];
  for (size_t i = 0; i < count; i++) {
    argv[i] = i == 0 ? (char *)first : va_arg(rest, char *);
  }
  return executor(path, argv, has_environment ? va_arg(rest, char *const *) : environ);
}

#define LIST_FORM(name, executor, has_environment)                                                 \
  EXPORT int name(const char *path, const char *first, ...) {                                      \
    va_list rest;                                                                                  \
    va_start(rest, first);                                                                         \
    int result = execute_list(executor, path, first, rest, has_environment);                       \
    va_end(rest);                                                                                  \
    return result;                                                                                 \
  }

LIST_FORM(execl, execute, false)
LIST_FORM(execle, execute, true)
LIST_FORM(execlp, execute_found, false)

EXPORT int posix_spawn(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
                       const posix_spawnattr_t *attributes, char *const argv[],
                       char *const environment[]) {
  announce_at(AT_FDCWD, path, environment, IN_NEW_PROCESS);
  return NEXT(posix_spawn)(child, path, actions, attributes, argv, environment);
}

EXPORT int posix_spawnp(pid_t *child, const char *name, const posix_spawn_file_actions_t *actions,
                        const posix_spawnattr_t *attributes, char *const argv[],
                        char *const environment[]) {
  announce_found(name, environment, IN_NEW_PROCESS);
  return NEXT(posix_spawnp)(child, name, actions, attributes, argv, environment);
}

EXPORT int system(const char *command) {
  announce_at(AT_FDCWD, _PATH_BSHELL, environ, IN_NEW_PROCESS);
  return NEXT(system)(command);
}

EXPORT FILE *popen(const char *command, const char *mode) {
  announce_at(AT_FDCWD, _PATH_BSHELL, environ, IN_NEW_PROCESS);
  return NEXT(popen)(command, mode);
}
