/* A threaded server with a slow leak, for docs/growing.md. It makes up its own requests, and ends
   after ten minutes. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WORKERS = 4, CACHED_PAGES = 2048, PAGE_BYTES = 6000, RECENT_REPLIES = 128 };

typedef struct Session {
  char user[32];
  char state[160];
} Session;

static char *pages[CACHED_PAGES];

static __attribute__((noinline)) void load_pages(void) {
  for (size_t i = 0; i < CACHED_PAGES; i++) {
    pages[i] = malloc(PAGE_BYTES);
    memset(pages[i], 'a' + (int)(i % 26), PAGE_BYTES);
  }
}

static __attribute__((noinline)) Session *open_session(unsigned request) {
  Session *session = calloc(1, sizeof *session);
  snprintf(session->user, sizeof session->user, "user%u", request % 1000);
  return session;
}

static __attribute__((noinline)) char *render_reply(const Session *session, unsigned request) {
  size_t size = 1000 + request % 4000;
  char *reply = malloc(size);
  snprintf(reply, size, "%s: %.*s", session->user, (int)size - 100, pages[request % CACHED_PAGES]);
  return reply;
}

static __attribute__((noinline)) char *handle_request(unsigned request) {
  Session *session = open_session(request);
  if (request % 4 == 0) {
    return strdup("not modified"); /* The leak: the session is not freed. */
  }
  char *reply = render_reply(session, request);
  free(session);
  return reply;
}

static void *serve(void *seed) {
  char *recent[RECENT_REPLIES] = {NULL};
  for (size_t served = 0;; served++) {
    free(recent[served % RECENT_REPLIES]);
    recent[served % RECENT_REPLIES] = handle_request((unsigned)rand_r(seed));
    usleep(500);
  }
  return NULL;
}

int main(void) {
  static unsigned seeds[WORKERS] = {1, 2, 3, 4};
  load_pages();
  for (size_t i = 0; i < WORKERS; i++) {
    pthread_t worker;
    pthread_create(&worker, NULL, serve, &seeds[i]);
  }
  sleep(600);
  return 0;
}
