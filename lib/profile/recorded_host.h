/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * recorded_host.h: threads, mappings and cgroups, as one file's records have told them so far.
 * It reads those records as perf does, so that both give a sample the same names.
 */
#pragma once

#include "perfdata/reader.h"
#include "profile/frame_table.h"
#include "profile/memory_map.h"

struct recorded_thread {
	const char *name; /* NULL until a record gives it */
	struct memory_map *map; /* in the thread whose id is the process's */
};

/* Set frames and zero the rest. */
struct recorded_host {
	struct frame_table *frames; /* borrowed; it holds all names and binaries */
	struct interner threads; /* by tid */
	struct interner cgroups; /* paths by id */
	struct interner build_ids; /* by path, for mappings that carry none */
	struct memory_map *kernel_map;
	uint64_t last_version;

	const char *archive;
	bool from_perfkeep;
	bool other_release; /* of the kernel, than runs here */
	struct build_id kallsyms_id;
	struct build_id kernel_id; /* its own, where kernel has that of its kallsyms */
	struct binary *kernel;
	/* A symbol and its address in this boot, from which KASLR's shift follows. */
	const char *kernel_anchor;
	uint64_t kernel_anchor_address;
};

/* Forgets the last file. archive has the symbols of this file's own host, and may be NULL. */
int recorded_host_begin(struct recorded_host *host, struct perfdata_input *input,
			const char *archive, struct error *err);
/* Takes any record. One that is too short for its type changes nothing. */
int recorded_host_apply(struct recorded_host *host, const struct perf_event_header *record,
			struct error *err);
void recorded_host_done(struct recorded_host *host);

/* NULL if no record has told of it. */
const struct recorded_thread *recorded_host_thread(const struct recorded_host *host, int32_t tid);
const char *recorded_host_cgroup(const struct recorded_host *host, uint64_t id);
