/* A library whose fork handlers, registered as it loads, take a lock that is held around malloc. */
#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock(void) {
  pthread_mutex_lock(&mutex);
}

static void unlock(void) {
  pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void start(void) {
  pthread_atfork(lock, unlock, unlock);
}

void allocate_under_lock(void) {
  lock();
  for (int i = 0; i < 100; i++) {
    free(malloc(100000));
  }
  unlock();
}
