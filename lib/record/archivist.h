/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* archivist.h: sees to it, from a thread of its own, that the archive can name a segment. */
#pragma once

#include "base/build_id.h"
#include "base/error.h"
#include "base/work_queue.h"

struct binary;
struct file_locator;
struct kernel_region;
struct symbol_archive;

/* Set the first two, which it borrows, and zero the rest. For the queue's owner only. */
struct archivist {
	struct work_queue *queue;
	struct symbol_archive *archive;
	uint64_t n_failures;
	struct error last_failure;
};

/* Each of these is cheap if the archive has the names already. */

/* Takes over found_fd. If that is -1 and the file is needed, it is looked for. */
void archivist_keep_binary(struct archivist *archivist, const struct binary *binary, int found_fd,
			   const struct file_locator *where);
void archivist_keep_kernel(struct archivist *archivist);
void archivist_keep_module(struct archivist *archivist, const struct kernel_region *module);
/* A symbol file that names the frame which ends a cut stack. */
void archivist_keep_stack_cut(struct archivist *archivist);
struct build_id archivist_stack_cut_id(void);
