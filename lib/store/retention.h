/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * retention.h: holds a store, seals what is left open in it, and keeps it within its limits.
 * Every call blocks on the disk. Not thread-safe. No err may be NULL.
 * docs/store.md gives the rules.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "store/claim.h"

/* A pass leaves this part of max_size_bytes free, for what is written until the next. */
#define RETENTION_HEADROOM_DIVISOR 64
/* How far back a snapshot reaches unless it is told. */
#define PIN_DEFAULT_LAST_NS (5 * NS_PER_MIN)

struct retention;

/* UINT64_MAX turns a maximum off. */
struct retention_limits {
	uint64_t max_size_bytes; /* of all but pinned segments */
	uint64_t max_age_ns;
	uint64_t min_free_bytes;
	uint64_t max_pinned_bytes;
};

enum removal_reason {
	REMOVED_FOR_AGE,
	REMOVED_FOR_SIZE,
	REMOVED_FOR_FREE_DISK,
	REMOVAL_REASON_COUNT,
};

struct retention_report {
	uint64_t segment_bytes, pinned_bytes, symbol_bytes; /* no byte is in two of them */
	uint64_t free_bytes;
	uint64_t n_segments, n_pinned;
	uint64_t start_ns, end_ns; /* since the epoch; 0 for an empty store */

	/* Since the start. */
	uint64_t n_removed[REMOVAL_REASON_COUNT];
	uint64_t n_recovered;
	uint64_t n_displaced; /* pins that made way for newer ones */
	uint64_t n_clock_steps;
};

struct pin_request {
	const char *session;
	uint64_t last_ns; /* the segments that end within this time */
	uint64_t n_newest; /* and these, whenever they end */
};

struct pin_result {
	uint64_t n_segments, size_bytes;
	uint64_t start_ns; /* of the oldest, since the epoch */
	uint64_t n_refused; /* older ones, for which max_pinned_bytes leaves no room */
};

/* Creates the store if there is none, and locks it. It reads no segment yet. */
int retention_new(const char *store, const struct retention_limits *limits, struct retention **ret,
		  struct error *err);
void retention_free(struct retention *retention);
DEFINE_CLEANUP(struct retention *, retention_free)

/* Absolute. */
const char *retention_store_path(const struct retention *retention);
void retention_set_limits(struct retention *retention, const struct retention_limits *limits);

/* It goes on past what fails, where it can. STORE_TAKEN if another daemon has taken the store. */
int retention_enforce(struct retention *retention, struct error *err);
int retention_pin(struct retention *retention, const struct pin_request *request,
		  struct pin_result *ret, struct error *err);
/* Releases all of a session's pins. */
int retention_release(struct retention *retention, const char *session, struct pin_result *ret,
		      struct error *err);
struct retention_report retention_report(const struct retention *retention);
