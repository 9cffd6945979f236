#include "symbols/program.h"

#include "support/child.h"
#include "support/environment.h"
#include "support/message.h"
#include "symbols/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

/* The kernel's own limits on a "#!" line, and on scripts that interpret scripts. */
enum { SCRIPT_LINE = 256, SCRIPT_DEPTH = 5 };

/* Zero, or why `path` cannot be executed. */
static int execution_error(const char *path) {
  struct stat status;
  if (stat(path, &status) != 0 || access(path, X_OK) != 0) {
    return errno;
  }
  return S_ISDIR(status.st_mode) ? EISDIR : 0;
}

char *program_find(const char *name) {
  if (strchr(name, '/') != NULL) {
    errno = execution_error(name);
    return errno == 0 ? g_strdup(name) : NULL;
  }
  const char *folders = getenv("PATH") ? getenv("PATH") : "/usr/local/bin:/usr/bin:/bin";
  int reason = ENOENT;
  do {
    int length = (int)strcspn(folders, ":");
    char *path = g_strdup_printf("%.*s%s/%s", length, folders, length == 0 ? "." : "", name);
    int error = execution_error(path);
    if (error == 0) {
      return path;
    }
    reason = error == EACCES ? error : reason;
    free(path);
    folders += length;
  } while (*folders++ != '\0');
  errno = reason;
  return NULL;
}

char *must_find_program(const char *name) {
  char *path = program_find(name);
  if (path == NULL) {
    fail(EXIT_USAGE, "cannot run '%s': %s", name,
         errno == ENOENT ? "no such program" : strerror(errno));
  }
  return path;
}

/* The loader ignores LD_PRELOAD in a program that gains privileges. */
static const char *privilege_obstacle(const char *path) {
  struct stat status;
  struct statvfs mount;
  if (stat(path, &status) != 0 || (statvfs(path, &mount) == 0 && (mount.f_flag & ST_NOSUID))) {
    return NULL;
  }
  if ((status.st_mode & S_ISUID) && status.st_uid != getuid()) {
    return "is setuid";
  }
  if ((status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP) && status.st_gid != getgid()) {
    return "is setgid";
  }
  if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0) {
    return "has file capabilities";
  }
  return NULL;
}

static const char *format_obstacle(const char *path) {
  ElfFile file = elf_file_open(path);
  bool is_loader = g_str_has_prefix(basename(path), "ld-") || strcmp(basename(path), "ld.so") == 0;
  const char *reason = NULL;
  if (file.elf != NULL && !elf_file_is_native(&file)) {
    reason = "is built for another architecture";
  } else if (file.elf != NULL && !is_loader && elf_file_interpreter(&file) == NULL) {
    reason = "is statically linked";
  }
  elf_file_close(&file);
  return reason;
}

static const char *obstacle(const char *path, int depth) {
  char line[SCRIPT_LINE + 1] = "";
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  const char *reason = NULL;
  if (pread(file, line, SCRIPT_LINE, 0) > 2 && strncmp(line, "#!", 2) == 0) {
    char *interpreter = line + 2 + strspn(line + 2, " \t");
    interpreter[strcspn(interpreter, " \t\n")] = '\0';
    if (depth < SCRIPT_DEPTH && obstacle(interpreter, depth + 1) != NULL) {
      reason = "is a script whose interpreter ignores LD_PRELOAD";
    }
  } else {
    reason = privilege_obstacle(path);
    reason = reason == NULL ? format_obstacle(path) : reason;
  }
  close(file);
  return reason;
}

const char *program_preload_obstacle(const char *path) {
  return obstacle(path, 0);
}

bool program_needs_library(const char *path, const char *soname) {
  ElfFile file = elf_file_open(path);
  g_autofree char *loader = g_strdup(elf_file_interpreter(&file));
  bool dynamic =
      loader != NULL && elf_file_is_native(&file) && g_str_has_prefix(basename(loader), "ld-linux");
  elf_file_close(&file);
  /* The loader finds $ORIGIN from the path that it is given, so links are resolved first. */
  g_autofree char *target = dynamic ? realpath(path, NULL) : NULL;
  if (target == NULL) {
    return false;
  }
  /* glibc's loader then lists the libraries, missing ones too, and runs none of the program. */
  g_auto(GStrv) environment = g_get_environ();
  environment_set(&environment, "LD_TRACE_LOADED_OBJECTS", "1");
  g_autofree char *listing = child_output((char *[]){loader, target, NULL}, environment, NULL);
  g_autofree char *line = g_strdup_printf("\t%s ", soname);
  return strstr(listing, line) != NULL;
}

bool program_is_launcher(const char *path) {
  static const char *const launchers[] = {
      "sh",    "bash",   "dash", "zsh",   "fish",    "env",    "make",    "ninja",   "nice",
      "nohup", "setsid", "time", "xargs", "timeout", "stdbuf", "taskset", "numactl", NULL};
  ElfFile file = elf_file_open(path);
  bool is_script = file.elf == NULL;
  elf_file_close(&file);
  return is_script || g_strv_contains(launchers, basename(path));
}
