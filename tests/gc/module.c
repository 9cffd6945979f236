/* A library that the tests load and unload, with places to keep pointers in. */
static void *statics[64];
static __thread void *thread_locals[64];

void **module_statics(void) {
  return statics;
}

void **module_thread_locals(void) {
  return thread_locals;
}
