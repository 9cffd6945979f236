/* Finding the very file that a process mapped, whatever lies at its path by now. Files stay open,
 * and are shared, for as long as the command runs. */
#pragma once

#include "process/maps.h"
#include "symbols/elf_file.h"

#include <sys/stat.h>

typedef struct CodeFile {
  ElfFile opened;
  struct stat status; /* as it was opened */
  char *path;         /* without symbolic links, as the kernel gave it */
  char *build_id;     /* in hexadecimal, or NULL */
  pid_t user;         /* the latest thread seen to map it, in whose root its debug file may be */
  struct SymbolIndex *index; /* for symbols.c */
} CodeFile;

/* Opens every file of code that the process maps up to the address `last`, and remembers where it
 * lies. That serves after the file has been removed or unloaded, and after the process has ended.
 * Returns the CodeFiles, in an array that the caller frees. */
GPtrArray *code_files_note(pid_t pid, uintptr_t last);

/* The file behind one of a living thread's mappings, or NULL if it is out of reach. */
CodeFile *code_file_of_mapping(pid_t thread, const VmArea *mapping);

/* The file that a process has had at these addresses, or NULL. If it has a build id, any file with
 * the same one will do, and `pid` may be zero. */
CodeFile *code_file_find(pid_t pid, AddressRange range, const char *path, const char *build_id);

/* False once it has been written over, after which nothing may be read from it. */
bool code_file_is_intact(const CodeFile *file);

/* Where debug packages, and the folders of CROFT_SYMBOL_PATH, would have a file of this name or
 * build id. Either may be NULL. Adds the paths to an array that owns them. */
void code_file_add_places(GPtrArray *paths, const char *name, const char *build_id);

/* The first of `paths` that is `wanted`, each tried as `thread` sees it and as the command does. */
typedef bool ElfTest(const ElfFile *file, const void *wanted);
ElfFile code_file_search(pid_t thread, const GPtrArray *paths, ElfTest *test, const void *wanted);
ElfTest has_build_id;

/* Cuts " (deleted)" from the end of a path that the kernel gave, and returns the path. */
char *path_undelete(char *path);
