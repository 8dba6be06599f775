/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * mapped_file.h: the files that mappings name, and the binary behind each. Not thread-safe, and
 * never blocks.
 *
 * A file can be rewritten in place, and no record tells of it. So each new mapping checks that the
 * file is still as it was, and otherwise gets an entry of its own.
 */
#pragma once

#include "process/address_space.h"
#include "process/binary_cache.h"

struct mapped_file {
	unsigned refs;
	bool has_content; /* not so anonymous memory, or another word size's vDSO */
	bool listed; /* in the table, as the newest of its name */
	bool searching;
	unsigned n_holds; /* times that it was taken hold of, in case it would be sampled */
	struct binary *binary; /* a reference, once it is found */
	uint64_t mapped_ns; /* first, since the epoch */
	uint64_t checked_ns, searched_ns;
	/* The latest process to map it during a search: the one to try if that fails. Or 0. */
	uint32_t next_pid;
	struct file_locator next_where;
	struct mapped_file *prev, *next;
	UT_hash_handle hh;

	/* The key. */
	uint64_t device, inode;
	char path[];
};

/* Set binaries and zero the rest. */
struct mapped_file_table {
	struct binary_cache binaries;
	struct mapped_file *files;
	struct mapped_file *searching; /* each holds a reference */
	uint64_t added_ns; /* when a file last was new */
	uint64_t searched_ns; /* when a new one last was not at its path in our root */
};

enum mapped_file_state {
	MAPPED_FILE_READY, /* its binary is */
	MAPPED_FILE_PENDING, /* ask again when a loader has finished */
	MAPPED_FILE_NO_ELF, /* code that was made at run time */
	MAPPED_FILE_MISSING,
};

/* Whether news of a mapping made at the time can wait: its file is unchanged, and needs no hold. */
bool mapped_file_is_familiar(struct mapped_file_table *table, const struct file_locator *where,
			     uint64_t time_ns);
/* A reference, or NULL when out of memory. Takes hold of a new file while its process lives. */
struct mapped_file *mapped_file_get(struct mapped_file_table *table, uint32_t pid,
				    const struct file_locator *where, uint64_t time_ns);
/* Accepts NULL. */
void mapped_file_put(struct mapped_file *file);

/* For a mapping that the thread was sampled in. Starts whatever loading is still to be done. */
enum mapped_file_state mapped_file_load(struct mapped_file_table *table, struct mapping *mapping,
					uint32_t pid, uint32_t tid);
/* Borrows the mapping's path. */
struct file_locator mapped_file_locator(const struct mapping *mapping, uint32_t tid);

void mapped_file_table_trim(struct mapped_file_table *table);
/* After the loaders' queue and every mapping are gone. */
void mapped_file_table_done(struct mapped_file_table *table);
