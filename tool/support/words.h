/* A growing list of strings, in the form that exec takes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Starts as {0}. It owns copies of its words, and a NULL follows the last. */
typedef struct Words {
  char **items;
  size_t count;
} Words;

void words_add(Words *words, const char *word);
/* Does nothing if the word is already there. */
void words_add_new(Words *words, const char *word);
/* `list` ends with NULL, or is NULL. */
void words_add_all(Words *words, char *const *list);
void words_remove(Words *words, size_t index);
/* The index of its first occurrence, or else the count. */
size_t words_find(const Words *words, const char *word);
bool words_contain(const Words *words, const char *word);
void words_free(Words *words);

/* Cuts at any of `separators`, leaving out empty pieces. */
Words words_split(const char *text, const char *separators);
/* The caller frees the results of these four. */
char *words_join(const Words *words, const char *separator);
