/* Answering the shells' completion scripts. */

#include "cli/command.h"
#include "support/lists.h"

#include <stdio.h>
#include <string.h>

/* The option that `word` is, with no value attached; or NULL. */
static const Option *find_option(const GPtrArray *options, const char *word) {
  FOR_EACH(const Option, option, options) {
    if (g_str_has_prefix(word, "--") ? g_str_equal(word + 2, option->name)
                                     : strlen(word) == 2 && word[1] == option->letter) {
      return option;
    }
  }
  return NULL;
}

static void offer_values(const Option *option) {
  g_auto(GStrv) choices = option_choices(option);
  puts(g_str_equal(option->value, "FILE")  ? "files"
       : g_str_equal(option->value, "DIR") ? "folders"
                                           : "words");
  for (char **choice = choices; choice != NULL && *choice != NULL; choice++) {
    printf("%s\t\n", *choice);
  }
}

static void offer_options(const GPtrArray *options) {
  puts("words");
  FOR_EACH(const Option, option, options) {
    printf("--%s\t%s\n", option->name, option->help != NULL ? option->help : "");
  }
}

/* The scripts pass "--option=value" as three words, which is how bash splits it. */
static void complete_command(const Command *command, char **words, guint last) {
  g_autoptr(GPtrArray) options = command_options(command);
  for (guint i = 1; i <= last; i++) {
    bool ends_options = i < last && g_str_equal(words[i], "--");
    if (command->operands == OPERANDS_PROGRAM && (words[i][0] != '-' || ends_options)) {
      printf("program %u\n", i + 1 + ends_options);
      return;
    }
    const Option *option = words[i][0] == '-' && i < last ? find_option(options, words[i]) : NULL;
    if (option == NULL || option->value == NULL) {
      continue;
    }
    bool is_attached = g_str_equal(words[i + 1], "=");
    if (is_attached || !option_value_is_optional(option)) {
      i += is_attached ? 2 : 1;
      if (i >= last) {
        offer_values(option);
        return;
      }
    }
    /* bash also cuts a value at these. */
    while (i + 2 <= last && (g_str_equal(words[i + 1], "=") || g_str_equal(words[i + 1], ":"))) {
      i += 2;
    }
  }
  if (words[last][0] == '-') {
    offer_options(options);
  } else if (command->offer != NULL) {
    puts("words");
    command->offer(words[last]);
  } else {
    puts("files");
  }
}

void complete(char **words) {
  guint count = g_strv_length(words);
  const Command *command = count > 1 ? command_find(words[0]) : NULL;
  if (command != NULL) {
    complete_command(command, words, count - 1);
    return;
  }
  puts("words");
  for (const Command *const *each = commands; *each != NULL; each++) {
    printf("%s\t%s\n", (*each)->name, (*each)->summary);
  }
  puts("--help\tList the commands\n--version\tPrint the version");
}
