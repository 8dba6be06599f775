/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "store/segment_index.h"

#include <sys/inotify.h>
#include <utlist.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "store/recovery.h"
#include "store/segment_state.h"

#define WATCH_DIRECTORIES (IN_CREATE | IN_DELETE | IN_MOVE)
/* Not IN_CREATE: a file that is still being copied in would look like one to recover. */
#define WATCH_FILES (IN_CLOSE_WRITE | IN_DELETE | IN_MOVE)

void segment_index_init(struct segment_index *index, const struct store_claim *claim,
			const struct store_clock *clock)
{
	*index = (struct segment_index){
		.claim = claim,
		.clock = clock,
		.inotify_fd = -1,
		.is_stale = true,
	};
}

static void add_to_totals(struct indexed_session *session, const struct indexed_segment *segment)
{
	session->counts[segment->state]++;
	session->n_uncounted += indexed_segment_is_uncounted(segment);
	session->bytes[segment->state] += segment->size_bytes;
}

static void take_from_totals(struct indexed_session *session, const struct indexed_segment *segment)
{
	session->counts[segment->state]--;
	session->n_uncounted -= indexed_segment_is_uncounted(segment);
	session->bytes[segment->state] -= segment->size_bytes;
}

void segment_index_set_state(struct indexed_session *session, struct indexed_segment *segment,
			     enum segment_state state)
{
	take_from_totals(session, segment);
	segment->state = state;
	add_to_totals(session, segment);
}

void segment_index_set_counted(struct indexed_session *session, struct indexed_segment *segment,
			       bool is_counted)
{
	take_from_totals(session, segment);
	segment->is_counted = is_counted;
	add_to_totals(session, segment);
}

void segment_index_forget(struct indexed_session *session, struct indexed_segment *segment)
{
	take_from_totals(session, segment);
	DL_DELETE(session->segments, segment);
	free(segment);
}

static void drop_session(struct segment_index *index, struct indexed_session *session)
{
	struct indexed_segment *segment, *next;

	DL_FOREACH_SAFE(session->segments, segment, next) {
		index->lost_counted |= segment->is_counted;
		free(segment);
	}
	if (session->watch >= 0)
		inotify_rm_watch(index->inotify_fd, session->watch);
	DL_DELETE(index->sessions, session);
	free(session);
}

void segment_index_done(struct segment_index *index)
{
	struct indexed_session *session, *next;

	DL_FOREACH_SAFE(index->sessions, session, next)
		drop_session(index, session);
	closep(&index->inotify_fd);
}

struct segment_path indexed_segment_path(const struct indexed_session *session,
					 const struct indexed_segment *segment)
{
	return segment_path_make(session->name.text,
				 segment_name_make(segment->number, segment->start_ns).text);
}

static enum segment_state state_of(mode_t mode)
{
	if (!S_ISREG(mode))
		return SEGMENT_FOREIGN;
	if (!segment_mode_is_sealed(mode))
		return SEGMENT_OPEN;
	return segment_mode_is_pinned(mode) ? SEGMENT_PINNED : SEGMENT_SEALED;
}

int segment_index_refresh(struct segment_index *index, struct indexed_session *session,
			  struct indexed_segment *segment)
{
	struct stat st;

	if (fstatat(index->claim->fd, indexed_segment_path(session, segment).text, &st,
		    AT_SYMLINK_NOFOLLOW) < 0) {
		int r = errno == ENOENT ? 0 : negative_errno();

		index->lost_counted |= segment->is_counted;
		segment_index_forget(session, segment);
		return r;
	}
	take_from_totals(session, segment);
	if (segment->state != SEGMENT_FOREIGN)
		segment->state = state_of(st.st_mode);
	segment->is_new |= segment->state == SEGMENT_OPEN;
	segment->size_bytes = st.st_blocks * S_BLKSIZE;
	segment->ended_ns = store_clock_from_wall_ns(
		index->clock, (int64_t)MAX(timespec_to_ns(st.st_mtim), segment->start_ns));
	add_to_totals(session, segment);
	return 0;
}

static int compare_to(const struct indexed_segment *segment, const struct segment_name *name)
{
	return COMPARE(segment->number, name->number) ?: COMPARE(segment->start_ns, name->start_ns);
}

/* The last one that is not after the name. Changes happen at either end, so search from both. */
static struct indexed_segment *find_place(const struct indexed_session *session,
					  const struct segment_name *name)
{
	struct indexed_segment *front = session->segments, *back = indexed_session_last(session);

	for (; front; front = front->next, back = back->prev) {
		if (compare_to(back, name) <= 0)
			return back;
		if (compare_to(front, name) > 0)
			return indexed_segment_before(session, front);
	}
	return NULL;
}

static int note_name(struct segment_index *index, struct indexed_session *session,
		     const struct segment_name *name, bool is_new)
{
	struct indexed_segment *place = find_place(session, name), *segment = place;

	if (!place || compare_to(place, name) != 0) {
		segment = malloc(sizeof(*segment));
		if (!segment)
			return -ENOMEM;
		*segment = (struct indexed_segment){
			.number = name->number,
			.start_ns = name->start_ns,
			.is_new = is_new,
		};
		DL_APPEND_ELEM(session->segments, place, segment);
		add_to_totals(session, segment);
	}
	return segment_index_refresh(index, session, segment);
}

/* Where the host has run out of watches, each update lists everything. */
static int watch(struct segment_index *index, const char *relative_path, uint32_t events)
{
	char path[PATH_MAX + sizeof(struct segment_path)];
	int descriptor;

	snprintf(path, sizeof(path), "%s/%s", index->claim->path, relative_path);
	descriptor = inotify_add_watch(index->inotify_fd, path, events | IN_ONLYDIR);
	if (descriptor < 0 && errno != ENOENT && errno != ENOTDIR)
		index->is_stale = true;
	return descriptor;
}

struct indexed_session *segment_index_find(const struct segment_index *index, const char *name)
{
	struct indexed_session *session;

	DL_FOREACH(index->sessions, session)
		if (text_equal(session->name.text, name))
			break;
	return session;
}

static int list_session(struct segment_index *index, const char *name)
{
	struct indexed_session *session = segment_index_find(index, name);
	_cleanup_free_ struct segment_name *names = NULL;
	struct segment_path path = segment_path_make(name, "");
	size_t count = 0;
	int r;

	if (session)
		drop_session(index, session);
	if (faccessat(index->claim->fd, path.text, F_OK, 0) < 0)
		return 0;
	session = calloc(1, sizeof(*session));
	if (!session)
		return -ENOMEM;
	snprintf(session->name.text, sizeof(session->name.text), "%s", name);
	session->watch = watch(index, path.text, WATCH_FILES);
	DL_APPEND(index->sessions, session);

	recovery_remove_unnamed(index->claim->fd, name);
	r = store_list_segments(index->claim->fd, name, &names, &count);
	for (size_t i = 0; r == 0 && i < count; i++)
		r = note_name(index, session, &names[i], false);
	return r;
}

static int list_store(struct segment_index *index)
{
	_cleanup_free_ struct session_name *names = NULL;
	size_t count = 0;
	int r;

	segment_index_done(index);
	index->is_stale = false;
	index->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	index->store_watch = watch(index, "", WATCH_DIRECTORIES);
	index->sessions_watch = watch(index, STORE_SESSIONS, WATCH_DIRECTORIES);
	r = store_list_sessions(index->claim->fd, &names, &count);
	for (size_t i = 0; r == 0 && i < count; i++)
		r = list_session(index, names[i].text);
	return r;
}

static int apply_event(struct segment_index *index, const struct inotify_event *event)
{
	struct indexed_session *session;
	struct segment_name name;

	index->is_stale |= event->mask & IN_Q_OVERFLOW;
	if (event->len == 0 || index->is_stale)
		return 0;
	if (event->wd == index->store_watch)
		index->is_stale = text_equal(event->name, STORE_SESSIONS);
	if (event->wd == index->sessions_watch && session_name_check(event->name, NULL) == 0)
		return list_session(index, event->name);
	DL_SEARCH_SCALAR(index->sessions, session, watch, event->wd);
	if (session && segment_name_parse(event->name, &name) == 0)
		return note_name(index, session, &name, true);
	return 0;
}

static int apply_events(struct segment_index *index)
{
	_Alignas(struct inotify_event) char events[4 * KIB];
	ssize_t size;
	int r = 0;

	while (r == 0 && !index->is_stale &&
	       (size = read(index->inotify_fd, events, sizeof(events))) > 0) {
		for (const char *at = events; r == 0 && at < events + size;) {
			const struct inotify_event *event = (const void *)at;

			r = apply_event(index, event);
			at += sizeof(*event) + event->len;
		}
	}
	return r;
}

int segment_index_update(struct segment_index *index)
{
	int r = apply_events(index);

	if (r == 0 && index->is_stale)
		r = list_store(index);
	index->is_stale |= r < 0;
	return r;
}

size_t segment_index_count(const struct segment_index *index, enum segment_state state)
{
	const struct indexed_session *session;
	size_t count = 0;

	DL_FOREACH(index->sessions, session)
		count += session->counts[state];
	return count;
}

uint64_t segment_index_bytes(const struct segment_index *index, enum segment_state state)
{
	const struct indexed_session *session;
	uint64_t bytes = 0;

	DL_FOREACH(index->sessions, session)
		bytes += session->bytes[state];
	return bytes;
}
