/* croft trim: makes a running process give back its free memory. */

#include "cli/command.h"
#include "process/pace.h"
#include "process/request.h"
#include "support/format.h"
#include "support/options.h"
#include "symbols/notes.h"

#include <stdlib.h>

static const char help[] =
    "Usage: croft trim [OPTION...] PID\n"
    "\n"
    "Makes a process that runs on Croft give its free memory back to the system, and says how\n"
    "much went. The process does so when it next allocates.\n"
    "\n"
    "Options:\n"
    "  --wait TIME  how long to wait for that (2s); the request stands afterwards\n"
    "  -h, --help   print this help\n"
    "\n"
    "Example:\n"
    "  croft trim $(pidof redis-server)\n";

#define DEFAULT_WAIT_SECONDS 2.0
#define POLL_SECONDS 0.01

typedef struct TrimOptions {
  pid_t pid;
  double wait;
} TrimOptions;

static TrimOptions read_options(int argc, char **argv) {
  enum { WAIT = 256 };
  static const struct option options[] = {
      {"wait", required_argument, NULL, WAIT}, {"help", no_argument, NULL, 'h'}, {0}};
  TrimOptions request = {.wait = DEFAULT_WAIT_SECONDS};
  for (int option; (option = next_option(argc, argv, "h", options)) != -1;) {
    if (option != WAIT) {
      fputs(help, stdout);
      exit(EXIT_SUCCESS);
    }
    request.wait = option_duration("--wait", optarg);
  }
  request.pid = target_parse_operand(argc - optind, argv + optind);
  return request;
}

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

static int trim_main(int argc, char **argv) {
  TrimOptions request = read_options(argc, argv);
  Target target = target_open(request.pid);
  Copies allocators = notes_find_allocators(&target);
  double before = resident_bytes(&target), deadline = pace_now() + request.wait;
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

const Command trim_command = {"trim", "Make a running process give back its free memory", 64,
                              trim_main};
