/* Reading Croft's own format. */

#include "trace/format.h"
#include "trace/ledger.h"

#include <glib.h>
#include <inttypes.h>

typedef struct Decoder {
  const uint8_t *next, *end;
  bool ran_out;
  const char *problem;
  uint64_t process, thread;
  uint64_t newest, last_distant; /* block numbers */
  char name[TRACE_MAX_NAME + 1];
} Decoder;

static uint8_t take_byte(Decoder *decoder) {
  if (decoder->next == decoder->end) {
    decoder->ran_out = true;
    return 0;
  }
  return *decoder->next++;
}

static uint64_t take_number(Decoder *decoder) {
  uint64_t number = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    uint8_t byte = take_byte(decoder);
    number |= (uint64_t)(byte & 0x7f) << shift;
    if (byte < (shift == 63 ? 2 : 0x80)) {
      return number;
    }
  }
  decoder->problem = "a number of more than 64 bits";
  return 0;
}

static uint64_t take_reference(Decoder *decoder) {
  uint64_t code = take_number(decoder);
  if (code == 0) {
    return 0;
  }
  uint64_t block = decoder->newest + 1 - code;
  if (code > FORMAT_RECENT) {
    uint64_t zigzag = code - FORMAT_RECENT - 1;
    block = decoder->last_distant += zigzag >> 1 ^ -(zigzag & 1);
  }
  if (block == 0 || block > decoder->newest) {
    decoder->problem = "a reference to a block that does not exist";
  }
  return block;
}

static void take_name(Decoder *decoder) {
  uint64_t length = take_number(decoder);
  if (length > TRACE_MAX_NAME) {
    decoder->problem = "a name of more than 63 bytes";
    length = 0;
  }
  for (size_t i = 0; i < length; i++) {
    decoder->name[i] = (char)take_byte(decoder);
  }
  decoder->name[length] = '\0';
}

/* True if the record is a call. */
static bool take_record(Decoder *decoder, uint8_t tag, TraceCall *call) {
  if (tag == TAG_THREAD) {
    decoder->process = take_number(decoder);
    decoder->thread = take_number(decoder);
    return false;
  }
  if (tag < TAG_START || tag > TAG_FAILED) {
    decoder->problem = "a record of no known kind";
    return false;
  }
  CallKind kind = tag == TAG_START ? CALL_START : tag == TAG_EXIT ? CALL_EXIT : tag - TAG_MALLOC;
  *call = (TraceCall){kind, .thread = decoder->thread, .name = decoder->name};
  call->process = kind >= CALL_START ? take_number(decoder) : decoder->process;
  if (kind == CALL_START) {
    call->pid = take_number(decoder);
    take_name(decoder);
  } else if (kind == CALL_ALIGNED) {
    uint64_t alignment_log = take_number(decoder);
    call->alignment_log = (uint8_t)MIN(alignment_log, UINT8_MAX);
  } else if (kind == CALL_REALLOC || kind == CALL_FREE) {
    call->old_block = take_reference(decoder);
  }
  if (kind <= CALL_REALLOC) {
    call->size = take_number(decoder);
    call->block = ++decoder->newest;
  }
  return true;
}

static void look_ahead(Decoder *decoder, ByteSource *source) {
  if (source->end - source->next < FORMAT_MAX_RECORD) {
    source_fill(source, FORMAT_MAX_RECORD);
  }
  decoder->next = source->next;
  decoder->end = source->end;
}

/* Returns NULL, or what is wrong with the record at which it leaves the source. */
static const char *read_records(Decoder *decoder, ByteSource *source, Ledger *ledger) {
  for (;;) {
    source->next = decoder->next;
    look_ahead(decoder, source);
    uint8_t tag = take_byte(decoder);
    if (tag == TAG_END) {
      source->next = decoder->next;
      return source_fill(source, 1) == 0 ? NULL : "data after the end of the trace";
    }
    TraceCall call;
    bool is_call = take_record(decoder, tag, &call);
    if (decoder->ran_out) {
      return NULL;
    }
    if (is_call && decoder->problem == NULL) {
      decoder->problem = ledger_enter(ledger, &call);
    }
    if (decoder->problem != NULL) {
      return decoder->problem;
    }
  }
}

void decoder_read(ByteSource *source, Ledger *ledger, Trace *trace) {
  Decoder decoder = {0};
  trace->format = "croft";
  source->next += FORMAT_MAGIC_LENGTH;
  look_ahead(&decoder, source);
  uint8_t version = take_byte(&decoder);
  if (version != FORMAT_VERSION && !decoder.ran_out) {
    snprintf(trace->error, sizeof trace->error,
             "offset %d: this trace is of version %u, and this croft reads only version %d",
             FORMAT_MAGIC_LENGTH, version, FORMAT_VERSION);
    return;
  }
  const char *problem = read_records(&decoder, source, ledger);
  trace->cut_off = decoder.ran_out;
  if (problem != NULL) {
    snprintf(trace->error, sizeof trace->error, "offset %" PRIu64 " of the uncompressed trace: %s",
             source_offset(source), problem);
  }
}
