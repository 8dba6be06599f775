/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* extract.h: a selection as perf.data files of its own, as few as perf allows: one a boot. */
#pragma once

#include "profile/samples.h"

/* For perf's --max-stack, without which it silently leaves out all but 127 frames. */
#define EXTRACT_MAX_STACK "8192"

struct extracted_file {
	int fd; /* of a temporary file without a name */
	uint64_t size_bytes, samples;
	struct time_range span;
	/* The frame table's. archive has that host's own symbols, if its path has told of any. */
	const char *host, *archive;
	struct binary *kernel; /* NULL if the file maps none */
	struct build_id kernel_id; /* as perf knows it */
};

/* Set the first two and zero the rest. */
struct extract {
	bool compress;
	/* Leaves the binaries of the selected stacks with searched_symbols set. */
	bool find_symbols;

	struct extracted_file *files;
	size_t count, capacity;
};

/* Runs the scan to its end. -ENODATA, with the reason, if the selection is empty. */
int extract_run(struct extract *extract, struct scan *scan, struct frame_table *frames,
		struct error *err);
void extract_done(struct extract *extract);

/* The kallsyms that names the file's kernel frames. False if none was needed or found. */
bool extracted_file_kallsyms(const struct extracted_file *file, char ret[static PATH_MAX]);
/* $TMPDIR, or else a place that is on a disk. */
const char *temporary_directory(void);
