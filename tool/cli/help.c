/* The help and the manual pages. */

#include "cli/command.h"
#include "support/lists.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char overall_summary[] = "Run, measure and inspect programs on Croft's memory manager";

static char *synopsis(const Command *command, const char *separator) {
  if (command == NULL) {
    return g_strdup("croft COMMAND [OPTION...] [ARGUMENT...]");
  }
  g_auto(GStrv) forms = g_strsplit(command->usage, "\n", 0);
  GString *text = g_string_new(NULL);
  for (char **form = forms; *form != NULL; form++) {
    g_string_append_printf(text, "%scroft %s [OPTION...] %s", form > forms ? separator : "",
                           command->name, *form);
  }
  return g_string_free(text, FALSE);
}

static void describe_option(const HelpPage *page, const Option *option) {
  g_autoptr(GString) term = g_string_new(NULL);
  if (option->letter != '\0') {
    g_string_printf(term, "-%c, ", option->letter);
  }
  g_string_append_printf(term, "--%s", option->name);
  if (option->value != NULL) {
    g_string_append_printf(term, option_value_is_optional(option) ? "%s" : " %s", option->value);
  }
  g_autofree char *meaning = option->preset == NULL
                                 ? g_strdup(option->help)
                                 : g_strdup_printf("%s (default %s)", option->help, option->preset);
  page->entry(term->str, meaning);
}

static void describe_croft(const HelpPage *page) {
  page->prose("Runs programs on Croft's allocator and collector, and measures and inspects them.");
  page->heading("Commands");
  for (const Command *const *command = commands; *command != NULL; command++) {
    if (page == &terminal_page) {
      printf("  %-9s %s\n", (*command)->name, (*command)->summary);
    } else {
      page->entry((*command)->name, (*command)->summary);
    }
  }
  page->prose("'croft COMMAND --help' describes one; 'croft --version' prints the version.");
}

static void describe(const HelpPage *page, const Command *command) {
  if (command == NULL) {
    describe_croft(page);
    return;
  }
  page->prose(command->description);
  page->heading("Options");
  g_autoptr(GPtrArray) options = command_options(command);
  FOR_EACH(const Option, option, options) {
    if (option->help != NULL) {
      describe_option(page, option);
    }
  }
  if (command->append != NULL) {
    command->append(page);
  }
  if (command->example != NULL) {
    page->heading("Example");
    page->verbatim(command->example);
  }
}

void help_print(const Command *command) {
  g_autofree char *forms = synopsis(command, "\n       ");
  printf("Usage: %s\n", forms);
  describe(&terminal_page, command);
}

static void describe_surroundings(const HelpPage *page) {
  page->heading("Environment");
  page->entry("CROFT_OPTIONS", "Settings for the allocator and the collector, such as "
                               "stats=on,limit=2G. docs/options.md lists them.");
  page->entry("NO_COLOR", "If set and not empty, output has no colour.");
  page->heading("Exit status");
  page->prose("2 for a mistake on the command line, which is found before any work is done. Each "
              "command's page gives the rest.");
  page->heading("Files");
  page->prose("The command finds its files relative to itself, so an installation can be moved.");
  page->entry("lib/libcroft.so", "The allocator, for LD_PRELOAD or linking.");
  page->entry("lib/croft/libgc.so.1", "The collector, in place of libgc.");
  page->entry("share/doc/croft/docs/", "The full manual.");
}

static void write_page(const char *folder, const Command *command) {
  g_autofree char *name = g_strjoin("-", "croft", command ? command->name : NULL, NULL);
  g_autofree char *path = g_strdup_printf("%s/%s.1", folder, name);
  if (freopen(path, "w", stdout) == NULL) {
    fail(EXIT_FAILURE, "cannot write '%s': %s", path, strerror(errno));
  }
  const char *summary = command != NULL ? command->summary : overall_summary;
  g_autofree char *title = g_ascii_strup(name, -1);
  g_autofree char *forms = synopsis(command, "\n");
  printf(".TH %s 1 \"\" \"croft " CROFT_VERSION "\"\n.SH NAME\n%s \\- %c%s\n", title, name,
         g_ascii_tolower(summary[0]), summary + 1);
  manual_page.heading("Synopsis");
  manual_page.verbatim(forms);
  manual_page.heading("Description");
  describe(&manual_page, command);
  if (command == NULL) {
    describe_surroundings(&manual_page);
  }
  manual_page.heading("See also");
  for (const Command *const *other = commands; command == NULL && *other != NULL; other++) {
    printf(".BR croft\\-%s (1),\n", (*other)->name);
  }
  printf(".BR croft (%d)\n", command == NULL ? 3 : 1);
}

void help_write_manual(const char *folder) {
  for (const Command *const *command = commands; *command != NULL; command++) {
    write_page(folder, *command);
  }
  write_page(folder, NULL);
}
