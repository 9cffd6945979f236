/* Finding the separate file that holds a CodeFile's debugging information. It is checked by its
 * build id, or else by its checksum. Nothing is fetched unless CROFT_DEBUGINFOD is 1. */
#pragma once

#include <elfutils/libdwfl.h>

/* For a session whose module has its CodeFile as user data. */
extern const Dwfl_Callbacks debug_file_callbacks;

/* The module's DWARF, or NULL. */
Dwarf *debug_file_dwarf(Dwfl_Module *module, Dwarf_Addr *bias);
