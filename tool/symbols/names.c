#include "symbols/names.h"

#include "support/text.h"

#include <glib.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares it again */
#include <libiberty/demangle.h>

bool name_is_mangled(const char *symbol) {
  return g_str_has_prefix(symbol, "_Z") || g_str_has_prefix(symbol, "_R");
}

/* A dot may start a suffix. It may also be part of a name: in Rust's older scheme, which looks like
 * C++'s, and in the function that runs a C++ file's constructors. */
char *name_demangle(const char *symbol) {
  g_autofree char *name = g_strdup(symbol), *demangled = NULL;
  name[strcspn(name, "@")] = '\0';
  while ((demangled = rust_demangle(name, DMGL_NO_OPTS)) == NULL && strchr(name, '.') != NULL &&
         !g_str_has_prefix(name, "_GLOBAL__")) {
    *strrchr(name, '.') = '\0';
  }
  demangled = demangled != NULL ? demangled : cplus_demangle_v3(name, DMGL_PARAMS);
  return text_line(demangled != NULL ? demangled : name);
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
    if (depth == 0 && g_str_has_prefix(next, "operator")) {
      break;
    }
    depth += nesting_change(function, next);
    start = depth == 0 && *next == ' ' ? next + 1 : start;
  }
  return start + (*start == '<');
}

static bool starts_with_any(const char *text, const char *const *prefixes) {
  while (*prefixes != NULL && !g_str_has_prefix(text, *prefixes)) {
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
    return g_strdup(function);
  }
  GString *result = g_string_new("");
  int depth = 0;
  for (const char *next = name; *next != '\0'; next++) {
    int change = nesting_change(name, next);
    if (depth <= 0 || depth + change == 0) {
      g_string_append_c(result, *next);
    }
    if (depth == 0 && change > 0 && next[1] != ')') {
      g_string_append(result, "...");
    }
    depth += change;
  }
  return g_string_free(result, false);
}
