/* Writing a finished profile in the forms that the user asked for. */
#pragma once

#include "profile/profile.h"

typedef struct ProfileReport {
  const Profile *profile;
  const Profile
      *comparison; /* or NULL. It is shown in place of the profile, except in pprof's file */
  Measure measure;

  /* These may be NULL. The arrays hold strings. */
  const char *title;
  const GPtrArray *sentences; /* the page opens with them */
  const GPtrArray *warnings;  /* each says what the profile lacks */
  json_t *json;               /* an object whose members the JSON gets too */
} ProfileReport;

/* Paths, each of which may be NULL, or "-" for standard output. */
typedef struct ProfileFiles {
  const char *pprof, *folded, *html, *json;
} ProfileFiles;

/* Complains of any that cannot be written, and then returns false. */
bool profile_write(const ProfileReport *report, const ProfileFiles *files);
