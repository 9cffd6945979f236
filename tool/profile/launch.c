#include "profile/launch.h"

#include "process/tracee.h"
#include "profile/holders.h"
#include "support/environment.h"
#include "symbols/program.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

typedef struct ProfileRun {
  Profile *profile;
  BlindSpots *blind_spots;
} ProfileRun;

static void add_shared_log(ProfileRun *run, const Message *message, ProfiledHeap heap) {
  Process process = message->sender;
  struct stat file;
  void *log = fstat(message->descriptor, &file) != 0
                  ? MAP_FAILED
                  : mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_SHARED, message->descriptor, 0);
  if (log == MAP_FAILED) {
    blind_spots_add(run->blind_spots, "cannot read the profile of %s: %s", process.program,
                    strerror(errno));
    return;
  }
  process.executable = binary_of_program(process.pid);
  profile_add_process(run->profile, &process, log, (size_t)file.st_size)->heap = heap;
}

static void read_census(ProfileRun *run, const Message *message) {
  Profile *profile = run->profile;
  profile_catch_up(profile);
  for (size_t i = profile->process_count; i-- > 0;) {
    ProcessProfile *heap = &profile->processes[i];
    if (heap->process.pid == message->sender.pid && heap->heap == HEAP_COLLECTED) {
      int error = holders_find(heap, message);
      if (error != 0 && error != ESRCH) {
        blind_spots_add(run->blind_spots, "cannot find what holds the objects of %s: %s",
                        heap->process.program, tracee_explain(error));
      }
      return;
    }
  }
}

static void on_message(void *run, const Message *message) {
  const ProfiledHeap *heap = message->bytes;
  if (message->topic == TOPIC_PROFILE && message->length == sizeof *heap &&
      *heap < PROFILED_HEAP_COUNT) {
    add_shared_log(run, message, *heap);
  } else if (message->topic == TOPIC_CENSUS) {
    read_census(run, message);
  }
}

static void on_idle(void *run) {
  profile_catch_up(((ProfileRun *)run)->profile);
}

static uint64_t nanoseconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

int profile_launch(Profile *profile, Session *session, char **argv) {
  char *path = must_find_program(argv[0]);
  g_auto(GStrv) environment = g_get_environ();
  /* A minor collection would leave old garbage marked, to be counted as live. */
  environment_add_croft_option(&environment, "gc_tracking=off");
  *profile = (Profile){.interval = session->parameter, .start = nanoseconds(CLOCK_REALTIME)};
  ProfileRun run = {profile, &session->blind_spots};
  session->library = "croft/libcroft-profile.so";
  session->context = &run;
  session->on_message = on_message;
  session->on_idle = on_idle;
  session->blind_spots.sees_collector = true;
  uint64_t start = nanoseconds(CLOCK_MONOTONIC);
  int status = session_run(session, path, argv, &environment);
  profile->duration = nanoseconds(CLOCK_MONOTONIC) - start;
  session->context = NULL;
  free(path);
  profile_finish(profile);
  return status;
}
