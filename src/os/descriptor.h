/* A descriptor that Croft keeps in a program which knows nothing of it. The program may close it,
   and get its number for another file, so it is identified before each use. No call here changes
   errno or is a cancellation point. */
#pragma once

#include "os/base.h"

/* None when zeroed. */
typedef struct KeptDescriptor {
  int number; /* above 2, and closed by exec */
  uint64_t device, inode;
} KeptDescriptor;

/* The first makes a copy, and the second opens a file for reading. */
KeptDescriptor descriptor_keep(int number);
KeptDescriptor descriptor_open(const char *path);

bool descriptor_is_intact(const KeptDescriptor *kept);

/* Reads the start of the file as a string. False if that is empty or cannot be had. */
bool descriptor_read(const KeptDescriptor *kept, char *text, size_t capacity);

void descriptor_close(KeptDescriptor *kept);
