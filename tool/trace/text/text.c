/* Reading other tools' traces: cutting text into lines, and telling whose they are. */

#include "trace/ledger.h"
#include "trace/text/dialect.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
  /* The format is judged by this much text at a time: the longest line, and its ending. */
  SAMPLE_SIZE = TRACE_MAX_LINE + 2,
  /* A program may print this much before its trace starts. */
  MAX_PREAMBLE = 16 << 20,
  /* Without a signature it takes this many calls, or one line in as many, to make a trace. */
  CONVINCING_CALLS = 16,
};
_Static_assert((int)SAMPLE_SIZE <= (int)SOURCE_CAPACITY, "a sample must fit in the source");

/* On a tie the earlier one wins. */
static const Dialect *const dialects[] = {&mtrace_dialect,    &malloc_lab_dialect,
                                          &logalloc_dialect,  &csri_dialect,
                                          &heaptrack_dialect, &heaptrack_raw_dialect};

typedef struct Reader {
  ByteSource *source;
  Trace *trace;
  uint64_t line_number; /* of the last line taken */
  bool is_unfinished;   /* that line has no ending */
} Reader;

/* Takes a line that ends in LF, CRLF or CR. Only at the end of the file may it have no ending. */
static bool split_line(Line *text, bool ends_file, Line *line) {
  const char *end = text->next;
  while (end != text->end && *end != '\n' && *end != '\r') {
    end++;
  }
  bool may_continue = end == text->end || (*end == '\r' && end + 1 == text->end);
  if (text->next == text->end || (may_continue && !ends_file)) {
    return false;
  }
  *line = (Line){text->next, end};
  bool is_crlf = !may_continue && end[0] == '\r' && end[1] == '\n';
  text->next = end == text->end ? end : end + 1 + is_crlf;
  return true;
}

static Line text_at_hand(const ByteSource *source) {
  return (Line){(const char *)source->next, (const char *)source->end};
}

static bool refuse(Reader *reader, const char *problem) {
  snprintf(reader->trace->error, sizeof reader->trace->error, "line %" PRIu64 ": %s",
           reader->line_number, problem);
  return false;
}

/* False at the end of the file, and on an error. */
static bool take_line(Reader *reader, Line *line) {
  ByteSource *source = reader->source;
  Line text = text_at_hand(source);
  bool is_split = split_line(&text, source->ended, line);
  if (!is_split) {
    if (source_fill(source, SAMPLE_SIZE) == 0) {
      return false;
    }
    text = text_at_hand(source);
    is_split = split_line(&text, source->ended, line);
  }
  reader->line_number++;
  if (!is_split || line->end - line->next > TRACE_MAX_LINE) {
    return refuse(reader, "this line is longer than the limit of 1 MiB");
  }
  reader->is_unfinished = line->end == text.next;
  source->next = (const uint8_t *)text.next;
  *line = line_trim(*line);
  return true;
}

static void skip_line(Reader *reader) {
  if (reader->trace->skipped_lines++ == 0) {
    reader->trace->first_skipped_line = reader->line_number;
  }
}

static ParseState state_new(void) {
  return (ParseState){.starts = map_new(),
                      .ends = map_new(),
                      .kind_sizes = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
}

static void state_free(ParseState *state) {
  g_array_unref(state->kind_sizes);
  g_hash_table_unref(state->starts);
  g_hash_table_unref(state->ends);
}

/* How well the text at hand fits the dialect; 0 if it could be chance. */
static uint64_t score(const Dialect *dialect, const ByteSource *source) {
  uint64_t lines = 0, signatures = 0, calls = 0, allocations = 0;
  ParseState state = state_new();
  Line text = text_at_hand(source);
  for (Line line; split_line(&text, source->ended, &line);) {
    line = line_trim(line);
    if (line.next != line.end) {
      TraceCall call = {0};
      LineKind meaning = dialect->parse(line, &state, &call);
      lines++;
      signatures += meaning == LINE_SIGNATURE;
      calls += meaning == LINE_CALL;
      allocations += meaning == LINE_CALL && call.kind != CALL_FREE;
    }
  }
  state_free(&state);
  bool has_many_calls = calls >= CONVINCING_CALLS || calls * CONVINCING_CALLS >= lines;
  return signatures > 0 || (allocations > 0 && has_many_calls) ? signatures + calls : 0;
}

static const Dialect *best_dialect(const ByteSource *source) {
  const Dialect *best = NULL;
  uint64_t best_score = 0;
  for (size_t i = 0; i < G_N_ELEMENTS(dialects); i++) {
    uint64_t points = score(dialects[i], source);
    if (points > best_score) {
      best = dialects[i];
      best_score = points;
    }
  }
  return best;
}

/* Skips text until some of it fits a dialect. Each sample overlaps half of the one before, so that
 * a trace is not missed, or its first lines lost, by starting near the end of one. */
static const Dialect *recognise(Reader *reader) {
  ByteSource *source = reader->source;
  while (source_fill(source, SAMPLE_SIZE) > 0 && source_offset(source) < MAX_PREAMBLE) {
    const Dialect *dialect = best_dialect(source);
    if (dialect != NULL) {
      return dialect;
    }
    uint64_t until = source->ended ? UINT64_MAX : source_offset(source) + SAMPLE_SIZE / 2;
    for (Line line; source_offset(source) < until && take_line(reader, &line);) {
      if (line.next != line.end) {
        skip_line(reader);
      }
    }
    if (reader->trace->error[0] != '\0') {
      return NULL;
    }
  }
  if (reader->trace->skipped_lines == 0) {
    snprintf(reader->trace->error, sizeof reader->trace->error, "offset %" PRIu64 ": %s",
             source_offset(source),
             source->cut_off ? "the file is cut off before its first call" : "the file is empty");
  } else {
    snprintf(reader->trace->error, sizeof reader->trace->error,
             "this is not a trace: from line 1 to line %" PRIu64 " it is in none of the formats of "
             "croft record, mtrace, heaptrack, the malloc lab, logalloc and CSRI malloc, as UTF-8 "
             "text (convert UTF-16 with iconv)",
             reader->line_number);
  }
  return NULL;
}

static bool enter_line(Reader *reader, const Dialect *dialect, ParseState *state, Ledger *ledger,
                       Line line) {
  /* What remains of a line may look whole, so one that is known to be cut is not believed. */
  bool is_cut = reader->is_unfinished && reader->source->cut_off;
  TraceCall call = {0};
  LineKind meaning = is_cut ? LINE_FOREIGN : dialect->parse(line, state, &call);
  if (meaning == LINE_FOREIGN) {
    skip_line(reader);
    reader->trace->cut_off |= reader->is_unfinished;
  }
  const char *problem = meaning == LINE_CALL ? ledger_enter(ledger, &call) : state->problem;
  return problem == NULL || refuse(reader, problem);
}

void text_read(ByteSource *source, Ledger *ledger, Trace *trace) {
  Reader reader = {.source = source, .trace = trace};
  const Dialect *dialect = recognise(&reader);
  if (dialect == NULL) {
    return;
  }
  trace->format = dialect->name;
  trace->caveat = dialect->caveat;
  ParseState state = state_new();
  for (Line line; take_line(&reader, &line);) {
    if (line.next != line.end && !enter_line(&reader, dialect, &state, ledger, line)) {
      break;
    }
  }
  trace->cut_off |= state.is_resizing;
  state_free(&state);
}
