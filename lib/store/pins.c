/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "store/pins.h"

#include <utlist.h>

#include "store/segment_state.h"

static int set_pin(struct segment_index *index, struct indexed_session *session,
		   struct indexed_segment *segment, bool pinned, struct error *err)
{
	struct segment_path path = indexed_segment_path(session, segment);
	_cleanup_close_ int fd =
		openat(index->claim->fd, path.text, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0 || fchmod(fd, pinned ? SEGMENT_MODE_PINNED : SEGMENT_MODE_SEALED) < 0 ||
	    (pinned && fsync(fd) < 0))
		return error_errno(err, "cannot %s %s", pinned ? "pin" : "release", path.text);
	segment_index_set_state(session, segment, pinned ? SEGMENT_PINNED : SEGMENT_SEALED);
	return 0;
}

static void add_to_result(struct pin_result *result, const struct indexed_segment *segment)
{
	result->start_ns =
		result->n_segments++ ? MIN(result->start_ns, segment->start_ns) : segment->start_ns;
	result->size_bytes += segment->size_bytes;
}

int pins_add(struct segment_index *index, const struct pin_request *request, uint64_t max_bytes,
	     struct pin_result *ret, struct error *err)
{
	struct indexed_session *session = segment_index_find(index, request->session);
	struct indexed_segment *segment = session ? indexed_session_last(session) : NULL;
	struct pin_result result = {};

	for (; segment; segment = indexed_segment_before(session, segment)) {
		uint64_t age_ns = store_clock_now_ns(index->clock) - segment->ended_ns;

		if (!indexed_segment_is_sealed(segment))
			continue;
		if (age_ns > request->last_ns &&
		    result.n_segments + result.n_refused >= request->n_newest)
			break;
		if (result.n_refused || result.size_bytes + segment->size_bytes > max_bytes) {
			result.n_refused++;
			continue;
		}
		if (segment->state == SEGMENT_SEALED &&
		    set_pin(index, session, segment, true, err) < 0)
			return err->code;
		add_to_result(&result, segment);
	}
	*ret = result;
	return 0;
}

int pins_release(struct segment_index *index, const char *name, struct pin_result *ret,
		 struct error *err)
{
	struct indexed_session *session = segment_index_find(index, name);
	struct indexed_segment *segment;
	struct pin_result result = {};

	if (!session)
		return error_say(err, -ENOENT, "the store holds no session \"%s\"", name);
	DL_FOREACH(session->segments, segment) {
		if (segment->state != SEGMENT_PINNED)
			continue;
		if (set_pin(index, session, segment, false, err) < 0)
			return err->code;
		add_to_result(&result, segment);
	}
	*ret = result;
	return 0;
}

static int release_oldest(struct segment_index *index, struct error *err)
{
	struct indexed_session *session, *owner = NULL;
	struct indexed_segment *segment, *oldest = NULL;

	DL_FOREACH(index->sessions, session) {
		DL_SEARCH_SCALAR(session->segments, segment, state, SEGMENT_PINNED);
		if (segment && (!oldest || segment->ended_ns < oldest->ended_ns)) {
			oldest = segment;
			owner = session;
		}
	}
	return oldest ? set_pin(index, owner, oldest, false, err) : 0;
}

int pins_trim(struct segment_index *index, uint64_t max_bytes, struct error *err)
{
	int count = 0;

	for (; segment_index_bytes(index, SEGMENT_PINNED) > max_bytes; count++)
		if (release_oldest(index, err) < 0)
			return err->code;
	return count;
}
