/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * saved_session.h: what a session needs to come back after a restart, in STORE/state/NAME.json.
 * All of these can wait for the disk.
 */
#pragma once

#include "base/directory_names.h"
#include "base/error.h"
#include "base/identity.h"
#include "record/options.h"

/* Zero-initialise it. */
struct saved_session {
	struct json_object *options; /* see recording_options_to_json() */
	bool configured; /* the configuration has the last word on it */
	bool paused;

	/* Set when it starts. */
	char boot_id[BOOT_ID_SIZE];
	uint64_t ends_ns; /* since the epoch; 0 without a duration */
	struct json_object *processes; /* [{"pid": ..., "birth": ...}], for -p */
};

void saved_session_done(struct saved_session *saved);

/* The names of the sessions that have a file. */
int saved_session_list(const char *store, struct directory_names *list);
int saved_session_read(const char *store, const char *name, struct saved_session *ret,
		       struct error *err);
int saved_session_write(const struct saved_session *saved, const char *store, const char *name,
			struct error *err);
bool saved_session_exists(const char *store, const char *name);
int saved_session_remove(const char *store, const char *name, struct error *err);

/* Notes this boot and, the first time, when the duration ends and who has the pids. */
void saved_session_mark_start(struct saved_session *saved, const struct recording_options *options);
bool saved_session_is_of_this_boot(const struct saved_session *saved);
/* Narrows options to the time and the processes that are left. -ECANCELED if none are. */
int saved_session_narrow(const struct saved_session *saved, struct recording_options *options,
			 struct error *err);
