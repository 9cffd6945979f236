#include "measure/metric.h"

#include "support/message.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

/* Of a match that is no number, in a message. */
enum { QUOTED_BYTES = 60 };

/* For each escape, and each bracket expression. POSIX has no \d, and would take it for a letter. */
static gboolean spell_out_digits(const GMatchInfo *match, GString *pattern, void *unused) {
  (void)unused;
  g_autofree char *text = g_match_info_fetch(match, 0);
  g_autoptr(GString) piece = g_string_new(text);
  g_string_replace(piece, "\\d", text[0] == '[' ? "0-9" : "[0-9]", 0);
  g_string_append(pattern, piece->str);
  return FALSE;
}

Metric *metric_parse(const char *text) {
  const char *equals = strchr(text, '=');
  if (equals == NULL || equals == text || equals[1] == '\0') {
    usage_error("--metric needs NAME=REGEX, such as 'tps=tps = ([0-9.]+)', not '%s'", text);
  }
  Metric *metric = g_new0(Metric, 1);
  metric->name = g_strndup(text, (size_t)(equals - text));
  metric->pattern = equals + 1;
  if (!figure_name_is_valid(metric->name)) {
    usage_error("a metric cannot be named '%s': use up to 40 lower-case letters, digits and '_', "
                "beginning with a letter, and no word that the JSON already uses",
                metric->name);
  }
  g_autoptr(GRegex) pieces =
      g_regex_new("\\\\.|\\[\\^?]?(\\[:\\w+:]|[^]])*]", G_REGEX_RAW, 0, NULL);
  g_autofree char *pattern =
      g_regex_replace_eval(pieces, metric->pattern, -1, 0, 0, spell_out_digits, NULL, NULL);
  int error = regcomp(&metric->regex, pattern, REG_EXTENDED | REG_NEWLINE);
  if (error != 0) {
    char reason[128];
    regerror(error, &metric->regex, reason, sizeof reason);
    usage_error("the pattern of metric %s, '%s', is not a POSIX extended regular expression: %s",
                metric->name, metric->pattern, reason);
  }
  return metric;
}

/* The first group that took part in the last match, or all of a match that has none; or NULL. */
static char *last_match(const regex_t *regex, const char *text) {
  regmatch_t groups[10], found = {0};
  regoff_t length = (regoff_t)strlen(text);
  for (regoff_t from = 0; from < length;) {
    groups[0] = (regmatch_t){from, length};
    if (regexec(regex, text, G_N_ELEMENTS(groups), groups, REG_STARTEND) != 0) {
      break;
    }
    size_t group = 1;
    while (group < G_N_ELEMENTS(groups) && groups[group].rm_so < 0) {
      group++;
    }
    regmatch_t match = groups[group % G_N_ELEMENTS(groups)];
    found = match.rm_eo > match.rm_so ? match : found;
    from = groups[0].rm_eo + (groups[0].rm_eo == groups[0].rm_so);
  }
  return found.rm_eo > 0 ? g_strdup_printf("%.*s", found.rm_eo - found.rm_so, text + found.rm_so)
                         : NULL;
}

/* A decimal number, in which commas may separate the thousands. */
static bool parse_number(const char *text, double *value) {
  g_autoptr(GString) plain = g_string_new(text);
  g_string_replace(plain, ",", "", 0);
  char *end;
  *value = strtod(plain->str, &end);
  return end != plain->str && figure_value_is_valid(*value) &&
         g_regex_match_simple("^\\s*[-+]?([1-9]\\d{0,2}(,\\d{3})+|\\d*)(\\.\\d*)?"
                              "([eE][-+]?\\d+)?\\.?\\s*$",
                              text, G_REGEX_RAW, 0);
}

char *metric_read(const Metric *metric, const RunResult *run, Measurement *sample) {
  g_autofree char *match = last_match(&metric->regex, run->output);
  match = match != NULL ? match : last_match(&metric->regex, run->errors);
  if (match == NULL) {
    int status = WEXITSTATUS(run->stats->status);
    return run_explain(
        g_strdup_printf("the pattern of metric %s, '%s', matched nothing in the output%s",
                        metric->name, metric->pattern,
                        status != 0 ? " of a program that failed" : ""),
        run->error_line);
  }
  double value;
  if (!parse_number(match, &value)) {
    return g_strdup_printf("the pattern of metric %s matched '%.*s', which is not a number such as "
                           "1234.5; put (parentheses) round the number alone",
                           metric->name, QUOTED_BYTES, match);
  }
  sample_set(sample, metric->name, value);
  return NULL;
}
