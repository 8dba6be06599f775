/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* destination.h: what a type of destination provides. All but check run on its courier's thread. */
#pragma once

#include "export/unsent.h"

struct courier;
struct http_response;
struct section;

/* What an answer means for the request. */
enum verdict {
	VERDICT_ACCEPTED,
	VERDICT_REFUSED, /* for good: the data is at fault */
	VERDICT_BROKEN, /* not to be retried, though the receiver is at fault: refused, and a pause
			 */
	VERDICT_TOO_LARGE,
	VERDICT_RETRY, /* the receiver is busy or down, or our settings are wrong */
};

/* A sealed segment to deliver. */
struct parcel {
	const struct unsent_segment *segment;
	char *path;
	int fd; /* stays readable if retention removes the file */
	uint64_t position; /* as last given to courier_advance(), or 0 */
};

struct destination_type {
	const char *name;
	/* How far back a new destination starts, unless "backfill" says. 0 for all there is. */
	uint64_t backfill_ns;
	/* Optional: whether the section's keys suffice. It must open nothing. */
	int (*check)(const struct section *section, struct error *err);

	/* The state borrows the courier. */
	int (*open)(struct courier *courier, void **ret_state, struct error *err);
	void (*close)(void *state);
	/*
	 * Sends the parcel with courier_send(). After 0 the cursor moves past it. So it does after
	 * -EBADMSG or -ENOENT, which count it as damaged or expired. -ECANCELED is passed on from
	 * courier_send(). Any other error is shown, and the parcel comes again after a pause.
	 */
	int (*deliver)(void *state, const struct parcel *parcel, struct error *err);
	/* Optional: called when nothing is left to deliver, at least once a minute. */
	int (*tend)(void *state, struct error *err);
	/* Optional: corrects what courier_send() would make of an answer by its status. */
	enum verdict (*judge)(const struct http_response *response, enum verdict usual);
};

/* In any letter case. NULL if there is none. */
const struct destination_type *destination_type_find(const char *name);
