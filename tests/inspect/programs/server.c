/* Loses memory, and has its parent search it again and again while its threads allocate and take
 * signals. No signal may go astray, and no wait may be cut short. */
#include "scenario.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static int own_signal, unexpected, received, stopping;

static void count(int number) {
  __atomic_add_fetch(number == own_signal ? &received : &unexpected, 1, __ATOMIC_RELAXED);
}

static void *work(void *unused) {
  long sent = 0;
  while (!__atomic_load_n(&stopping, __ATOMIC_RELAXED)) {
    for (size_t size = 1; size < 200; size += 20) {
      free(realloc(malloc(size), 2 * size));
    }
    sent += pthread_kill(pthread_self(), own_signal) == 0;
  }
  return (char *)unused + sent;
}

static FRAME void *handle_request(void *unused) {
  *(volatile char *)malloc(1234) = 1;
  return unused;
}

int main(void) {
  own_signal = SIGRTMIN;
  for (int number = 1; number <= SIGRTMAX; number++) {
    signal(number, count);
  }
  pthread_t threads[2], handler;
  for (int i = 0; i < 2; i++) {
    pthread_create(&threads[i], NULL, work, NULL);
  }
  pthread_create(&handler, NULL, handle_request, NULL);
  pthread_join(handler, NULL);
  for (int i = 0; i < 20; i++) {
    unlink("report.json");
    kill(getppid(), SIGUSR1);
    while (access("report.json", F_OK) != 0) {
      REQUIRE(poll(NULL, 0, 2) == 0);
    }
  }
  __atomic_store_n(&stopping, 1, __ATOMIC_RELAXED);
  long sent = 0;
  for (int i = 0; i < 2; i++) {
    void *result;
    pthread_join(threads[i], &result);
    sent += (long)result;
  }
  REQUIRE(unexpected == 0 && received == sent);
  puts("undisturbed");
}
