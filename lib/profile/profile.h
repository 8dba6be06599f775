/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * profile.h: samples added up by stack and by whatever else the caller keeps apart. Its memory
 * follows the distinct stacks, not the samples. Not thread-safe.
 */
#pragma once

#include "profile/samples.h"

#define PROFILE_MAX_SLOTS 300

/* What tells entries apart. The fields of a key that are not asked for are zero. */
enum profile_detail {
	PROFILE_LEAF = 1 << 0, /* a stack of just the sampled frame */
	PROFILE_STACK = 1 << 1,
	PROFILE_PROCESS_NAME = 1 << 2,
	PROFILE_PID = 1 << 3,
	PROFILE_THREAD_NAME = 1 << 4,
	PROFILE_TID = 1 << 5,
	PROFILE_CGROUP = 1 << 6,
	PROFILE_CPU = 1 << 7,
	PROFILE_CONTEXT = 1 << 8,
	PROFILE_TIME = 1 << 9, /* in at most PROFILE_MAX_SLOTS slots of a round length */
	PROFILE_HOST = 1 << 10,
};

struct profile_key {
	uint64_t slot; /* it starts at slot * slot_ns */
	struct interned *stack; /* see profile_stack() */
	const char *host, *process, *thread, *cgroup;
	int32_t pid, tid, cpu;
	uint32_t context; /* an enum context */
};

struct amount {
	uint64_t samples;
	uint64_t period; /* their sum: nanoseconds for a clock, or else events */
};

struct profile;

/* Takes a profile's entries whenever it has many, which it then forgets. 0 or -ENOMEM. */
struct profile_sink {
	int (*take)(void *context, const struct profile *profile);
	void *context;
};

/* Set frames, details and perhaps the sink, and zero the rest. */
struct profile {
	struct frame_table *frames; /* borrowed */
	unsigned details;
	struct profile_sink sink;

	struct interner stacks;
	struct interner entries;
	struct amount total;
	uint64_t uniform_period; /* that of every sample, or 0 if they differ */
	const char *event; /* of the first sample */
	bool event_is_clock;
	bool has_waits; /* it is off-CPU or wall time: nanoseconds too, but of threads, not CPUs */

	uint64_t slot_ns;
	struct time_range sampled;

	/*
	 * From profile_collect(): one of the events in the range that were not selected, or NULL.
	 */
	const char *other_event;
};

int profile_add(struct profile *profile, const struct sample *sample, struct stack_namer *namer,
		struct error *err);
/* Runs the scan to its end and adds its selection. -ENODATA, with the reason, if that is empty. */
int profile_collect(struct profile *profile, struct scan *scan, struct error *err);
void profile_done(struct profile *profile);

static inline bool profile_is_time(const struct profile *profile)
{
	return profile->event_is_clock || profile->has_waits;
}

static inline size_t profile_count(const struct profile *profile)
{
	return profile->entries.count;
}

static inline const struct profile_key *profile_key(const struct profile *profile, size_t index)
{
	return interned_key(profile->entries.items[index]);
}

static inline struct amount profile_amount(const struct profile *profile, size_t index)
{
	return *(struct amount *)interned_value(profile->entries.items[index]);
}

/* Empty if the profile keeps no stacks. */
static inline struct stack profile_stack(const struct profile_key *key)
{
	return key->stack ? (struct stack){ interned_key(key->stack),
					    key->stack->size / sizeof(uint32_t) } :
			    (struct stack){};
}

static inline void amount_add(struct amount *sum, struct amount amount)
{
	sum->samples += amount.samples;
	sum->period += amount.period;
}
