/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * format.h: the parts of perf.data that the kernel's headers do not describe. See docs/format.md.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#define PERFDATA_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" when little-endian */

/* perf 6.1 rejects a file with longer attrs. */
#define PERFDATA_ATTR_SIZE 128

struct perfdata_section {
	uint64_t offset;
	uint64_t size;
};

struct perfdata_header {
	uint64_t magic;
	uint64_t size;
	uint64_t attr_size; /* of one attr and the section that lists its ids */
	struct perfdata_section attrs;
	struct perfdata_section data;
	struct perfdata_section event_types;
	uint64_t features[4]; /* a bit for each section in the table that follows the data */
};

enum perfdata_feature {
	PERFDATA_FEATURE_TRACING_DATA = 1,
	PERFDATA_FEATURE_BUILD_ID = 2,
	PERFDATA_FEATURE_HOSTNAME = 3,
	PERFDATA_FEATURE_OSRELEASE = 4,
	PERFDATA_FEATURE_VERSION = 5,
	PERFDATA_FEATURE_ARCH = 6,
	PERFDATA_FEATURE_NRCPUS = 7,
	PERFDATA_FEATURE_CMDLINE = 11,
	PERFDATA_FEATURE_EVENT_DESC = 12,
	PERFDATA_FEATURE_COMPRESSED = 27,
	PERFDATA_FEATURE_CLOCK_DATA = 29,
	PERFDATA_FEATURE_COUNTERS = 199, /* ours: see counter_format.h */
	PERFDATA_FEATURE_SEGMENT_INFO = 200, /* ours: see segment_info.h */
	PERFDATA_FEATURE_LIMIT = 256,
};

/* Records that tools write, numbered after the kernel's. */
enum perfdata_record {
	PERFDATA_RECORD_PADDING = 65, /* the obsolete EVENT_TYPE, which every reader skips */
	PERFDATA_RECORD_FINISHED_ROUND = 68,
	PERFDATA_RECORD_COMPRESSED = 81,
};

/* The outermost frame of a stack that could not be finished lies in a mapping of this name. */
#define PERFDATA_OFF_CPU_EVENT "offcpu-time" /* its period is nanoseconds */
#define PERFDATA_STACK_CUT_PATH "/[stack cut]"
#define PERFDATA_KERNEL_PATH "[kernel.kallsyms]_text"
