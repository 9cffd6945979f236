#include "support/words.h"

#include "support/memory.h"

#include <stdlib.h>
#include <string.h>

void words_add(Words *words, const char *word) {
  words->items = must_resize(words->items, words->count + 2, sizeof *words->items);
  words->items[words->count++] = must_copy(word);
  words->items[words->count] = NULL;
}

void words_add_new(Words *words, const char *word) {
  if (!words_contain(words, word)) {
    words_add(words, word);
  }
}

void words_add_all(Words *words, char *const *list) {
  for (; list != NULL && *list != NULL; list++) {
    words_add(words, *list);
  }
}

void words_remove(Words *words, size_t index) {
  free(words->items[index]);
  memmove(&words->items[index], &words->items[index + 1],
          (words->count - index) * sizeof *words->items);
  words->count--;
}

size_t words_find(const Words *words, const char *word) {
  size_t index = 0;
  while (index < words->count && strcmp(words->items[index], word) != 0) {
    index++;
  }
  return index;
}

bool words_contain(const Words *words, const char *word) {
  return words_find(words, word) < words->count;
}

void words_free(Words *words) {
  for (size_t i = 0; i < words->count; i++) {
    free(words->items[i]);
  }
  free(words->items);
  *words = (Words){0};
}

Words words_split(const char *text, const char *separators) {
  Words words = {0};
  char *copy = must_copy(text);
  char *rest;
  for (char *word = strtok_r(copy, separators, &rest); word != NULL;
       word = strtok_r(NULL, separators, &rest)) {
    words_add(&words, word);
  }
  free(copy);
  return words;
}

char *words_join(const Words *words, const char *separator) {
  size_t size = 1;
  for (size_t i = 0; i < words->count; i++) {
    size += strlen(words->items[i]) + strlen(separator);
  }
  char *text = must_allocate(size, 1);
  char *end = text;
  for (size_t i = 0; i < words->count; i++) {
    end = stpcpy(stpcpy(end, i > 0 ? separator : ""), words->items[i]);
  }
  return text;
}

char *words_list(const Words *words, const char *conjunction, size_t most) {
  if (words->count < 2) {
    return words_join(words, "");
  }
  size_t named = words->count > most ? most - 1 : words->count - 1;
  char *start = words_join(&(Words){words->items, named}, ", ");
  char *text = words->count > most
                   ? must_format("%s %s %zu others", start, conjunction, words->count - named)
                   : must_format("%s %s %s", start, conjunction, words->items[named]);
  free(start);
  return text;
}

char *shell_quote(const char *word) {
  static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                              "0123456789_-+=/.,:@%";
  static const char quoted_quote[] = "'\\''";
  if (*word != '\0' && word[strspn(word, plain)] == '\0') {
    return must_copy(word);
  }
  char *text = must_allocate(strlen(word) + 1, sizeof quoted_quote);
  char *end = text;
  *end++ = '\'';
  for (; *word != '\0'; word++) {
    if (*word == '\'') {
      end = stpcpy(end, quoted_quote);
    } else {
      *end++ = *word;
    }
  }
  *end = '\'';
  return text;
}

char *shell_join(char *const *list) {
  Words quoted = {0};
  for (; *list != NULL; list++) {
    char *word = shell_quote(*list);
    words_add(&quoted, word);
    free(word);
  }
  char *text = words_join(&quoted, " ");
  words_free(&quoted);
  return text;
}
