/* A program that plays the scenarios named on its command line. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A function that keeps its name and its own frame. */
#if __has_attribute(noipa)
#define FRAME __attribute__((noipa))
#else
#define FRAME __attribute__((noinline, disable_tail_calls))
#endif

/* After a call, keeps it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

#define REQUIRE(condition)                                                                         \
  ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(99)))

typedef struct Scenario {
  const char *name;
  void (*play)(void);
} Scenario;

#define SCENARIO(name)                                                                             \
  { #name, name }

#define SCENARIOS(...)                                                                             \
  int main(int argc, char **argv) {                                                                \
    static const Scenario scenarios[] = {__VA_ARGS__, {NULL, NULL}};                               \
    for (int i = 1; i < argc; i++) {                                                               \
      const Scenario *scenario = scenarios;                                                        \
      while (scenario->name != NULL && strcmp(scenario->name, argv[i]) != 0) {                     \
        scenario++;                                                                                \
      }                                                                                            \
      REQUIRE(scenario->name != NULL);                                                             \
      scenario->play();                                                                            \
    }                                                                                              \
    return 0;                                                                                      \
  }
