/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * fingerprint_memo.h: the fingerprints taken last. A file is archived moments after it is
 * identified, and need not be read for its fingerprint twice. Thread-safe.
 */
#pragma once

#include <pthread.h>

#include "symbols/fingerprint.h"

#define FINGERPRINT_MEMO_ENTRIES 32

/* No owner can set a file's change time back. */
struct file_version {
	uint64_t device, inode, size, changed_ns;
};

/* Initialise the lock and zero the rest. */
struct fingerprint_memo {
	pthread_mutex_t lock;
	size_t n_taken;
	struct {
		struct file_version version;
		struct fingerprint fingerprint;
	} entries[FINGERPRINT_MEMO_ENTRIES];
};

/* Always reads the file. */
int fingerprint_memo_take(struct fingerprint_memo *memo, const struct elf_file *elf,
			  struct fingerprint *ret);
/* Reads it only if it has changed, or is forgotten. */
int fingerprint_memo_recall(struct fingerprint_memo *memo, const struct elf_file *elf,
			    struct fingerprint *ret);
