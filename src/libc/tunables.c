#include "libc/tunables.h"

#include "os/message.h"
#include "os/options.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* mallopt's numbers, and one for a setting that only GLIBC_TUNABLES has. */
typedef enum Tunable {
  TRIM_THRESHOLD = -1,
  TOP_PAD = -2,
  MMAP_THRESHOLD = -3,
  MMAP_MAX = -4,
  PERTURB = -6,
  ARENA_MAX = -8,
  HUGETLB = -100,
} Tunable;

/* glibc's default for both thresholds and for the pad. */
#define GLIBC_DEFAULT (128 * KIB)

/* Two of glibc's settings make one option, in whichever order they come. Anyone, atomically. */
static size_t trim_threshold = OPTION_AUTO, top_pad, mmap_threshold = OPTION_AUTO;
static bool may_map = true;

/* glibc keeps the pad when it trims. One of the usual size says nothing about keeping memory. */
static void update_retain(void) {
  size_t threshold = load_relaxed(&trim_threshold), pad = load_relaxed(&top_pad);
  if (threshold != OPTION_AUTO || pad > GLIBC_DEFAULT) {
    store_relaxed(&options.retain, max_size(threshold != OPTION_AUTO ? threshold : 0, pad));
  }
}

static void update_mmap_threshold(void) {
  size_t size = load_relaxed(&may_map) ? load_relaxed(&mmap_threshold) : PTRDIFF_MAX;
  store_relaxed(&options.mmap_threshold, size);
}

/* A negative value stands for a very large one, as it does in glibc. */
static void set(Tunable tunable, long value) {
  size_t size = value >= 0 ? (size_t)value : PTRDIFF_MAX;
  if (tunable == TRIM_THRESHOLD || tunable == TOP_PAD) {
    store_relaxed(tunable == TOP_PAD ? &top_pad : &trim_threshold, size);
    update_retain();
  } else if (tunable == MMAP_THRESHOLD) {
    store_relaxed(&mmap_threshold, size);
    update_mmap_threshold();
  } else if (tunable == MMAP_MAX) {
    store_relaxed(&may_map, value > 0);
    update_mmap_threshold();
  } else if (tunable == ARENA_MAX && value > 0) {
    store_relaxed(&options.arenas, size);
  } else if (tunable == HUGETLB && value > 0) {
    store_relaxed(&options.huge, CHOICE_ON);
  }
}

/* The other parameters tune parts that only glibc has, or are ones that it too accepts unread. */
bool tunables_set(int parameter, int value) {
  if (parameter != HUGETLB) {
    set((Tunable)parameter, value);
  }
  return parameter != PERTURB || value == 0;
}

/* In place, which spares relocations. */
static const struct {
  char name[28];     /* in GLIBC_TUNABLES */
  char variable[23]; /* the older spelling, if it has one */
  Tunable tunable;
} spellings[] = {
    {"glibc.malloc.trim_threshold", "MALLOC_TRIM_THRESHOLD_", TRIM_THRESHOLD},
    {"glibc.malloc.top_pad", "MALLOC_TOP_PAD_", TOP_PAD},
    {"glibc.malloc.mmap_threshold", "MALLOC_MMAP_THRESHOLD_", MMAP_THRESHOLD},
    {"glibc.malloc.mmap_max", "MALLOC_MMAP_MAX_", MMAP_MAX},
    {"glibc.malloc.arena_max", "MALLOC_ARENA_MAX", ARENA_MAX},
    {"glibc.malloc.hugetlb", "", HUGETLB},
};

#define BLANKS " \t\r\n"

/* The value ends at one of `separators`. It is a number as C writes them, or blank for none. */
static void set_from_text(Tunable tunable, const char *name, const char *value,
                          const char *separators) {
  size_t length = strcspn(value, separators);
  char *rest = NULL;
  long number = KEEPING_ERRNO(strtol(value, &rest, 0));
  if (rest + strspn(rest, BLANKS) < value + length) {
    message("ignoring %s=%.*s: the value must be a whole number, with no unit", name, (int)length,
            value);
  } else if (rest != value) {
    set(tunable, number);
  }
}

/* What follows "NAME=" at the start of `setting`, or NULL. */
static const char *value_in(const char *setting, const char *name) {
  size_t length = strlen(name);
  return strncmp(setting, name, length) == 0 && setting[length] == '=' ? setting + length + 1
                                                                       : NULL;
}

static void load_list(const char *list) {
  while (*list != '\0') {
    list += strspn(list, ":" BLANKS);
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
      const char *value = value_in(list, spellings[i].name);
      if (value != NULL) {
        set_from_text(spellings[i].tunable, spellings[i].name, value, ":");
      }
    }
    list += strcspn(list, ":");
  }
}

/* As in glibc, the list prevails over the older variables. */
void options_load_tunables(char **environment) {
  const char *list = "";
  for (; *environment != NULL; environment++) {
    const char *setting = *environment;
    for (size_t i = 0; *setting == 'M' && i < COUNT_OF(spellings); i++) {
      const char *value = value_in(setting, spellings[i].variable);
      if (value != NULL) {
        set_from_text(spellings[i].tunable, spellings[i].variable, value, "");
      }
    }
    const char *value = *setting == 'G' ? value_in(setting, "GLIBC_TUNABLES") : NULL;
    list = value != NULL ? value : list;
  }
  load_list(list);
}
