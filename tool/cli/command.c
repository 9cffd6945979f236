#include "cli/command.h"

#include "support/lists.h"
#include "support/output.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

extern const Command run_command, compare_command, bench_command, report_command, leaks_command,
    profile_command, top_command, trim_command, why_command, record_command, replay_command,
    info_command;

const Command *const commands[] = {
    &run_command,     &compare_command, &bench_command, &report_command, &leaks_command,
    &profile_command, &top_command,     &trim_command,  &why_command,    &record_command,
    &replay_command,  &info_command,    NULL,
};

static const Command *running;
static GHashTable *given; /* the names of options */

const Command *command_find(const char *name) {
  const Command *const *command = commands;
  while (*command != NULL && !g_str_equal((*command)->name, name)) {
    command++;
  }
  return *command;
}

static void print_help(const Option *option, const char *value) {
  (void)option, (void)value;
  help_print(running);
  exit(output_close(stdout, "-") ? EXIT_SUCCESS : EXIT_FAILURE);
}

GPtrArray *command_options(const Command *command) {
  static const Option help = {"help", NULL, "print this help", 'h', .parse = print_help};
  GPtrArray *options = g_ptr_array_new();
  for (size_t i = 0; i < MOST_OPTION_TABLES && command->options[i] != NULL; i++) {
    for (const Option *option = command->options[i]; option->name != NULL; option++) {
      g_ptr_array_add(options, (void *)option);
    }
  }
  if (command->add_options != NULL) {
    command->add_options(options);
  }
  g_ptr_array_add(options, (void *)&help);
  return options;
}

/* What getopt returns for an option. */
static int key_of(const GPtrArray *options, guint index) {
  const Option *option = options->pdata[index];
  return option->letter != '\0' ? option->letter : UCHAR_MAX + 1 + (int)index;
}

static _Noreturn void explain_mistake(int key, const char *word, bool is_long) {
  if (key == ':') {
    usage_error("%s needs a value", word);
  } else if (!is_long) {
    usage_error("unknown option '-%c'", optopt);
  } else if (optopt != 0) {
    usage_error("%.*s takes no value", (int)strcspn(word, "="), word);
  }
  usage_error("unknown option '%s'", word);
}

static void read_options(const GPtrArray *options, int argc, char **argv) {
  /* '+' stops at the first operand. ':' makes getopt silent, and tells a missing value apart. */
  g_autoptr(GString) letters = g_string_new(running->operands == OPERANDS_PROGRAM ? "+:" : ":");
  g_autofree struct option *table = g_new0(struct option, options->len + 1);
  for (guint i = 0; i < options->len; i++) {
    const Option *option = options->pdata[i];
    int value = option->value == NULL ? no_argument : required_argument;
    value = option_value_is_optional(option) ? optional_argument : value;
    table[i] = (struct option){option->name, value, NULL, key_of(options, i)};
    if (option->letter != '\0') {
      g_string_append_printf(letters, "%c%.*s", option->letter, value, "::");
    }
  }
  for (int before = optind, key; (key = getopt_long(argc, argv, letters->str, table, NULL)) != -1;
       before = optind) {
    if (key == ':' || key == '?') {
      const char *word = argv[optind - 1];
      explain_mistake(key, word, optind != before && g_str_has_prefix(word, "--"));
    }
    for (guint i = 0; i < options->len; i++) {
      if (key_of(options, i) == key) {
        g_hash_table_add(given, (void *)table[i].name);
        option_set(options->pdata[i], optarg);
      }
    }
  }
}

static void check_operands(char **operands) {
  const char *noun = running->noun != NULL ? running->noun : "file";
  if (operands[0] == NULL && running->operands != OPERANDS_OTHER && !running->may_lack_operands) {
    usage_error(running->operands == OPERANDS_FILE ? "no %s to read" : "no program to run", noun);
  }
  if (running->operands == OPERANDS_FILE && operands[0] != NULL) {
    if (operands[1] != NULL) {
      usage_error("one %s at a time: '%s' follows '%s'", noun, operands[1], operands[0]);
    }
    output_protect(operands[0]);
  }
}

int command_run(const Command *command, int argc, char **argv) {
  running = command;
  given = g_hash_table_new(g_str_hash, g_str_equal);
  message_set_subcommand(command->name);
  g_autoptr(GPtrArray) options = command_options(command);
  read_options(options, argc, argv);
  FOR_EACH(const Option, option, options) {
    if (option->preset != NULL && !command_was_given(option->name)) {
      option_set(option, option->preset);
    }
    if (option->output != NULL && *option->output != NULL) {
      output_check(*option->output);
    }
  }
  check_operands(argv + optind);
  return command->run(argv + optind);
}

bool command_was_given(const char *name) {
  return g_hash_table_contains(given, name);
}
