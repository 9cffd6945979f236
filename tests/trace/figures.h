/* Reading the JSON that a command prints. */
#pragma once

#include "support/shell.h"

#include <jansson.h>

/* The command must have succeeded. */
json_t *json_of(Outcome outcome);

/* What `croft info` says when given these arguments. */
json_t *info_of(const char *arguments);

/* The member must be a number. */
long long figure(const json_t *object, const char *name);

json_t *element(const json_t *object, const char *array, size_t index);
