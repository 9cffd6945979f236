#include "why/source.h"

#include "process/maps.h"
#include "process/target.h"
#include "support/message.h"
#include "support/output.h"
#include "support/parse.h"
#include "symbols/code_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* A running process may write while its record is read, which then looks damaged. */
enum { READ_ATTEMPTS = 8 };

static const char how_to_record[] = "start the program with CROFT_OPTIONS=recorder=FOLDER";

/* A new record has no length until its process has the lock, which must not be taken from it. */
static bool is_locked(int file) {
  struct stat status;
  return fstat(file, &status) == 0 && S_ISREG(status.st_mode) && status.st_size != 0 &&
         flock(file, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

/* The greater is the one to show. */
typedef struct RecordRank {
  enum { RANK_NONE, RANK_BLANK, RANK_RUNNING, RANK_DEAD } kind;
  uint64_t time;
} RecordRank;

static RecordRank rank_record(const char *path) {
  struct stat status;
  RecordHead head = {0};
  if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) {
    return (RecordRank){RANK_NONE, 0};
  }
  int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  /* Choosing one that cannot be read gives the reason, where passing it over would mislead. */
  bool is_read = file >= 0 && read(file, &head, sizeof head) == sizeof head;
  RecordRank rank = {RANK_DEAD, record_last_change(&head, status.st_mtime)};
  if (is_read ? head.magic[0] == '\0' : status.st_blocks == 0) {
    rank.kind = RANK_BLANK;
  } else if (is_read && is_locked(file)) {
    rank.kind = RANK_RUNNING;
  }
  if (file >= 0) {
    close(file);
  }
  return rank;
}

/* A service that was killed has often been started again, and the question is about the dead one.
 */
static char *choose_in_folder(const char *folder) {
  g_autoptr(GError) error = NULL;
  g_autoptr(GDir) entries = g_dir_open(folder, 0, &error);
  if (entries == NULL) {
    fail(EXIT_FAILURE, "%s", error->message);
  }
  char *chosen = NULL;
  RecordRank best = {RANK_NONE, 0};
  size_t counts[RANK_DEAD + 1] = {0};
  for (const char *name; (name = g_dir_read_name(entries)) != NULL;) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    RecordRank rank = g_str_has_suffix(name, RECORD_SUFFIX) ? rank_record(path) : (RecordRank){0};
    counts[rank.kind]++;
    if (rank.kind > best.kind || (rank.kind == best.kind && rank.time > best.time)) {
      best = rank;
      g_free(chosen);
      chosen = g_steal_pointer(&path);
    }
  }
  if (chosen == NULL) {
    fail(EXIT_FAILURE, "there is no record in '%s'; %s. One that exits with 0 leaves none", folder,
         how_to_record);
  }
  if (counts[RANK_DEAD] + counts[RANK_RUNNING] > 1) {
    complain(
        "showing %s, the newest%s; the folder has %zu of dead processes and %zu of running ones",
        chosen, best.kind == RANK_DEAD ? " of a dead process" : "", counts[RANK_DEAD],
        counts[RANK_RUNNING]);
  }
  return chosen;
}

static bool is_record_mapping(const VmArea *mapping) {
  return mapping->path != NULL && mapping->writable &&
         mapping->end - mapping->start == sizeof(RecordLayout) &&
         g_str_has_suffix(path_undelete(mapping->path), RECORD_SUFFIX);
}

/* The process may have a root of its own, and root can open a file that has been removed. */
static FILE *open_mapped(pid_t thread, const VmArea *mapping) {
  g_autofree char *in_root = g_strdup_printf("/proc/%d/root%s", thread, mapping->path);
  g_autofree char *by_address = g_strdup_printf("/proc/%d/map_files/%" PRIxPTR "-%" PRIxPTR, thread,
                                                mapping->start, mapping->end);
  const char *const paths[] = {by_address, in_root, mapping->path};
  FILE *file = NULL;
  for (size_t i = 0; i < G_N_ELEMENTS(paths) && file == NULL; i++) {
    file = g_file_test(paths[i], G_FILE_TEST_IS_REGULAR) ? fopen(paths[i], "re") : NULL;
  }
  return file;
}

static FILE *open_of_process(RecordSource *source) {
  pid_t thread = proc_live_thread(source->pid);
  g_autoptr(GArray) maps = maps_read(thread, UINTPTR_MAX);
  if (thread_has_ended(thread)) {
    fail(EXIT_FAILURE,
         "process %d is not running; for one that has ended, name its recorder's folder",
         source->pid);
  } else if (maps->len == 0) {
    fail(EXIT_FAILURE, "no permission to look into process %d; try sudo", source->pid);
  }
  FOR_EACH_ITEM(const VmArea, mapping, maps) {
    if (is_record_mapping(mapping)) {
      source->path = g_strdup(mapping->path);
      return open_mapped(thread, mapping);
    }
  }
  fail(EXIT_FAILURE, "process %d keeps no record; %s, or try 'croft top %d'", source->pid,
       how_to_record, source->pid);
}

static void load(RecordSource *source, FILE *file) {
  static uint64_t words[sizeof(RecordLayout) / sizeof(uint64_t) + 1]; /* one more shows excess */
  source->is_running = source->pid != 0 || is_locked(fileno(file));
  for (int attempt = 1;; attempt++) {
    size_t size = fread(words, 1, sizeof words, file);
    if (ferror(file)) {
      fail(EXIT_FAILURE, "cannot read '%s': %s", source->path, strerror(errno));
    }
    const char *problem = record_parse(words, size, &source->record);
    if (problem == NULL) {
      return;
    }
    if (!source->is_running || attempt == READ_ATTEMPTS || fseek(file, 0, SEEK_SET) != 0) {
      fail(EXIT_FAILURE, "'%s' %s", source->path, problem);
    }
    record_clear(&source->record);
  }
}

RecordSource record_source_open(const char *operand) {
  RecordSource source = {0};
  FILE *file = NULL;
  if (parse_count(operand, &(uint64_t){0}) && !g_file_test(operand, G_FILE_TEST_EXISTS)) {
    source.pid = target_parse(operand);
    file = open_of_process(&source);
  } else {
    source.path =
        g_file_test(operand, G_FILE_TEST_IS_DIR) ? choose_in_folder(operand) : g_strdup(operand);
    file = fopen(source.path, "re");
  }
  if (file == NULL) {
    fail(EXIT_FAILURE, "cannot read '%s': %s%s", source.path, strerror(errno),
         errno == EACCES ? "; a record is for its owner alone, so try sudo" : "");
  }
  output_protect(source.path);
  load(&source, file);
  fclose(file);
  return source;
}
