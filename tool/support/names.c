#include "support/names.h"

#include <string.h>

guint names_add(GPtrArray *names, const char *name) {
  guint index = names->len;
  name = g_intern_string(name);
  if (!g_ptr_array_find(names, name, &index)) {
    g_ptr_array_add(names, (void *)name);
  }
  return index;
}

char *names_list(const GPtrArray *names, const char *conjunction, guint most) {
  GString *text = g_string_new(NULL);
  guint shown = MIN(names->len, most);
  for (guint i = 0; i < shown; i++) {
    if (i > 0) {
      g_string_append_printf(text, i + 1 < shown ? ", " : " %s ", conjunction);
    }
    if (i + 1 == shown && names->len > most) {
      g_string_append_printf(text, "%u others", names->len - i);
    } else {
      g_string_append(text, names->pdata[i]);
    }
  }
  return g_string_free(text, FALSE);
}

char *shell_quote(const char *word) {
  size_t plain = strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+=/.,:@%");
  return plain > 0 && word[plain] == '\0' ? g_strdup(word) : g_shell_quote(word);
}

char *shell_join(char *const *words) {
  GString *line = g_string_new(NULL);
  for (; *words != NULL; words++) {
    g_autofree char *quoted = shell_quote(*words);
    g_string_append_printf(line, "%s%s", line->len > 0 ? " " : "", quoted);
  }
  return g_string_free(line, FALSE);
}
