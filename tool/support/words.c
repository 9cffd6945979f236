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
