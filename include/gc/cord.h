/* Cords: immutable strings in the collected heap, which are cheap to join and to take parts of.
 * Link with -lcord.
 *
 * Any C string that is not empty and will not change is a cord. The empty cord is null, never "".
 * Other cords are trees that share their parts, and may contain NUL characters. */
#ifndef CORD_H
#define CORD_H

#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#ifndef CORD_API
#define CORD_API extern __attribute__((__visibility__("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef const char *CORD;
#define CORD_EMPTY 0
#define CORD_NOT_FOUND (~(size_t)0)
/* For a cord that is not empty. */
#define CORD_IS_STRING(cord) ((cord)[0] != '\0')

/* ---- Making cords ---- */

CORD_API CORD CORD_cat(CORD first, CORD second);
/* `length` is that of `text`, which becomes part of the result. */
CORD_API CORD CORD_cat_char_star(CORD first, const char *text, size_t length);
CORD_API CORD CORD_cat_char(CORD first, char last);
CORD_API CORD CORD_catn(int count, ...);
/* Up to `length` characters, from index `start`. */
CORD_API CORD CORD_substr(CORD cord, size_t start, size_t length);
/* The same characters, in a tree of logarithmic depth. */
CORD_API CORD CORD_balance(CORD cord);

/* Copies `text`, which may be empty. */
CORD_API CORD CORD_from_char_star(const char *text);
/* One character many times, in constant space. */
CORD_API CORD CORD_chars(char repeated, size_t count);
#define CORD_nul(count) CORD_chars('\0', count)
/* A cord whose characters are computed when they are wanted, perhaps more than once. */
typedef char (*CORD_fn)(size_t index, void *data);
CORD_API CORD CORD_from_fn(CORD_fn compute, void *data, size_t length);

/* Each takes the file over, and closes it. The eager form reads the rest of any stream at once. The
 * lazy one stands for the whole of a file that can seek and will not change, and reads on demand.
 * The first chooses by the file's size. */
CORD_API CORD CORD_from_file(FILE *file);
CORD_API CORD CORD_from_file_eager(FILE *file);
CORD_API CORD CORD_from_file_lazy(FILE *file);

/* ---- Reading them ---- */

CORD_API size_t CORD_len(CORD cord);
CORD_API char CORD_fetch(CORD cord, size_t index);
/* The first gives a copy that may be changed; the second may give the cord itself. */
CORD_API char *CORD_to_char_star(CORD cord);
CORD_API const char *CORD_to_const_char_star(CORD cord);

/* As strcmp and strncmp. */
CORD_API int CORD_cmp(CORD left, CORD right);
CORD_API int CORD_ncmp(CORD left, size_t left_start, CORD right, size_t right_start, size_t length);

/* The nearest match from `start` on (for CORD_rchr, from `start` back), or CORD_NOT_FOUND. */
CORD_API size_t CORD_chr(CORD cord, size_t start, int wanted);
CORD_API size_t CORD_rchr(CORD cord, size_t start, int wanted);
CORD_API size_t CORD_str(CORD cord, size_t start, CORD wanted);

/* These visit characters until a visitor returns non-zero, and return whether one did. If there is
 * a `visit_string`, it may be given a run of them in place of `visit`. CORD_riter goes backwards.
 */
typedef int (*CORD_iter_fn)(char character, void *data);
typedef int (*CORD_batched_iter_fn)(const char *text, void *data);
#define CORD_NO_FN ((CORD_batched_iter_fn)0)
CORD_API int CORD_iter(CORD cord, CORD_iter_fn visit, void *data);
CORD_API int CORD_iter5(CORD cord, size_t start, CORD_iter_fn visit,
                        CORD_batched_iter_fn visit_string, void *data);
CORD_API int CORD_riter(CORD cord, CORD_iter_fn visit, void *data);
CORD_API int CORD_riter4(CORD cord, size_t start, CORD_iter_fn visit, void *data);

/* ---- Output ---- */

/* Returns 1, or EOF if the file refuses. */
CORD_API int CORD_put(CORD cord, FILE *file);
/* Shows the tree on standard output. */
CORD_API void CORD_dump(CORD cord);

/* As printf, with a cord for the format, and %r for a cord where %s takes a string. Arguments
 * cannot be numbered. The result is the length, or -1. */
CORD_API int CORD_sprintf(CORD *result, CORD format, ...);
CORD_API int CORD_vsprintf(CORD *result, CORD format, va_list arguments);
CORD_API int CORD_fprintf(FILE *file, CORD format, ...);
CORD_API int CORD_vfprintf(FILE *file, CORD format, va_list arguments);
CORD_API int CORD_printf(CORD format, ...);
CORD_API int CORD_vprintf(CORD format, va_list arguments);

/* Called when memory runs out. If there is none, or it returns, the process aborts. */
typedef void (*CORD_oom_fn_t)(void);
CORD_API CORD_oom_fn_t CORD_oom_fn;
CORD_API void CORD_set_oom_fn(CORD_oom_fn_t function);
CORD_API CORD_oom_fn_t CORD_get_oom_fn(void);

#ifdef __cplusplus
}
#endif

#include "cord_pos.h"

#endif
