#include "bench/catalogue.h"

#include "support/format.h"
#include "support/parse.h"

#include <stdio.h>
#include <string.h>

const Workload *workload_find(const char *name) {
  for (const Workload *workload = workloads; workload->name != NULL; workload++) {
    if (strcmp(workload->name, name) == 0) {
      return workload;
    }
  }
  return NULL;
}

const Parameter *workload_parameter(const Workload *workload, const char *name) {
  for (const Parameter *parameter = workload->parameters; parameter->name != NULL; parameter++) {
    if (strcmp(parameter->name, name) == 0) {
      return parameter;
    }
  }
  return NULL;
}

static bool has_word(const char *words, const char *word) {
  for (size_t length; *words != '\0'; words += length + (words[length] == ' ')) {
    length = strcspn(words, " ");
    if (length == strlen(word) && memcmp(words, word, length) == 0) {
      return true;
    }
  }
  return false;
}

double parameter_number(const Parameter *parameter, const char *value) {
  uint64_t whole;
  double seconds;
  switch (parameter->kind) {
  case PARAMETER_COUNT:
    return parse_count(value, &whole) ? (double)whole : -1;
  case PARAMETER_BYTES:
    return parse_size(value, &whole) ? (double)whole : -1;
  case PARAMETER_SECONDS:
    return parse_duration(value, &seconds) ? seconds : -1;
  default:
    return -1;
  }
}

bool parameter_accepts(const Parameter *parameter, const char *value, char *expected, size_t size) {
  double number = parameter_number(parameter, value);
  if (parameter->kind == PARAMETER_CHOICE
          ? has_word(parameter->choices, value)
          : number >= parameter->least && number <= parameter->most) {
    return true;
  }
  switch (parameter->kind) {
  case PARAMETER_COUNT:
    snprintf(expected, size, "a whole number from %.0f to %.0f", parameter->least, parameter->most);
    break;
  case PARAMETER_BYTES:
    snprintf(expected, size, "a size from %s to %s", format_bytes(parameter->least).text,
             format_bytes(parameter->most).text);
    break;
  case PARAMETER_SECONDS:
    snprintf(expected, size, "a time from %gs to %gs", parameter->least, parameter->most);
    break;
  case PARAMETER_CHOICE:
    snprintf(expected, size, "one of: %s", parameter->choices);
    break;
  }
  return false;
}
