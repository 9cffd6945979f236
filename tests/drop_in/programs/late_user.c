/* A library that opens the plug-in before main, and uses it after all destructors have run. */
#include <dlfcn.h>
#include <stddef.h>
#include <stdio.h>

static void (*work)(size_t);

__attribute__((constructor)) static void begin(void) {
  work = dlsym(dlopen(PLUGIN, RTLD_NOW), "work");
  work(100000);
}

/* The C library calls this as it flushes streams, after all destructors. */
static ssize_t write_at_exit(void *unused, const char *text, size_t size) {
  (void)unused;
  work(100000);
  return dprintf(1, "%.*s", (int)size, text);
}

__attribute__((destructor)) static void end(void) {
  fputs("done", fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_at_exit}));
}
