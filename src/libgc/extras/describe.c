#include "libgc/extras/describe.h"

#include "libgc/extras/record.h"
#include "os/message.h"

#include <gc/gc_mark.h>

/* More than the collector has kinds. */
enum { DESCRIBED_KINDS = 256 };

static GC_describe_type_fn describers[DESCRIBED_KINDS]; /* anyone, atomically */

void GC_register_describe_type_fn(int kind, GC_describe_type_fn describe) {
  if ((unsigned)kind < DESCRIBED_KINDS) {
    store_release(&describers[kind], describe);
  }
}

void libgc_describe_object(void *base, char *text, size_t size) {
  size_t cell;
  unsigned kind = (unsigned)GC_get_kind_and_size(base, &cell);
  const Record *record = record_of(base);
  size_t length = record == NULL ? text_format(text, size, "%zu bytes", cell)
                                 : text_format(text, size, "%zu bytes from %s:%d", record->size,
                                               record->file, record->line);
  GC_describe_type_fn describe = kind < DESCRIBED_KINDS ? load_acquire(&describers[kind]) : NULL;
  if (describe != NULL) {
    char name[GC_TYPE_DESCR_LEN + 1] = "";
    describe(base, name);
    text_format(text + length, size - length, ", of type %.*s", GC_TYPE_DESCR_LEN, name);
  }
}
