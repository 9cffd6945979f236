#include "report/outputs.h"

#include "report/formats.h"
#include "support/memory.h"
#include "support/output.h"

#include <string.h>
#include <sys/stat.h>

const char outputs_help[] =
    "  --json FILE         write every sample, for programs and for 'croft report'\n"
    "  --csv FILE          write a line for each contender\n"
    "  --markdown FILE     write the tables as Markdown\n"
    "  --html FILE         write one offline page with charts; for all four, - is standard output\n"
    "  -h, --help          print this help\n";

static void (*const writers[])(FILE *, const Results *) = {write_json, write_csv, write_markdown,
                                                           write_html};
_Static_assert(COUNT_OF(writers) == FORMAT_END - FORMAT_JSON, "a writer for each format, in order");

bool outputs_option(Outputs *outputs, int option, const char *value) {
  if (option < FORMAT_JSON || option >= FORMAT_END) {
    return false;
  }
  if (value[0] == '-' && value[1] != '\0') {
    usage_error("a file name is missing before '%s' (for a file of that name, write ./%s)", value,
                value);
  }
  for (size_t i = 0; i < COUNT_OF(outputs->paths); i++) {
    if (outputs->paths[i] != NULL && strcmp(outputs->paths[i], value) == 0) {
      usage_error("two reports cannot both go to '%s'", value);
    }
  }
  output_check(value);
  outputs->paths[option - FORMAT_JSON] = value;
  return true;
}

void outputs_protect(const Outputs *outputs, const char *path) {
  struct stat kept, written;
  for (size_t i = 0; i < COUNT_OF(outputs->paths); i++) {
    if (outputs->paths[i] != NULL && stat(outputs->paths[i], &written) == 0 &&
        stat(path, &kept) == 0 && S_ISREG(kept.st_mode) && kept.st_dev == written.st_dev &&
        kept.st_ino == written.st_ino) {
      usage_error("a report would overwrite '%s', which is also an input", path);
    }
  }
}

bool outputs_replace_text(const Outputs *outputs) {
  for (size_t i = 0; i < COUNT_OF(outputs->paths); i++) {
    const char *path = outputs->paths[i];
    if (path != NULL && (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)) {
      return true;
    }
  }
  return false;
}

bool outputs_write(const Outputs *outputs, const Results *results) {
  bool all_written = true;
  for (size_t i = 0; i < COUNT_OF(outputs->paths); i++) {
    const char *path = outputs->paths[i];
    FILE *file = path != NULL ? output_open(path) : NULL;
    if (file != NULL) {
      writers[i](file, results);
    }
    all_written &= path == NULL || (file != NULL && output_close(file, path));
  }
  return all_written;
}
