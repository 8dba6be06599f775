/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* records.h: the kernel's records, as the attrs that perfkeep opens lay them out. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

/* Every event has these, so that any record's time and id lie at a fixed place. */
#define RECORD_SAMPLE_TYPE                                                              \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_CPU)
#define RECORD_MAX_BYTES 65536
#define COMM_SIZE 16

/* Starts a sample. */
struct sample_head {
	struct perf_event_header header;
	uint64_t id;
	uint64_t ip;
	uint32_t pid, tid;
	uint64_t time_ns;
	uint32_t cpu, reserved;
};

/* Ends every other record. */
struct record_trailer {
	uint32_t pid, tid;
	uint64_t time_ns;
	uint32_t cpu, reserved;
	uint64_t id;
};

/* Each of the following comes after the header. A string follows where a comment says so. */

struct mmap2_body { /* then the path */
	uint32_t pid, tid;
	uint64_t start, length, file_offset;
	union {
		struct {
			uint32_t major, minor;
			uint64_t inode, generation;
		};
		struct { /* with PERF_RECORD_MISC_MMAP_BUILD_ID */
			uint8_t build_id_size, reserved[3];
			uint8_t build_id[20];
		};
	};
	uint32_t protection, flags;
};

struct comm_body { /* then the name */
	uint32_t pid, tid;
};

struct task_body { /* FORK and EXIT */
	uint32_t pid, parent_pid, tid, parent_tid;
	uint64_t time_ns;
};

struct ksymbol_body { /* then the name */
	uint64_t start;
	uint32_t length;
	uint16_t type, flags;
};

struct cgroup_body { /* then the path */
	uint64_t id;
};

struct lost_body {
	uint64_t id, count;
};

/* The record must be long enough to have one, as any from ring_merge.h is. */
static inline const struct record_trailer *record_trailer(const struct perf_event_header *record)
{
	return (const struct record_trailer *)((const char *)record + record->size) - 1;
}

static inline uint64_t record_time_ns(const struct perf_event_header *record)
{
	return record->type == PERF_RECORD_SAMPLE ? ((const struct sample_head *)record)->time_ns :
						    record_trailer(record)->time_ns;
}
