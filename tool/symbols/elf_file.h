/* An open ELF file, and the plain questions that the command asks of one. */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

/* Every function here also takes one that could not be opened, and finds nothing in it. */
typedef struct ElfFile {
  Elf *elf; /* NULL unless it is a regular file in the ELF format */
  int descriptor;
} ElfFile;

ElfFile elf_file_open(const char *path);
/* The same for a descriptor, which may be -1 or have O_PATH, and which is closed. */
ElfFile elf_file_reopen(int descriptor);
void elf_file_close(ElfFile *file);

/* Whether it is for the command's own processor. */
bool elf_file_is_native(const ElfFile *file);
/* Whether it is a shared library or a position-independent program. */
bool elf_file_is_shared(const ElfFile *file);

/* The path of its dynamic loader, or NULL. It lasts while the file is open. */
const char *elf_file_interpreter(const ElfFile *file);

/* In hexadecimal, or NULL. The caller frees either. */
char *elf_file_build_id(const ElfFile *file);
char *build_id_format(const uint8_t *bytes, size_t size);

typedef void ElfSymbolVisitor(void *context, const GElf_Sym *symbol, const char *name,
                              bool is_dynamic);
/* Shows every entry of both symbol tables. */
void elf_file_visit_symbols(const ElfFile *file, ElfSymbolVisitor *visit, void *context);

/* The address of what it defines by this name, or zero. */
uint64_t elf_file_find_symbol(const ElfFile *file, const char *name, bool exported_only);
