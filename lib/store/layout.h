/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * layout.h: where things lie in the store.
 *
 *   version                                            STORE_VERSION, in decimal
 *   clock                                              see store_clock.h
 *   socket                                             the path of its daemon's socket
 *   lost.NAME                                          see loss_note.h
 *   sessions/NAME/0000000042-20270102T140300Z.perf.data   a segment
 *   export/                                            see export/ledger.h
 *   symbols/                                           see symbol_archive.h
 *
 * A segment's name holds its number in the session, which keeps names in order when the wall clock
 * steps back, and the second in which it began. A sealed segment's mtime is its end, and
 * segment_state.h tells what its mode means.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define STORE_VERSION 1
#define STORE_SESSIONS "sessions"
#define STORE_SOCKET "socket"
#define STORE_EXPORT "export"
#define STORE_SYMBOLS "symbols"
#define SESSION_NAME_MAX 64

struct error;

struct segment_name {
	uint64_t number;
	uint64_t start_ns; /* since the epoch, rounded down to a second */
	char text[48];
};

struct session_name {
	char text[SESSION_NAME_MAX + 1];
};

struct segment_path {
	char text[sizeof(STORE_SESSIONS) + sizeof(struct session_name) +
		  sizeof(struct segment_name)];
};

/* The option if it is not NULL, else $PERFKEEP_STATE_DIR, else the default. */
const char *store_directory(const char *option);
/* Opens an existing store and checks its version. Returns a descriptor for the directory. */
int store_open(const char *directory, struct error *err);

/* Names are letters, digits and "_.-", and start with neither '.' nor '-'. */
int session_name_check(const char *name, struct error *err);

struct segment_name segment_name_make(uint64_t number, uint64_t start_ns);
/* -EINVAL for any name that segment_name_make() would not give. */
int segment_name_parse(const char *text, struct segment_name *ret);

/* Relative to the store. With a name of "", the session's directory. */
struct segment_path segment_path_make(const char *session, const char *name);

/* Both give a sorted array that the caller frees. What does not exist is empty. */
int store_list_sessions(int store_fd, struct session_name **ret, size_t *ret_count);
int store_list_segments(int store_fd, const char *session, struct segment_name **ret,
			size_t *ret_count);
/* Leaves out the names that sort before first, which is much quicker than parsing them. */
int store_list_segments_from(int store_fd, const char *session, const char *first,
			     struct segment_name **ret, size_t *ret_count);
