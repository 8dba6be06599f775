/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * profile_sender.h: the part of a destination that turns segments into requests of named profiles.
 */
#pragma once

#include "batch.h"
#include "courier.h"
#include "labels.h"

#define PROFILE_ID_BYTES 16

/* One series, as a protocol gets it. */
struct outgoing_profile {
	const struct series *series;
	struct label_set labels;
	struct time_range time;
	uint8_t id[PROFILE_ID_BYTES]; /* a UUID, the same each time that these samples are sent */
};

/* Walks the series of one request. */
struct profile_feed;

const struct batch *profile_feed_batch(const struct profile_feed *feed);
/* NULL past the last. It lasts until the next call. */
struct outgoing_profile *profile_feed_next(struct profile_feed *feed);

struct profile_protocol {
	const char *path;
	const char *const *headers;
	const char *label_names[N_OWN_LABELS];
	/* Appends the request's body. -ENOMEM. */
	int (*encode)(struct profile_feed *feed, struct buffer *out);
	/* Optional: looks for what an answer of success has nonetheless refused. */
	void (*read_success)(struct courier *courier, const struct http_response *response);
};

/* For a struct destination_type. */
int profile_sender_open(struct courier *courier, const struct profile_protocol *protocol,
			void **ret_state, struct error *err);
void profile_sender_close(void *state);
int profile_sender_deliver(void *state, const struct parcel *parcel, struct error *err);
