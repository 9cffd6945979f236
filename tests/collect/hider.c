/* Keeps its only pointers to blocks in odd places. Says how many of them survive collections, and
   whether blocks that it has really lost are freed meanwhile. */
#include "collect/client.h"

#include <aio.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <mqueue.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { COUNT = 32, SIZE = 80, PAGE = 4096, CANNOT_BE_TRIED = 77 };

/* Complemented, so that they keep nothing. */
static uintptr_t hidden[COUNT], lost[COUNT];

static void *note(uintptr_t *record, void *block) {
  *record = ~(uintptr_t)block;
  return block;
}

static void *block(size_t index) {
  return note(&hidden[index], malloc(SIZE));
}

static int count_alive(const uintptr_t *records) {
  void *(*base_of)(uintptr_t) = dlsym(RTLD_DEFAULT, "GC_base");
  int alive = 0;
  for (size_t i = 0; i < COUNT; i++) {
    alive += base_of(~records[i]) != NULL;
  }
  return alive;
}

static __attribute__((noinline)) void lose(void) {
  for (size_t i = 0; i < COUNT; i++) {
    note(&lost[i], malloc(SIZE));
  }
}

static void judge(void) {
  lose();
  collect();
  collect();
  printf("kept %d, %s\n", count_alive(hidden),
         count_alive(lost) < COUNT / 2 ? "collecting" : "not collecting");
  fflush(stdout);
}

static void require(bool possible) {
  if (!possible) {
    exit(CANNOT_BE_TRIED);
  }
}

static char *scatter(char *place, size_t stride) {
  for (size_t i = 0; i < COUNT; i++) {
    void *pointer = block(i);
    memcpy(place + i * stride, &pointer, sizeof pointer);
  }
  return place;
}

static char *map(size_t size, int sharing) {
  return mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
}

static char *volatile root;

static void packed_in_a_block(void) {
  root = scatter(malloc((COUNT - 1) * 9 + 8), 9);
}

static void packed_at_the_ends_of_small_blocks(void) {
  static char *volatile holders[COUNT];
  for (size_t i = 0; i < COUNT; i++) {
    void *pointer = block(i);
    holders[i] = malloc(i + sizeof pointer);
    memcpy(holders[i] + i, &pointer, sizeof pointer);
  }
}

static void packed_in_static_data(void) {
  static char data[COUNT * 11];
  scatter(data, 11);
}

/* The search copies a mapping in pieces, whose ends these straddle. */
static void packed_across_pages(void) {
  enum { STRIDE = 64 << 10 };
  char *pages = memset(map((COUNT + 1) * STRIDE, MAP_PRIVATE), 1, (COUNT + 1) * STRIDE);
  mprotect(pages, PAGE, PROT_NONE);
  scatter(pages + PAGE + STRIDE - 3, STRIDE);
}

static void in_generated_code(void) {
  mprotect(scatter(map(PAGE, MAP_PRIVATE) + 2, 10) - 2, PAGE, PROT_READ | PROT_EXEC);
}

static void in_a_protected_mapping(void) {
  mprotect(scatter(map(PAGE, MAP_PRIVATE), 8), PAGE, PROT_NONE);
}

static void in_a_protected_block(void) {
  root = scatter(aligned_alloc(PAGE, 3 * PAGE), 3 * PAGE / COUNT);
  assert(mprotect(root + PAGE, PAGE, PROT_NONE) == 0);
}

static void in_shared_memory_across_a_fork(void) {
  scatter(map(COUNT * PAGE, MAP_SHARED), PAGE);
  if (fork() != 0) {
    wait(NULL);
    exit(0);
  }
}

/* The number that each entry was added under is soon used again. */
static void in_epoll(void) {
  int set = epoll_create1(0);
  for (size_t i = 0; i < COUNT; i++) {
    int file = eventfd(0, 0);
    assert(epoll_ctl(set, EPOLL_CTL_ADD, file, &(struct epoll_event){.data.ptr = block(i)}) == 0);
    assert(dup(file) >= 0 && close(file) == 0);
  }
}

static timer_t timers[COUNT];

static void in_timers(void) {
  for (size_t i = 0; i < COUNT; i++) {
    struct sigevent event = {.sigev_value.sival_ptr = block(i), .sigev_signo = SIGRTMIN};
    assert((i % 2 ? timer_create(CLOCK_MONOTONIC, &event, &timers[i])
                  : syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timers[i])) == 0);
  }
}

static void in_deleted_timers(void) {
  in_timers();
  for (size_t i = 0; i < COUNT; i++) {
    assert(timer_delete(timers[i]) == 0);
  }
}

static void in_message_queues(void) {
  char name[32];
  snprintf(name, sizeof name, "/hider-%d", (int)getpid());
  for (size_t i = 0; i < COUNT; i++) {
    mqd_t queue = mq_open(name, O_CREAT, 0600, &(struct mq_attr){.mq_maxmsg = 1, .mq_msgsize = 1});
    require(queue >= 0 && mq_unlink(name) == 0);
    struct sigevent event = {.sigev_value.sival_ptr = block(i), .sigev_signo = SIGRTMIN};
    assert(mq_notify(queue, &event) == 0);
  }
}

static void block_signal(void) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGRTMIN);
  sigprocmask(SIG_BLOCK, &set, NULL);
}

static void in_timers_that_have_fired(void) {
  block_signal();
  in_timers();
  for (size_t i = 0; i < COUNT; i++) {
    timer_settime(timers[i], 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
  }
  raise(SIGRTMIN);
}

static void in_signals_of_finished_requests(void) {
  block_signal();
  static struct aiocb64 request;
  int file = open("/proc/self/exe", O_RDONLY);
  for (size_t i = 0; i < COUNT; i++) {
    request = (struct aiocb64){.aio_fildes = file, .aio_buf = &(char){0}, .aio_nbytes = 1};
    request.aio_sigevent =
        (struct sigevent){.sigev_value.sival_ptr = block(i), .sigev_signo = SIGRTMIN};
    assert(aio_read64(&request) == 0);
    while (aio_error64(&request) != 0) {
      aio_suspend64(&(const struct aiocb64 *){&request}, 1, NULL);
    }
  }
}

static void in_queued_signals(void) {
  block_signal();
  for (size_t i = 0; i < COUNT; i++) {
    assert(sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_ptr = block(i)}) == 0);
  }
}

static aio_context_t ring;

static void in_kernel_requests(void) {
  require(syscall(SYS_io_setup, COUNT, &ring) == 0);
  int file = open("/proc/self/exe", O_RDONLY);
  for (size_t i = 0; i < COUNT; i += 2) {
    struct iocb request = {.aio_data = (uintptr_t)block(i),
                           .aio_fildes = (uint32_t)file,
                           .aio_buf = (uintptr_t)block(i + 1),
                           .aio_nbytes = SIZE};
    assert(syscall(SYS_io_submit, ring, 1, &(struct iocb *){&request}) == 1);
  }
}

static void in_reaped_requests(void) {
  in_kernel_requests();
  struct io_event events[COUNT / 2];
  assert(syscall(SYS_io_getevents, ring, COUNT / 2, COUNT / 2, events, NULL) == COUNT / 2);
}

static void in_posix_requests(void) {
  int ends[2];
  assert(pipe(ends) == 0);
  for (size_t i = 0; i < COUNT; i++) {
    struct aiocb *request = calloc(1, sizeof *request);
    *request = (struct aiocb){.aio_fildes = ends[0], .aio_buf = block(i), .aio_nbytes = SIZE};
    request->aio_sigevent.sigev_notify = SIGEV_NONE;
    assert(aio_read(request) == 0);
  }
}

static void in_a_signal_stack(void) {
  char *stack = scatter(malloc(1 << 20), 8);
  assert(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = 1 << 20}, NULL) == 0);
}

static sem_t started;
static char *volatile far_place;

/* The pointer is never in both places, and mostly in neither. */
static void juggle(union sigval unused) {
  (void)unused;
  char *volatile *places[] = {&root, (char *volatile *)far_place};
  sem_post(&started);
  for (int from = 0;; from = !from) {
    char *held = __atomic_exchange_n(places[from], NULL, __ATOMIC_RELAXED);
    for (int i = 0; i < 1000; i++) {
      __asm__ volatile("" : "+r"(held));
    }
    *places[!from] = held;
  }
}

static void in_a_thread_of_the_c_library(void) {
  root = scatter(malloc(COUNT * 8), 8);
  far_place = map(PAGE, MAP_PRIVATE);
  struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = juggle};
  assert(timer_create(CLOCK_MONOTONIC, &event, timers) == 0);
  timer_settime(timers[0], 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
  sem_wait(&started);
  assert(setuid(getuid()) == 0); /* which signals every thread */
}

static void *wait_with_buffer(void *source) {
  char *buffer = scatter(malloc(COUNT * 8), 8);
  sem_post(&started);
  return (void *)read((int)(intptr_t)source, buffer, 1);
}

static void in_the_arguments_of_a_wait(void) {
  int ends[2];
  assert(pipe(ends) == 0);
  pthread_create(&(pthread_t){0}, NULL, wait_with_buffer, (void *)(intptr_t)ends[0]);
  sem_wait(&started);
}

static void nowhere(void) {
  for (size_t i = 0; i < COUNT; i++) {
    block(i);
  }
}

static void behind_io_uring(void) {
  nowhere();
  require(syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0}) >= 0);
}

static int share_memory(void *unused) {
  return unused != NULL;
}

static void behind_clone(void) {
  nowhere();
  int child =
      clone(share_memory, map(16 * PAGE, MAP_PRIVATE) + 16 * PAGE, CLONE_VM | SIGCHLD, NULL);
  assert(wait(NULL) == child);
}

static void behind_a_library(void) {
  nowhere();
  assert(dlopen("libfontconfig.so.1", RTLD_NOW) != NULL);
}

static void behind_clone_with_nobody_to_tell(void) {
  int ends[2];
  assert(pipe(ends) == 0 && close(ends[0]) == 0 && dup2(ends[1], STDERR_FILENO) >= 0);
  behind_clone();
}

/* The filter kills for opening a file, as a collection does. */
static void behind_a_sandbox(void) {
  nowhere();
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_openat, 0, 1),
      BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
          prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}) == 0);
  for (int i = 0; i < 50000; i++) {
    root = malloc(1000);
  }
  printf("kept %d,\n", count_alive(hidden));
  exit(0);
}

int main(int count, char **words) {
  static const Scene scenes[] = {SCENE(packed_in_a_block),
                                 SCENE(packed_at_the_ends_of_small_blocks),
                                 SCENE(packed_in_static_data),
                                 SCENE(packed_across_pages),
                                 SCENE(in_generated_code),
                                 SCENE(in_a_protected_mapping),
                                 SCENE(in_a_protected_block),
                                 SCENE(in_shared_memory_across_a_fork),
                                 SCENE(in_epoll),
                                 SCENE(in_timers),
                                 SCENE(in_deleted_timers),
                                 SCENE(in_message_queues),
                                 SCENE(in_queued_signals),
                                 SCENE(in_timers_that_have_fired),
                                 SCENE(in_signals_of_finished_requests),
                                 SCENE(in_kernel_requests),
                                 SCENE(in_reaped_requests),
                                 SCENE(in_posix_requests),
                                 SCENE(in_a_signal_stack),
                                 SCENE(in_a_thread_of_the_c_library),
                                 SCENE(in_the_arguments_of_a_wait),
                                 SCENE(nowhere),
                                 SCENE(behind_io_uring),
                                 SCENE(behind_clone),
                                 SCENE(behind_a_library),
                                 SCENE(behind_clone_with_nobody_to_tell),
                                 SCENE(behind_a_sandbox)};
  sem_init(&started, 0, 0);
  assert(count == 2 && play(scenes, COUNT_OF(scenes), words[1]) == 0);
  judge();
}
