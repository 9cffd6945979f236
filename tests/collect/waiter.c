/* Waits in every way while another thread collects. A wait that is cut short fails an assertion. */
#include "collect/client.h"

#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

enum { WAIT_MS = 30 };

static const struct timespec span = {0, WAIT_MS * 1000000L};
static sem_t done;

static void collect_until_done(void) {
  do {
    collect();
    usleep(1000);
  } while (sem_trywait(&done) != 0);
}

static void *say_done(void *scene) {
  ((void (*)(void))scene)();
  sem_post(&done);
  return NULL;
}

static pthread_t begin(void (*scene)(void)) {
  pthread_t thread;
  assert(pthread_create(&thread, NULL, say_done, scene) == 0);
  return thread;
}

static void time_out_in_every_way(void) {
  sigset_t all;
  sigfillset(&all);
  assert(usleep(WAIT_MS * 1000) == 0);
  assert(nanosleep(&span, NULL) == 0);
  assert(clock_nanosleep(CLOCK_MONOTONIC, 0, &span, NULL) == 0);
  assert(thrd_sleep(&span, NULL) == 0);
  assert(poll(NULL, 0, WAIT_MS) == 0);
  assert(ppoll(NULL, 0, &span, &all) == 0);
  assert(select(0, NULL, NULL, NULL, &(struct timeval){0, WAIT_MS * 1000L}) == 0);
  assert(pselect(0, NULL, NULL, NULL, &span, &all) == 0);
  assert(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, WAIT_MS) == 0);
  assert(epoll_pwait(epoll_create1(0), &(struct epoll_event){0}, 1, WAIT_MS, &all) == 0);
  assert(sigtimedwait(&all, NULL, &span) < 0 && errno == EAGAIN);
  assert(syscall(SYS_futex, &(int){0}, FUTEX_WAIT, 0, &span) < 0 && errno == ETIMEDOUT);
  int ends[2];
  assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, WAIT_MS * 1000L},
             sizeof(struct timeval));
  assert(read(ends[0], &(char){0}, 1) < 0 && errno == EAGAIN);
  assert(recv(ends[0], &(char){0}, 1, 0) < 0 && errno == EAGAIN);
  sem_t never;
  sem_init(&never, 0, 0);
  assert(sem_timedwait(&never, &(struct timespec){time(NULL) + 1, 0}) < 0 && errno == ETIMEDOUT);
}

static void timeouts(void) {
  begin(time_out_in_every_way);
  collect_until_done();
}

static void notified(union sigval unused) {
  (void)unused;
  say_done(time_out_in_every_way);
}

static void timeouts_in_a_thread_of_the_c_library(void) {
  timer_t timer;
  struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = notified};
  assert(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
  collect_until_done();
}

static int pipe_ends[2];
static char text[1 << 20];

static void write_all_at_once(void) {
  assert(write(pipe_ends[1], text, sizeof text) == sizeof text);
}

static void a_long_write(void) {
  assert(pipe(pipe_ends) == 0);
  begin(write_all_at_once);
  for (size_t got = 0; got < sizeof text; collect()) {
    char piece[1 << 16];
    got += (size_t)read(pipe_ends[0], piece, sizeof piece);
  }
}

/* Which the collector must not let run beside a collection. */
static void allocate_for_a_while(void) {
  char *volatile kept = strdup("kept");
  for (int i = 0; i < 200000; i++) {
    memset(malloc(5), 0, 5);
  }
  assert(strcmp(kept, "kept") == 0);
}

static sigjmp_buf escape;
static sem_t ready;

static void on_signal(int number) {
  allocate_for_a_while();
  if (number == SIGUSR2) {
    siglongjmp(escape, 1);
  }
}

static void wait_for_both_signals(void) {
  sigset_t none, both;
  sigemptyset(&none);
  sigemptyset(&both);
  sigaddset(&both, SIGUSR1);
  sigaddset(&both, SIGUSR2);
  pthread_sigmask(SIG_BLOCK, &both, NULL);
  sem_post(&ready);
  assert(sigsuspend(&none) < 0 && errno == EINTR);
  if (sigsetjmp(escape, true) == 0) {
    sem_post(&ready);
    sigsuspend(&none);
    abort();
  }
  allocate_for_a_while();
  assert(nanosleep(&span, NULL) == 0);
}

static void the_programs_own_signals(void) {
  struct sigaction action = {.sa_handler = on_signal};
  sigfillset(&action.sa_mask);
  assert(signal(SIGUSR1, action.sa_handler) == SIG_DFL);
  assert(signal(SIGUSR1, action.sa_handler) == on_signal);
  assert(sigaction(SIGUSR2, &action, NULL) == 0 && sigaction(SIGUSR2, NULL, &action) == 0);
  assert(action.sa_handler == on_signal);
  pthread_t thread = begin(wait_for_both_signals);
  for (int number = SIGUSR1; number <= SIGUSR2; number += SIGUSR2 - SIGUSR1) {
    sem_wait(&ready);
    pthread_kill(thread, number);
    for (int i = 0; i < 5; i++) {
      collect();
    }
  }
  collect_until_done();
}

static void clean_up(void *unused) {
  (void)unused;
  say_done(allocate_for_a_while);
}

static void wait_for_ever(void) {
  pthread_cleanup_push(clean_up, NULL);
  sem_post(&ready);
  pause();
  pthread_cleanup_pop(false);
  abort();
}

static void cancellation(void) {
  pthread_t thread = begin(wait_for_ever);
  sem_wait(&ready);
  collect();
  pthread_cancel(thread);
  collect_until_done();
  pthread_join(thread, NULL);
}

int main(int count, char **words) {
  static const Scene scenes[] = {SCENE(timeouts), SCENE(timeouts_in_a_thread_of_the_c_library),
                                 SCENE(a_long_write), SCENE(the_programs_own_signals),
                                 SCENE(cancellation)};
  sem_init(&done, 0, 0);
  sem_init(&ready, 0, 0);
  return count == 2 ? play(scenes, COUNT_OF(scenes), words[1]) : 2;
}
