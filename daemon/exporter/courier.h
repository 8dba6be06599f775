/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * courier.h: takes the store's segments to one destination. Each has a thread of its own, so that
 * none waits for another.
 */
#pragma once

#include "destination.h"
#include "http.h"

/* Borrows the section and the path. It winds down once stop_fd is readable. */
int courier_start(const struct section *section, const char *store, int stop_fd,
		  struct courier **ret, struct error *err);
/* Waits for its thread, so make stop_fd readable first. */
void courier_free(struct courier *courier);
/* export_status_of() its ledger. Any thread may call it. */
struct json_object *courier_describe(struct courier *courier);

/* The rest is for a destination's type, on the courier's thread. */

const struct section *courier_section(const struct courier *courier);
/* A type may keep files of its own in STORE/export/, named after its section. */
const char *courier_store(const struct courier *courier);
/* The "host" key, or else the host's present name. */
const char *courier_host(const struct courier *courier);

/*
 * Makes the request until there is an answer other than VERDICT_RETRY, and returns that verdict or
 * -ECANCELED. It backs off, and counts and shows failures and refusals. Only a POST or PUT can be
 * refused; VERDICT_TOO_LARGE is left to the caller. Release the response whatever the result.
 */
int courier_send(struct courier *courier, const struct http_request *request,
		 struct http_response *response);
/* Counts a refusal that courier_send() could not see, and shows the receiver's reason. */
void courier_note_refusal(struct courier *courier, const char *reason);
void courier_count(struct courier *courier, enum export_count count, uint64_t amount);
/* Durably notes how much of the parcel is done with. Not needed after its last request. */
void courier_advance(struct courier *courier, const struct parcel *parcel, uint64_t position);
/* Returns whether the courier is to go on. */
bool courier_pause(const struct courier *courier, uint64_t ns);
