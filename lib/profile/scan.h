/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * scan.h: walks the files of a selection, and the records of each. Not thread-safe.
 *
 *	while ((r = scan_next_file(scan, &input, err)) > 0)
 *		while ((r = scan_next_record(scan, &record, &time_ns, err)) > 0)
 *
 * It applies the selection's files, host, session and range; samples.h applies the rest. Gaps,
 *losses and damaged files do not stop it: they go into its coverage.
 */
#pragma once

#include "perfdata/reader.h"
#include "profile/coverage.h"
#include "profile/source_list.h"

struct scan;

/* A host that files come from. It lasts as long as the scan. */
struct scanned_host {
	const char *name; /* "[unknown]" if neither path nor file tells */
	struct time_range
		span; /* from its first recorded moment of the range to its last, so far */
	uint64_t explained_ns; /* up to here, the range is recorded or a known gap */
	bool is_in_series, ends_live;
};

/* Called now and then, with a fraction between 0 and 1. */
typedef void scan_progress(double fraction, void *context);

/* Borrows the selection. -ENODATA, with what the store does hold, if no segment is in range. */
int scan_new(const struct selection *selection, struct scan **ret, struct error *err);
void scan_free(struct scan *scan);
DEFINE_CLEANUP(struct scan *, scan_free)

void scan_watch(struct scan *scan, scan_progress *progress, void *context);

/*
 * A wait is otherwise in the range if its end is. After this, one that overlaps the range is, with
 * the time and the period of the overlap.
 */
void scan_trim_waits(struct scan *scan);

/* When the time that a sample stands for began, if it is a wait. */
static inline uint64_t scan_sample_start_ns(const struct decoded_record *sample, uint64_t time_ns)
{
	return time_ns -
	       (recorded_event_is_off_cpu(sample->event) ? MIN(sample->period, time_ns) : 0);
}

/* Returns 1 and an input that lasts until the next call, or 0 after the last file. */
int scan_next_file(struct scan *scan, struct perfdata_input **ret, struct error *err);
/*
 * Returns 1 and the file's next record, or 0 at its end. Samples and losses outside the range are
 * left out. The time is since the epoch if the file has a wall clock, else the record's own.
 */
int scan_next_record(struct scan *scan, struct decoded_record *ret, uint64_t *ret_time_ns,
		     struct error *err);
/* The current file did not record the event in question, so its time counts as a gap. */
void scan_note_missing_event(struct scan *scan);

/* All borrowed. The coverage is complete once scan_next_file() has returned 0. */
const char *scan_path(const struct scan *scan);
const struct source *scan_source(const struct scan *scan);
const struct scanned_host *scan_host(const struct scan *scan);
size_t scan_n_opened(const struct scan *scan); /* of its sources, the current one included */
const struct selection *scan_selection(const struct scan *scan);
const struct source_list *scan_sources(const struct scan *scan);
const struct coverage *scan_coverage(const struct scan *scan);
