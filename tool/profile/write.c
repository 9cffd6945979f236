#include "profile/write.h"

#include "profile/formats.h"
#include "support/output.h"

static bool write_file(const char *path, void (*write)(FILE *, const ProfileReport *),
                       const ProfileReport *report) {
  FILE *file = path == NULL ? NULL : output_open(path);
  if (file != NULL) {
    write(file, report);
  }
  return path == NULL || (file != NULL && output_close(file, path));
}

/* The pprof file is never a comparison, so that it can be the next base. */
bool profile_write(const ProfileReport *report, const ProfileFiles *files) {
  ProfileReport shown = *report;
  shown.profile = report->comparison != NULL ? report->comparison : report->profile;
  bool written = write_file(files->pprof, pprof_write, report);
  written &= write_file(files->folded, folded_write, &shown);
  written &= write_file(files->html, html_write, &shown);
  written &= write_file(files->json, json_report_write, &shown);
  return written;
}
