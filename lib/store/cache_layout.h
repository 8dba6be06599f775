/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * cache_layout.h: the directories of perf's build-id cache.
 *
 *   ORIGINAL/PATH/ID/       an entry
 *   .build-id/XX/REST       a relative link to it, where XXREST is the id
 *
 * Functions that give a descriptor give an entry's directory, for the caller to close.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/build_id.h"

#define CACHE_FILE_MODE 0640

/* What an entry may hold. */
#define CACHE_ELF "elf"
#define CACHE_DEBUG "debug"
#define CACHE_VDSO "vdso"
#define CACHE_KALLSYMS "kallsyms"
#define CACHE_STAMP "perfkeep" /* ours alone */

/* Those of them that hold names, the preferred one first. */
#define CACHE_ENTRY_FILES 4
extern const char *const cache_entry_files[CACHE_ENTRY_FILES];

int cache_entry_open(const char *cache, const struct build_id *id);
/* Opens the entry, making it if there is none. path may be anything: it never leads outside. */
int cache_entry_create(const char *cache, const char *path, const struct build_id *id);
int cache_entry_remove(const char *cache, const struct build_id *id);

bool cache_entry_has(int entry_fd, const char *name);
/* The file to read names from, or NULL. */
const char *cache_entry_main_file(int entry_fd);
/* A file that is linked twice counts half. */
uint64_t cache_entry_size_bytes(int entry_fd);
/* The path of a file in an entry. */
int cache_entry_path(const char *cache, const struct build_id *id, const char *name,
		     char ret[static PATH_MAX]);

/* A negative result ends the visit. A cache that does not exist is empty. */
typedef int cache_visitor(void *context, const struct build_id *id, int entry_fd);
int cache_visit(const char *cache, cache_visitor *visit, void *context);
