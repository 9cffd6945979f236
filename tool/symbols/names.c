#include "symbols/names.h"

#include "support/memory.h"
#include "support/text.h"

#include <stdlib.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares it again */
#include <libiberty/demangle.h>

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool name_is_mangled(const char *symbol) {
  return starts_with(symbol, "_Z") || starts_with(symbol, "_R");
}

/* A dot may start a suffix. It may also be part of a name: in Rust's older scheme, which looks like
 * C++'s, and in the function that runs a C++ file's constructors. */
char *name_demangle(const char *symbol) {
  char *name = must_copy(symbol), *demangled;
  name[strcspn(name, "@")] = '\0';
  while ((demangled = rust_demangle(name, DMGL_NO_OPTS)) == NULL && strchr(name, '.') != NULL &&
         !starts_with(name, "_GLOBAL__")) {
    *strrchr(name, '.') = '\0';
  }
  demangled = demangled != NULL ? demangled : cplus_demangle_v3(name, DMGL_PARAMS);
  char *printable = text_line(demangled != NULL ? demangled : name);
  free(demangled);
  free(name);
  return printable;
}

static int nesting_change(const char *name, const char *at) {
  bool is_arrow = *at == '>' && at != name && at[-1] == '-';
  return (*at == '<' || *at == '(') - ((*at == '>' && !is_arrow) || *at == ')');
}

/* Past the return type that a C++ template has, and the bracket of Rust's "<Type as Trait>". */
static const char *qualified_name(const char *function) {
  const char *start = function;
  int depth = 0;
  for (const char *next = function; *next != '\0' && (depth != 0 || *next != '('); next++) {
    if (depth == 0 && starts_with(next, "operator")) {
      break;
    }
    depth += nesting_change(function, next);
    start = depth == 0 && *next == ' ' ? next + 1 : start;
  }
  return start + (*start == '<');
}

static bool starts_with_any(const char *text, const char *const *prefixes) {
  while (*prefixes != NULL && !starts_with(text, *prefixes)) {
    prefixes++;
  }
  return *prefixes != NULL;
}

/* The source file decides where it is known, since a program may add to namespace std. Rust's
 * allocator shims are the exception: they are generated at a line of the program's. */
bool name_is_standard(const char *function, const char *source_file, const char *binary) {
  static const char *const binaries[] = {"libc.so", "libstdc++.so", "libc++.so", "libstd-", NULL};
  static const char *const folders[] = {"/rustc/", "/rust/deps/", "library/", NULL};
  static const char *const shims[] = {"__rust", "__rdl_", "__rg_", "croft::", NULL};
  static const char *const scopes[] = {
      "std::", "__gnu_cxx::", "operator new", "alloc::", "core::", "hashbrown::", "T as ", NULL};
  const char *name = function == NULL ? "" : qualified_name(function);
  if ((binary != NULL && starts_with_any(binary, binaries)) || starts_with_any(name, shims)) {
    return true;
  }
  if (source_file == NULL) {
    return starts_with_any(name, scopes);
  }
  return starts_with_any(source_file, folders) || strstr(source_file, "/include/c++/") != NULL ||
         strstr(source_file, "/rustlib/src/") != NULL;
}

char *name_shorten(const char *function) {
  const char *name = qualified_name(function);
  if (function[0] == '<' || strstr(name, "operator<") || strstr(name, "operator>")) {
    return must_copy(function);
  }
  char *result = must_allocate(strlen(name) + 1, sizeof "..."), *end = result;
  int depth = 0;
  for (const char *next = name; *next != '\0'; next++) {
    int change = nesting_change(name, next);
    if (depth <= 0 || depth + change == 0) {
      *end++ = *next;
    }
    if (depth == 0 && change > 0 && next[1] != ')') {
      end = stpcpy(end, "...");
    }
    depth += change;
  }
  return result;
}
