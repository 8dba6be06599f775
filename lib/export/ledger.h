/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * ledger.h: how far a destination has been served, and how that has gone. The exporter keeps one
 * for each in STORE/export/NAME.json. Not thread-safe.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "store/layout.h"

#define CURSOR_AT_END UINT64_MAX
#define LEDGER_SESSION_GAPS " \t,"

/* Totals since the destination was first configured. */
enum export_count {
	EXPORT_SENT_SEGMENTS,
	EXPORT_SENT_SAMPLES,
	EXPORT_SENT_REQUESTS,
	EXPORT_SENT_BYTES, /* of the bodies that were accepted */
	EXPORT_FAILED_REQUESTS, /* attempts that were made again */
	EXPORT_REFUSED_REQUESTS, /* for good, in whole or in part */
	EXPORT_REFUSED_SAMPLES, /* of those refused in whole */
	EXPORT_REJECTED_PROFILES, /* of those refused in part */
	EXPORT_EXPIRED_SEGMENTS, /* removed from the store before they were sent */
	EXPORT_DAMAGED_SEGMENTS, /* sent only as far as they could be read */
	EXPORT_N_COUNTS,
};

struct export_cursor {
	struct session_name session;
	struct segment_name segment; /* those before it are done with */
	uint64_t position; /* of its records, those that are done with; or CURSOR_AT_END */
};

/* Zero-initialise it. Times are since the epoch. */
struct ledger {
	char name[SESSION_NAME_MAX + 1];
	char type[16];
	char url[512];
	char sessions[1024]; /* patterns with gaps between them, or "all" */

	struct export_cursor *cursors;
	size_t n_cursors, cursors_capacity;

	uint64_t counts[EXPORT_N_COUNTS];
	uint64_t last_success_ns;
	uint64_t last_error_ns;
	struct error last_error;
	bool is_failing; /* the last error still holds up the backlog */
};

/* Fills in all but the name. -ENOENT for a new destination, -EBADMSG for a damaged file. */
int ledger_load(struct ledger *ledger, int store_fd);
/* The old file or the whole new one survives a crash. */
int ledger_save(const struct ledger *ledger, int store_fd);
/* The caller releases *ret with ledger_done(). */
int ledger_copy(const struct ledger *ledger, struct ledger *ret);
void ledger_done(struct ledger *ledger);

bool ledger_takes_session(const struct ledger *ledger, const char *session);
/* NULL if nothing of the session has been sent. */
struct export_cursor *ledger_cursor(const struct ledger *ledger, const char *session);
int ledger_set_cursor(struct ledger *ledger, const struct export_cursor *cursor);
/* Once there are many, drops those of sessions that have left the store. */
void ledger_drop_stale_cursors(struct ledger *ledger, int store_fd);

/* All but the cursors, for the caller to own. The counts are named as in "sent_bytes". */
struct json_object *ledger_describe(const struct ledger *ledger);
