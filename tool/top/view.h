/* What `croft top` shows, as text and as JSON. */
#pragma once

#include "top/reading.h"

typedef struct View {
  const Target *target;
  const CroftInstances *presence;
  const Reading *first;    /* changes are since this one */
  const Reading *previous; /* and rates since this one */
  const Reading *latest;
} View;

void view_print(FILE *out, const View *view);
void view_write_json(FILE *out, const View *view);
