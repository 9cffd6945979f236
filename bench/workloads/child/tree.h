/* The complete binary tree that the allocators' and the collectors' tree workloads both build. */
#pragma once

#include <stdint.h>

typedef struct Tree {
  struct Tree *children[2];
  uint64_t height;
} Tree;
