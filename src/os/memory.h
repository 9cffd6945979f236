/* The kernel's memory calls. Any of them can fail, and none changes errno. Addresses are
   multiples of os_page_size(); sizes are rounded up to it unless noted. */
#pragma once

#include "os/base.h"

/* A multiple of every page size that Croft runs on. */
#define LARGEST_PAGE (64 * KIB)

/* 4, 16 or 64 KiB. */
size_t os_page_size(void);

/* Zeroed, writable memory, or NULL. */
void *os_map(size_t size);

/* The same at exactly `address`, if nothing is there. */
bool os_map_at(void *address, size_t size);

/* Replaces the caller's own pages by fresh ones. Unlike purging, this frees their page tables on
   every kernel, and a huge page cannot come where there is one. */
bool os_renew(void *address, size_t size);

/* Inaccessible address space, or NULL; os_commit makes a part of it writable. */
void *os_reserve(size_t size);
bool os_commit(void *address, size_t size);

/* Resizes a mapping. On failure returns NULL and leaves it whole. */
void *os_remap(void *address, size_t size, size_t new_size, bool may_move);

bool os_unmap(void *address, size_t size);

/* Gives the pages back to the system, locked ones too. They read as zero only after success, and
   only if os_purge_works says so afterwards. */
bool os_purge(void *address, size_t size);

/* Some emulators and sandboxes report success and purge nothing. This tries it on `page`, which
   holds nothing of value. Threads may share that page. */
bool os_purge_works(void *page);

/* Asks for transparent huge pages, or forbids them. A hint. */
void os_advise_huge(void *address, size_t size, bool wanted);

/* Breaks up the huge page around this page. One that is purged in part stays occupied until then.
   A hint. */
void os_split_huge(void *page);

/* Takes a range's page faults in one call. Those for reading take no memory. A hint. */
void os_populate(const void *address, size_t size, bool for_writing);

/* The kernel's setting for transparent huge pages. It opens a file. */
typedef enum HugeMode { HUGE_IF_ADVISED, HUGE_ALWAYS, HUGE_NEVER } HugeMode;
HugeMode os_huge_mode(void);

/* How many of the first RESIDENCY_PAGES pages of the range are resident; zero if that is unknown.
 */
enum { RESIDENCY_PAGES = 512 };
size_t os_resident_pages(const void *address, size_t size);

/* Whether address space counts against a limit, as under ulimit -v or -d. */
bool os_address_space_is_limited(void);

/* True only if the kernel says that nothing is mapped at this page. */
bool os_is_unmapped(const void *address);
