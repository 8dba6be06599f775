/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * recording.h: one recording, from opening its events to sealing its last segment.
 *
 * It runs on threads of its own. Any thread may call these functions; all but recording_status()
 * can wait for the disk.
 */
#pragma once

#include "process/jit_names.h"
#include "record/plan.h"
#include "record/tally.h"
#include "store/segment_writer.h"
#include "store/symbol_archive.h"

struct recording;
struct segment_gap;

/* The pointers are borrowed for the recording's life. */
struct recording_setup {
	const struct recording_options *options;
	const struct perf_opener *opener;
	struct segment_destination destination;
	const char *symbols_directory;
	enum symbol_archive_kind archive_kind;
	int command_pid; /* a child that is about to exec, or 0 */
	const struct segment_gap *gap; /* one that lasts until this recording begins, or NULL */
	uint64_t lost_before; /* the tally's unrecorded, of an earlier recording */
	bool paused; /* it begins so */
	/* An eventfd, added to when a segment is sealed, a write fails, or it ends. */
	int notify_fd;
};

enum recording_request {
	RECORDING_RESUME,
	RECORDING_PAUSE, /* seals the segment */
	RECORDING_ROTATE, /* with --overwrite, writes out the rings */
	RECORDING_STOP, /* likewise */
};

enum recording_state {
	RECORDING_PAUSED,
	RECORDING_RUNNING,
	RECORDING_ENDED, /* by request, or because its time is up or its processes are gone */
};

struct recording_status {
	enum recording_state state;
	const struct plan *plan; /* constant */
	size_t ring_bytes;
	double frequency_share; /* see recording_scale_frequency() */
	uint64_t
		awake_ns; /* CLOCK_MONOTONIC: when it last drained its rings, about once a second */
	struct tally tally; /* as of then */
	struct segment_writer_status disk;
	struct jit_statistics jit;
	uint64_t archive_failures;
	struct error archive_failure; /* the latest */
};

/* Once per process, before any thread: fits its limits and its allocator to recording. */
void recording_prepare_process(void);

/* Returns once sampling has begun. The first segment may not be on the disk yet. */
int recording_start(const struct recording_setup *setup, struct recording **ret, struct error *err);
/* Stops it first if need be. Accepts NULL. */
void recording_free(struct recording *recording);

/* Returns once it is done and on the disk. It fails if the disk did, or the recording has ended. */
int recording_request(struct recording *recording, enum recording_request request,
		      struct error *err);
/* Within a second, samples at this share of the frequency asked for. Fixed periods stay. */
void recording_scale_frequency(struct recording *recording, double share);
/* The CPU time of the thread that handles its samples. */
uint64_t recording_cpu_ns(struct recording *recording);
void recording_status(struct recording *recording, struct recording_status *ret);

/* The status as "perfkeep status --json" shows it. The caller owns the result. */
struct json_object *recording_status_to_json(const struct recording_status *status);
