/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* configuration.h: the configuration file and its drop-ins, read as one. */
#pragma once

#include <stdio.h>

#include "config_file.h"
#include "daemon_limits.h"
#include "record/options.h"
#include "store/layout.h"

#define MAX_SESSIONS 64

struct config_entry {
	const struct recording_option *option;
	char *value;
	struct config_place place;
};

struct config_session {
	char name[SESSION_NAME_MAX + 1];
	struct config_place place; /* of its first heading */
	bool enabled;
	struct config_entry *entries; /* those that no later line has replaced */
	size_t n_entries, entries_capacity;
	struct recording_options options; /* a setting for each entry */
	struct config_session *prev, *next;
};

struct config {
	struct daemon_limits limits;
	struct config_session *sessions; /* only the enabled ones */
	struct config_files files;
};

/* Checks all that does not depend on the host. The caller releases *ret with config_done(). */
int config_load(const char *path, struct config *ret, struct error *err);
void config_done(struct config *config);
/* What all the files come to, as one file. */
void config_print(const struct config *config, FILE *out);

struct config_session *config_find_session(const struct config *config, const char *name);
/* Whether this host knows the session's events. It opens none. */
int config_session_check_events(const struct config_session *session, struct error *err);
