/* Pages that the kernel writes to behind write tracking's back, and the files that tell of them. */
#include "graph.h"

#include <grp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

/* As much of io_uring's ABI as one read takes. */
typedef struct RingSetup {
  uint32_t submissions, completions, unused[8];
  struct {
    uint32_t head, tail, mask, entries, flags, dropped, array, unused[3];
  } submitted;
  uint32_t completed[10];
} RingSetup;

typedef struct RingRequest {
  uint8_t operation, flags;
  uint16_t priority;
  int32_t descriptor;
  uint64_t offset, address;
  uint32_t length, unused[9];
} RingRequest;

enum { SETUP = 425, ENTER = 426, REGISTER = 427, REGISTER_BUFFERS = 0, UNREGISTER_BUFFERS = 1 };
enum { READ_FIXED = 4, WAIT = 1, REQUESTS_OFFSET = 0x10000000, SLOTS = 256 };

static int ring, ends[2];
static uint32_t *tail;
static RingRequest *request;
static void **volatile inbox;

static void pin_the_inbox(void) {
  RingSetup setup = {0};
  struct iovec buffer = {inbox, SLOTS * sizeof *inbox};
  ring = (int)syscall(SETUP, 1, &setup);
  if (ring < 0 || syscall(REGISTER, ring, REGISTER_BUFFERS, &buffer, 1) != 0) {
    skip_because("io_uring is not available");
  }
  char *queue = mmap(NULL, 4 * KIB, PROT_READ | PROT_WRITE, MAP_SHARED, ring, 0);
  request = mmap(NULL, sizeof *request, PROT_READ | PROT_WRITE, MAP_SHARED, ring, REQUESTS_OFFSET);
  tail = (uint32_t *)(queue + setup.submitted.tail);
  assert_int_equal(pipe(ends), 0);
}

static NOINLINE void post(size_t slot, void **link) {
  *link = GC_malloc(40);
  GC_general_register_disappearing_link(link, *link);
  assert_int_equal(write(ends[1], link, sizeof *link), sizeof *link);
  *request = (RingRequest){READ_FIXED, .descriptor = ends[0], .address = (uintptr_t)(inbox + slot),
                           .length = sizeof *link};
  __atomic_add_fetch(tail, 1, __ATOMIC_RELEASE);
  assert_int_equal(syscall(ENTER, ring, 1, 1, WAIT, NULL, 0), 1);
  assert_ptr_equal(inbox[slot], *link);
}

static void receive_letters(void) {
  void **links = calloc(SLOTS, sizeof *links);
  inbox = GC_malloc(64 * KIB);
  make_graph();
  GC_set_time_limit(1); /* or a fast machine would mark it all in one pause */
  pin_the_inbox();
  for (size_t slot = 0; slot < SLOTS; slot++) {
    post(slot, &links[slot]);
    scrub_stack();
    make_ballast(128 * KIB);
  }
  collect_by_allocating();
  for (size_t slot = 0; slot < SLOTS; slot++) {
    assert_ptr_equal(links[slot], inbox[slot]);
  }
}

GC_TEST(pointers_that_arrive_through_pinned_pages_are_seen, TRACKED | PROTECTED) {
  receive_letters();
  assert_true(count_in_errors("pinned pages") > 0);
  assert_int_equal(syscall(REGISTER, ring, UNREGISTER_BUFFERS, NULL, 0), 0);
  size_t before = partial_collections();
  begin_a_cycle();
  exercise_graph(4);
  assert_true(partial_collections() > before);
}

/* The kernel accounts for a privileged process's pins in another way. */
GC_TEST(also_in_a_process_without_privileges, GENERATIONAL | SLICED) {
  if (getuid() == 0 && (setuid(1) != 0 || prctl(PR_SET_DUMPABLE, 1) != 0)) {
    skip_because("there is no other user to be");
  }
  receive_letters();
}

GC_TEST(a_user_in_hundreds_of_groups_has_tracking_like_any_other, SLICED) {
  gid_t groups[1000];
  for (size_t i = 0; i < 1000; i++) {
    groups[i] = 1500000000 + (gid_t)i;
  }
  unsetenv("CROFT_OPTIONS");
  if (process_status("Seccomp:") != 0 || setgroups(1000, groups) != 0) {
    skip_because("groups cannot be set, or there is a filter");
  }
  make_graph();
  begin_a_cycle();
  exercise_graph(2);
  assert_true(partial_collections() > 0);
}
