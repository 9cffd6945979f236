#include "leaks/check.h"

#include "session/session.h"
#include "support/format.h"
#include "support/message.h"
#include "symbols/stacks.h"

#include <inttypes.h>

static const char *const titles[MISUSE_KIND_COUNT] = {
    [MISUSE_DOUBLE_FREE] = "double free",          [MISUSE_INVALID_FREE] = "invalid free",
    [MISUSE_MISMATCH] = "mismatched deallocation", [MISUSE_OVERFLOW] = "write past the end",
    [MISUSE_UNDERFLOW] = "write before the start", [MISUSE_WRITE_AFTER_FREE] = "write after free",
};

static const char *const actions[ACTION_COUNT] = {
    [ACTION_FREE] = "free",
    [ACTION_DELETE] = "delete",
    [ACTION_DELETE_ARRAY] = "delete[]",
    [ACTION_REALLOC] = "realloc",
    [ACTION_ALLOCATE] = "an allocation",
    [ACTION_EXIT] = "exit",
};

static const char *const families[] = {
    [FAMILY_MALLOC] = "malloc", [FAMILY_NEW] = "new", [FAMILY_NEW_ARRAY] = "new[]"};

static void explain(FILE *out, const Misuse *misuse) {
  const char *action = actions[misuse->action];
  int64_t offset = (int64_t)(misuse->address - misuse->block);
  if (misuse->block == 0) {
    fprintf(out, "  %s was given %#" PRIxPTR ", which is in no block of the heap.\n", action,
            misuse->address);
    return;
  }
  fprintf(out, "  The block of %s byte%s at %#" PRIxPTR " ",
          format_count((double)misuse->size).text, plural(misuse->size), misuse->block);
  switch (misuse->kind) {
  case MISUSE_DOUBLE_FREE:
    fprintf(out, "had been freed already when %s was given it.\n", action);
    break;
  case MISUSE_INVALID_FREE:
    fprintf(out, "was given to %s by a pointer to offset %" PRId64 ".\n", action, offset);
    break;
  case MISUSE_MISMATCH:
    fprintf(out, "came from %s, but was given to %s.\n", families[misuse->family], action);
    break;
  default:
    fprintf(out, "was written to at offset %" PRId64 ".\n", offset);
  }
}

static void print_stack(FILE *out, StackLogReader *log, StackId id) {
  Stack stack = stack_log_stack(log, id);
  stack_print(out, &stack);
  g_free(stack.locations);
}

static void print_misuse(FILE *out, const Misuse *misuse, StackLogReader *log) {
  explain(out, misuse);
  if (misuse->action == ACTION_EXIT) {
    fputs("  Noticed at exit; --check=2 or --check=3 would notice it sooner.\n", out);
  } else {
    fprintf(out, "  Noticed in %s at\n", actions[misuse->action]);
    print_stack(out, log, misuse->noticed);
  }
  if (misuse->block != 0) {
    fputs("  Allocated at\n", out);
    print_stack(out, log, misuse->allocated);
  }
  if (misuse->freed != 0) {
    fputs("  Freed at\n", out);
    print_stack(out, log, misuse->freed);
  }
}

static void on_message(void *found, const Message *message) {
  const Misuse *misuse = message->bytes;
  if (message->topic != TOPIC_MISUSE || message->length < sizeof *misuse ||
      misuse->kind >= MISUSE_KIND_COUNT || misuse->action >= ACTION_COUNT ||
      misuse->family >= G_N_ELEMENTS(families)) {
    return;
  }
  *(bool *)found = true;
  complain("%s in %s (pid %d)", titles[misuse->kind], message->sender.program, message->sender.pid);
  StackLogReader log = {.log = (const StackLog *)(misuse + 1),
                        .capacity = message->length - sizeof *misuse,
                        .pid = message->sender.pid};
  print_misuse(stderr, misuse, &log);
  stack_log_close(&log);
}

void check_run(size_t level, bool is_partial, const char *path, char **argv, GStrv *environment) {
  bool found = false;
  Session session = {.library = "croft/libcroft-check.so",
                     .depth = DEFAULT_DEPTH,
                     .parameter = level,
                     .context = &found,
                     .on_message = on_message,
                     .blind_spots.are_accepted = is_partial};
  int status = session_run(&session, path, argv, environment);
  session_exit(&session, status, !found);
}
