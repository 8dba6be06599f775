/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * samples.h: picks a selection's samples out of the records of a scan, and says whose they are.
 * Not thread-safe.
 */
#pragma once

#include "profile/scan.h"
#include "profile/stack_namer.h"

struct sample_picker;

/* Its names are the frame table's. */
struct sample {
	const struct decoded_record *record;
	uint64_t time_ns; /* as the scan gave it */
	const char *host;
	const char *thread, *process; /* "[unknown]" if the file does not name them */
	bool is_wall_time; /* it was selected as a part of that */
	const char *cgroup; /* NULL if the file does not tell */
};

/* What is taken when the selection names no event. */
enum default_events {
	FIRST_SAMPLED_EVENT, /* samples of different events cannot be added up */
	ALL_EVENTS, /* counter readings too */
};

/* How many samples in the range an event has, selected or not. */
struct event_tally {
	const char *name;
	bool selected;
	uint64_t samples;
};

/* Borrows the scan and the frames. */
int sample_picker_new(struct scan *scan, struct frame_table *frames, enum default_events events,
		      struct sample_picker **ret, struct error *err);
void sample_picker_free(struct sample_picker *picker);
DEFINE_CLEANUP(struct sample_picker *, sample_picker_free)

int sample_picker_begin_file(struct sample_picker *picker, struct perfdata_input *input,
			     struct error *err);
/* Give it every record. Returns 1 and fills *ret for a selected sample, or else 0. */
int sample_picker_feed(struct sample_picker *picker, const struct decoded_record *record,
		       uint64_t time_ns, struct sample *ret, struct error *err);
/* Names the stack and the context of the sample last fed. Borrowed. */
struct stack_namer *sample_picker_namer(struct sample_picker *picker);
const struct recorded_host *sample_picker_host(const struct sample_picker *picker);

/* Whether they are equal, or one is the other with modifiers. */
bool event_names_agree(const char *a, const char *b);

/* NULL past the last. */
const struct event_tally *sample_picker_tally(const struct sample_picker *picker, size_t index);
/* Once the scan is over: 0 if a sample was selected, or else -ENODATA and what there is instead. */
int sample_picker_check(const struct sample_picker *picker, struct error *err);
