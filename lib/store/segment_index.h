/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * segment_index.h: every segment in the store, in memory. Each is looked at once, without opening
 * it; inotify tells of changes. It blocks on the disk. Not thread-safe.
 */
#pragma once

#include "store/claim.h"
#include "store/layout.h"
#include "store/store_clock.h"

enum segment_state {
	SEGMENT_OPEN,
	SEGMENT_SEALED,
	SEGMENT_PINNED,
	SEGMENT_FOREIGN, /* has a segment's name, but is not ours to touch */
	SEGMENT_STATE_COUNT,
};

struct indexed_segment {
	uint64_t number, start_ns; /* as in its name */
	uint64_t size_bytes; /* on the disk */
	int64_t ended_ns; /* by the store's clock */
	enum segment_state state;
	bool is_new; /* it was not yet sealed when its session was listed */
	bool is_abandoned; /* open, with nobody writing to it */
	bool is_counted; /* by symbol_usage.h */
	struct indexed_segment *prev, *next;
};

struct indexed_session {
	struct session_name name;
	int watch;
	struct indexed_segment *segments; /* the oldest first */
	size_t counts[SEGMENT_STATE_COUNT];
	uint64_t bytes[SEGMENT_STATE_COUNT];
	size_t n_uncounted;
	uint64_t symbol_bytes; /* for symbol_usage.h to set */
	struct indexed_session *prev, *next;
};

struct segment_index {
	const struct store_claim *claim;
	const struct store_clock *clock;
	int inotify_fd, store_watch, sessions_watch;
	bool is_stale; /* the next update lists everything anew */
	bool lost_counted; /* a counted segment has left other than by segment_index_forget() */
	struct indexed_session *sessions;
};

/* Borrows both. The index is empty until its first update. */
void segment_index_init(struct segment_index *index, const struct store_claim *claim,
			const struct store_clock *clock);
void segment_index_done(struct segment_index *index);
int segment_index_update(struct segment_index *index);

/* Looks at the file again. The segment is freed if that is gone. */
int segment_index_refresh(struct segment_index *index, struct indexed_session *session,
			  struct indexed_segment *segment);
void segment_index_set_state(struct indexed_session *session, struct indexed_segment *segment,
			     enum segment_state state);
void segment_index_set_counted(struct indexed_session *session, struct indexed_segment *segment,
			       bool is_counted);
/* Frees a segment whose file the caller has removed. */
void segment_index_forget(struct indexed_session *session, struct indexed_segment *segment);

struct indexed_session *segment_index_find(const struct segment_index *index, const char *name);
size_t segment_index_count(const struct segment_index *index, enum segment_state state);
uint64_t segment_index_bytes(const struct segment_index *index, enum segment_state state);
struct segment_path indexed_segment_path(const struct indexed_session *session,
					 const struct indexed_segment *segment);

static inline bool indexed_segment_is_sealed(const struct indexed_segment *segment)
{
	return segment->state == SEGMENT_SEALED || segment->state == SEGMENT_PINNED;
}

static inline bool indexed_segment_is_uncounted(const struct indexed_segment *segment)
{
	return indexed_segment_is_sealed(segment) && !segment->is_counted;
}

static inline struct indexed_segment *indexed_session_last(const struct indexed_session *session)
{
	return session->segments ? session->segments->prev : NULL;
}

static inline struct indexed_segment *indexed_segment_before(const struct indexed_session *session,
							     const struct indexed_segment *segment)
{
	return segment == session->segments ? NULL : segment->prev;
}
