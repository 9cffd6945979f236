/* libgc's own printf calls, which a few clients declare for themselves, and its dumps. */
#include "libgc/internal.h"
#include "os/message.h"

#include <gc/gc.h>
#include <stdio.h>
#include <unistd.h>

GC_API PRINTF_LIKE(1) void GC_printf(const char *format, ...);
GC_API PRINTF_LIKE(1) void GC_err_printf(const char *format, ...);
GC_API PRINTF_LIKE(1) void GC_log_printf(const char *format, ...);

/* The format is the client's, so it may use all that the C library knows. */
static void print_to(int descriptor, const char *format, va_list arguments) {
  char text[MESSAGE_MAX];
  int length = vsnprintf(text, sizeof text, format, arguments);
  if (length > 0) {
    text_write(descriptor, text, min_size((size_t)length, sizeof text - 1));
  }
}

void GC_printf(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_to(STDOUT_FILENO, format, arguments);
  va_end(arguments);
}

void GC_err_printf(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_to(STDERR_FILENO, format, arguments);
  va_end(arguments);
}

void GC_log_printf(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_to(libgc_log_fd(), format, arguments);
  va_end(arguments);
}

/* Clients call this from a debugger, or with the lock held, so it takes none. */
void GC_dump_named(const char *title) {
  struct GC_prof_stats_s stats;
  GC_get_prof_stats_unsafe(&stats, sizeof stats);
  GC_log_printf("croft: %s after %lu collections: %lu bytes, %lu of them free and %lu given back; "
                "%lu allocated since the last\n",
                title != NULL ? title : "the heap", stats.gc_no, stats.heapsize_full,
                stats.free_bytes_full, stats.unmapped_bytes, stats.bytes_allocd_since_gc);
}

void GC_dump(void) {
  GC_dump_named(NULL);
}
