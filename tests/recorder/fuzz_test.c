/* The reader, under the sanitizers, on stored records whose words are changed at random.
 * FUZZ_SEED and FUZZ_RUNS make a longer run. */
#include "profile/formats.h"
#include "support/process.h"
#include "support/shell.h"
#include "why/answer.h"

/* Names and profiles last as long as the command. */
const char *__asan_default_options(void);
const char *__asan_default_options(void) {
  return "detect_leaks=0";
}

/* A stretch of the record that the reader looks at. */
typedef struct Stretch {
  uint64_t *words;
  size_t count;
  bool has_checksum; /* or else its words check themselves */
} Stretch;

static void add_stretch(GArray *stretches, const void *start, size_t size, bool has_checksum) {
  Stretch stretch = {(uint64_t *)start, size / sizeof(uint64_t), has_checksum};
  g_array_append_vals(stretches, &stretch, size != 0);
}

static GArray *stretches_of(const RecordLayout *layout) {
  GArray *stretches = g_array_new(false, false, sizeof(Stretch));
  Recorded record;
  assert_null(record_parse(layout, sizeof *layout, &record));
  const RecordHead *head = &layout->head;
  for (size_t i = 0; i < record.heap_count; i++) {
    const HeapRecord *heap = &record.heaps[i];
    add_stretch(stretches, &head->process, sizeof head->process, true);
    add_stretch(stretches, &head->updated, sizeof *head - offsetof(RecordHead, updated), false);
    add_stretch(stretches, heap->amounts, heap->stacks->len * sizeof(SiteAmount), false);
    for (guint j = 0; j < heap->readings->len; j += 1 + (heap->readings->len - j) / 4) {
      add_stretch(stretches, heap->readings->pdata[j], sizeof(RecordReading), true);
    }
    size_t section =
        (size_t)((char *)heap->amounts - (char *)layout->sections) / sizeof(RecordSection);
    const char *log = (const char *)layout->sections[section].log;
    for (size_t at = 0, size; at < checked_value(head->sections[section].log_bytes); at += size) {
      size = ((const RecordEntry *)(log + at))->size;
      add_stretch(stretches, log + at, size, true);
    }
  }
  record_clear(&record);
  return stretches;
}

static uint64_t changed(uint64_t word, uint64_t *seed) {
  uint64_t bit = UINT64_C(1) << random_below(seed, 64);
  const uint64_t choices[] = {0,        UINT64_MAX, word ^ bit, word + 8,
                              word - 8, bit,        bit - 1,    random_below(seed, 64)};
  return choices[random_below(seed, G_N_ELEMENTS(choices))];
}

/* A change that the checks do not show, as if the writer had gone wrong. Most of a reading's words
 * are leaders, so early words are chosen more often. */
static void forge(const Stretch *stretch, uint64_t *seed) {
  uint64_t *word = &stretch->words[random_below(seed, 1 + random_below(seed, stretch->count))];
  *word = stretch->has_checksum ? changed(*word, seed)
                                : checked_word(changed(checked_value(*word), seed));
  if (stretch->has_checksum) {
    stretch->words[0] = record_checksum(stretch->words, stretch->count * sizeof *word);
  }
}

static bool answer(const RecordLayout *layout, FILE *out) {
  RecordSource source = {.path = "fuzzed"};
  bool is_sound = record_parse(layout, sizeof *layout, &source.record) == NULL;
  if (is_sound) {
    Findings findings = findings_of(&source);
    g_autoptr(GPtrArray) sentences = answer_sentences(&findings);
    FOR_EACH(const char, sentence, sentences) {
      assert_true(g_utf8_validate(sentence, -1, NULL) && strpbrk(sentence, "\033\n") == NULL);
    }
    answer_print(out, &findings, sentences, 5);
    json_auto_t *json = answer_to_json(&findings, sentences);
    assert_non_null(json_object_get(json, "growth"));
    html_write(out, &(ProfileReport){findings.profile, .sentences = sentences});
  }
  record_clear(&source.record);
  return is_sound;
}

static RecordLayout *load(const char *name) {
  require_package("zstd", "command -v zstd");
  assert_status(shell("zstd -qdf \"$SOURCE\"/tests/recorder/samples/%s.croft.zst -o sample", name),
                0);
  g_autofree char *path = g_build_filename(shell_folder(), "sample", NULL);
  char *bytes = NULL;
  assert_true(g_file_get_contents(path, &bytes, NULL, NULL));
  return (RecordLayout *)bytes;
}

static uint64_t setting(const char *name, uint64_t usual) {
  return getenv(name) != NULL ? strtoull(getenv(name), NULL, 10) : usual;
}

static const char *const samples[] = {"version-1", "version-1-guard"};

TEST(a_flipped_bit_is_noticed) {
  uint64_t seed = setting("FUZZ_SEED", 1);
  RecordLayout *layout = load(samples[0]);
  g_autoptr(GArray) stretches = stretches_of(layout);
  FOR_EACH_ITEM(const Stretch, stretch, stretches) {
    for (uint64_t *word = stretch->words; word < stretch->words + stretch->count; word++) {
      uint64_t bit = UINT64_C(1) << random_below(&seed, 64);
      *word ^= bit;
      Recorded record;
      assert_non_null(record_parse(layout, sizeof *layout, &record));
      record_clear(&record);
      *word ^= bit;
    }
  }
}

TEST(a_forged_record_is_refused_or_answered) {
  uint64_t seed = setting("FUZZ_SEED", 1), runs = setting("FUZZ_RUNS", 600);
  FILE *out = fopen("/dev/null", "w");
  for (size_t i = 0; i < G_N_ELEMENTS(samples); i++) {
    g_autofree RecordLayout *layout = load(samples[i]), *original = load(samples[i]);
    g_autoptr(GArray) stretches = stretches_of(layout);
    size_t answered = 0;
    for (size_t run = 0; run < runs; run++) {
      for (size_t left = 1 + random_below(&seed, 4); left != 0; left--) {
        forge(&g_array_index(stretches, Stretch, random_below(&seed, stretches->len)), &seed);
      }
      answered += answer(layout, out);
      FOR_EACH_ITEM(const Stretch, stretch, stretches) {
        memcpy(stretch->words, (char *)original + ((char *)stretch->words - (char *)layout),
               stretch->count * sizeof(uint64_t));
      }
    }
    assert_in_range(answered, runs / 10, runs - runs / 10);
  }
  fclose(out);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_flipped_bit_is_noticed),
      cmocka_unit_test(a_forged_record_is_refused_or_answered),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
