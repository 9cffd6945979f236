/* croft trim: makes a running process give back its free memory. */

#include "cli/command.h"
#include "process/pace.h"
#include "process/request.h"
#include "support/format.h"
#include "symbols/notes.h"

#include <stdlib.h>

#define POLL_SECONDS 0.01

static double wait_seconds;

static const Option options[] = {
    {"wait", "TIME", "how long to wait for that; the request stands afterwards", .preset = "2s",
     .seconds = &wait_seconds},
    {0},
};

typedef struct TrimReplies {
  size_t count;
  double bytes;
} TrimReplies;

/* An allocator that has gone on to another command's later request has served this one too. */
static TrimReplies read_answers(const Target *target, const Copies *allocators) {
  TrimReplies answers = {0};
  for (size_t i = 0; i < allocators->count; i++) {
    PublishedAllocator published;
    if (!request_read(target, allocators->addresses[i], &published)) {
      request_fail(target);
    }
    if (published.reply.trim == published.request.trim &&
        request_read(target, allocators->addresses[i], &published)) {
      answers.count++;
      answers.bytes += (double)published.reply.trimmed_bytes;
    }
  }
  return answers;
}

static double resident_bytes(const Target *target) {
  Residency residency;
  if (!target_residency(target, &residency)) {
    request_fail(target);
  }
  return (double)(residency.anonymous + residency.files);
}

static int trim_main(char **operands) {
  Target target = target_open(target_parse_operand((int)g_strv_length(operands), operands));
  Copies allocators = notes_find_allocators(&target);
  double before = resident_bytes(&target), deadline = pace_now() + wait_seconds;
  for (size_t i = 0; i < allocators.count; i++) {
    if (!REQUEST_SET(&target, allocators.addresses[i], trim, request_number())) {
      request_fail(&target);
    }
  }
  TrimReplies answers = {0};
  while (answers.count < allocators.count && pace_now() < deadline) {
    pace_sleep(POLL_SECONDS);
    answers = read_answers(&target, &allocators);
  }
  if (answers.count == 0) {
    printf("%s has yet to act on the request; it will when it next allocates\n", target.label);
    return EXIT_SUCCESS;
  }
  printf("%s gave back %s; its resident memory went from %s to %s\n", target.label,
         format_bytes(answers.bytes).text, format_bytes(before).text,
         format_bytes(resident_bytes(&target)).text);
  if (answers.count < allocators.count) {
    puts("Another copy of Croft in the process has yet to act; it will when it next allocates");
  }
  return EXIT_SUCCESS;
}

const Command trim_command = {
    "trim",
    "Make a running process give back its free memory",
    .usage = "PID",
    .description = "Makes a process that runs on Croft give its free memory back to the system, "
                   "and says how much went. The process does so when it next allocates.",
    .example = "croft trim $(pidof redis-server)",
    .options = {options},
    .operands = OPERANDS_OTHER,
    .run = trim_main,
};
