#include "support/program.h"

#include "support/child.h"
#include "support/environment.h"
#include "support/memory.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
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
    return errno == 0 ? must_copy(name) : NULL;
  }
  const char *folders = getenv("PATH") ? getenv("PATH") : "/usr/local/bin:/usr/bin:/bin";
  int reason = ENOENT;
  do {
    int length = (int)strcspn(folders, ":");
    char *path = must_format("%.*s%s/%s", length, folders, length == 0 ? "." : "", name);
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

static bool read_elf_header(int file, Elf64_Ehdr *header) {
  return pread(file, header, sizeof *header, 0) == sizeof *header &&
         memcmp(header->e_ident, ELFMAG, SELFMAG) == 0;
}

static bool is_native(const Elf64_Ehdr *header) {
  Elf64_Ehdr own;
  int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
  bool known = read_elf_header(self, &own);
  close(self);
  return header->e_ident[EI_CLASS] == ELFCLASS64 && (!known || header->e_machine == own.e_machine);
}

static bool find_loader(int file, const Elf64_Ehdr *header, char loader[static PATH_MAX]) {
  for (unsigned i = 0; i < header->e_phnum; i++) {
    Elf64_Phdr segment;
    off_t offset = (off_t)(header->e_phoff + (uint64_t)i * header->e_phentsize);
    if (pread(file, &segment, sizeof segment, offset) == sizeof segment &&
        segment.p_type == PT_INTERP) {
      loader[PATH_MAX - 1] = '\0';
      return pread(file, loader, PATH_MAX - 1, (off_t)segment.p_offset) > 0;
    }
  }
  return false;
}

static const char *format_obstacle(const char *path, int file) {
  Elf64_Ehdr header;
  if (!read_elf_header(file, &header)) {
    return NULL;
  }
  if (!is_native(&header)) {
    return "is built for another architecture";
  }
  bool is_loader = strncmp(basename(path), "ld-", 3) == 0 || strcmp(basename(path), "ld.so") == 0;
  char loader[PATH_MAX];
  return is_loader || find_loader(file, &header, loader) ? NULL : "is statically linked";
}

static const char *obstacle(const char *path, int depth) {
  char line[SCRIPT_LINE + 1] = "";
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  const char *reason = NULL;
  if (file >= 0 && pread(file, line, SCRIPT_LINE, 0) > 2 && strncmp(line, "#!", 2) == 0) {
    char *interpreter = line + 2 + strspn(line + 2, " \t");
    interpreter[strcspn(interpreter, " \t\n")] = '\0';
    if (depth < SCRIPT_DEPTH && obstacle(interpreter, depth + 1) != NULL) {
      reason = "is a script whose interpreter ignores LD_PRELOAD";
    }
  } else {
    reason = privilege_obstacle(path);
    reason = reason == NULL && file >= 0 ? format_obstacle(path, file) : reason;
  }
  if (file >= 0) {
    close(file);
  }
  return reason;
}

const char *program_preload_obstacle(const char *path) {
  return obstacle(path, 0);
}

bool program_needs_library(const char *path, const char *soname) {
  Elf64_Ehdr header;
  char loader[PATH_MAX] = "";
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  bool dynamic = read_elf_header(file, &header) && is_native(&header) &&
                 find_loader(file, &header, loader) &&
                 strncmp(basename(loader), "ld-linux", 8) == 0;
  close(file);
  /* The loader finds $ORIGIN from the path that it is given, so links are resolved first. */
  char *target = dynamic ? realpath(path, NULL) : NULL;
  if (target == NULL) {
    return false;
  }
  /* glibc's loader then lists the libraries, missing ones too, and runs none of the program. */
  Words environment = environment_inherit();
  environment_set(&environment, "LD_TRACE_LOADED_OBJECTS", "1");
  char *listing = child_output(loader, (char *[]){loader, target, NULL}, &environment, NULL);
  char *line = must_format("\t%s ", soname);
  bool needed = strstr(listing, line) != NULL;
  free(line);
  free(listing);
  words_free(&environment);
  free(target);
  return needed;
}

bool program_is_launcher(const char *path) {
  static const char *const launchers[] = {"sh",    "bash",    "dash",   "zsh",     "fish",   "env",
                                          "make",  "ninja",   "nice",   "nohup",   "setsid", "time",
                                          "xargs", "timeout", "stdbuf", "taskset", "numactl"};
  for (size_t i = 0; i < COUNT_OF(launchers); i++) {
    if (strcmp(basename(path), launchers[i]) == 0) {
      return true;
    }
  }
  Elf64_Ehdr header;
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  bool script = !read_elf_header(file, &header);
  close(file);
  return script;
}
