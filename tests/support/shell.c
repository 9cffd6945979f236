#include "support/shell.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static char *folder;
static pid_t folder_owner;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
  (void)status, (void)type, (void)walk;
  return remove(path);
}

static void remove_folder(void) {
  if (getpid() == folder_owner) {
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
  }
}

const char *shell_folder(void) {
  if (folder == NULL) {
    const char *parent = getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp";
    assert_true(asprintf(&folder, "%s/croft-test-XXXXXX", parent) > 0);
    assert_non_null(mkdtemp(folder));
    folder_owner = getpid();
    atexit(remove_folder);
  }
  return folder;
}

void shell_write(const char *name, const char *text) {
  char *path;
  assert_true(asprintf(&path, "%s/%s", shell_folder(), name) > 0);
  FILE *file = fopen(path, "w");
  assert_non_null(file);
  fputs(text, file);
  assert_int_equal(fclose(file), 0);
  free(path);
}

static char *read_and_close(int file) {
  off_t size = lseek(file, 0, SEEK_END);
  char *text = calloc((size_t)size + 1, 1);
  assert_int_equal(pread(file, text, (size_t)size, 0), size);
  close(file);
  return text;
}

static void become_shell(const char *command, int out, int err) {
  char *path;
  if (asprintf(&path, "%s/bin:%s/tests:%s", BUILD_FOLDER, BUILD_FOLDER, getenv("PATH")) > 0 &&
      chdir(folder) == 0 && freopen("/dev/null", "r", stdin) != NULL) {
    setenv("PATH", path, 1);
    setenv("BUILD", BUILD_FOLDER, 1);
    setenv("SOURCE", SOURCE_FOLDER, 1);
    dup2(out, STDOUT_FILENO);
    dup2(err, STDERR_FILENO);
    execl("/bin/sh", "sh", "-c", command, (char *)NULL);
  }
  _exit(127);
}

Outcome shell(const char *format, ...) {
  char *command;
  va_list arguments;
  va_start(arguments, format);
  assert_true(vasprintf(&command, format, arguments) >= 0);
  va_end(arguments);

  shell_folder();
  int out = memfd_create("out", MFD_CLOEXEC);
  int err = memfd_create("err", MFD_CLOEXEC);
  fflush(NULL);
  pid_t child = fork();
  if (child == 0) {
    become_shell(command, out, err);
  }
  int status;
  assert_int_equal(waitpid(child, &status, 0), child);
  free(command);
  int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  return (Outcome){.status = signal ? 128 + signal : WEXITSTATUS(status),
                   .signal = signal,
                   .out = read_and_close(out),
                   .err = read_and_close(err)};
}

void require(const char *command) {
  if (shell("%s", command).status != 0) {
    printf("Skipping: this fails here: %s\n", command);
    skip();
  }
}

void require_package(const char *package, const char *command) {
  if (shell("%s", command).status != 0) {
    printf("Skipping: it needs the Debian package %s\n", package);
    skip();
  }
}

void check_status(Outcome outcome, int expected, const char *file, int line) {
  if (outcome.status != expected) {
    fprintf(stderr, "Exit status %d, not %d. Output:\n%s\nErrors:\n%s\n", outcome.status, expected,
            outcome.out, outcome.err);
    _fail(file, line);
  }
}

void check_contains(const char *text, const char *part, bool expected, const char *file, int line) {
  if ((strstr(text, part) != NULL) != expected) {
    fprintf(stderr, "Expected %s\"%s\" in:\n%s\n", expected ? "" : "no ", part, text);
    _fail(file, line);
  }
}
