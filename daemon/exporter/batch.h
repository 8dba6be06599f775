/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* batch.h: the samples of one request, added up by series and by stack. Not thread-safe. */
#pragma once

#include "profile/profile.h"

enum series_kind {
	SERIES_CPU,
	SERIES_OFF_CPU,
	SERIES_WALL, /* both of those */
	SERIES_EVENTS,
};

/* The texts are the frame table's, and fit to send. */
struct series_key {
	const char *type; /* "cpu", "off_cpu", "wall", or the event's name as an identifier */
	const char *service, *container, *pod; /* empty where there is none */
	uint64_t period_ns; /* of CPU samples, which OTLP counts; else 0 */
	uint64_t kind; /* an enum series_kind */
};

struct batch_entry {
	const struct series *series;
	struct interned *stack; /* see profile_stack() */
	const char *process;

	struct amount amount;
	struct batch_entry *next; /* of its series */
};

/* What becomes one profile. */
struct series {
	struct series_key key;
	uint32_t index;
	struct batch_entry *entries;
	struct amount total;
};

/* What a frame without a name may still be waiting for. */
enum late_names {
	LATE_NONE,
	LATE_BINARY,
	LATE_JIT,
};

/* Set frames and zero the rest. */
struct batch {
	struct frame_table *frames; /* borrowed */

	struct interner series, stacks, entries;
	struct interner owners; /* a sample's event, cgroup and process, for a quick look-up */
	uint64_t *counted; /* caches which frames of which series are in size_bytes */
	/* No less than any protocol makes of it, but for the operator's labels. */
	uint64_t size_bytes;
	uint64_t n_samples;
	struct time_range time;
	enum late_names late_names;
};

/*
 * Returns 1, or -ENOMEM, or 0 if the sample would take a batch that is not empty past max_bytes.
 * Nothing can be added after that. series_bytes is what each series costs besides.
 */
int batch_add(struct batch *batch, const struct sample *sample, struct stack_namer *namer,
	      uint64_t max_bytes, uint64_t series_bytes);
/* Leaves an empty one with the same frames. */
void batch_done(struct batch *batch);

/* NULL past the last. */
const struct series *batch_series(const struct batch *batch, size_t index);

static inline struct stack batch_entry_stack(const struct batch_entry *entry)
{
	return profile_stack(&(struct profile_key){ .stack = entry->stack });
}

static inline const char *series_unit(const struct series *series)
{
	return series->key.kind == SERIES_EVENTS ? "count" : "nanoseconds";
}

static inline uint64_t series_mean_period(const struct series *series)
{
	return MAX(series->total.period / series->total.samples, 1);
}
