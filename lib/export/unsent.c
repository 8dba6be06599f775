/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "export/unsent.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "store/segment_state.h"

/*
 * For a cursor whose segment is gone. A session whose last segments were removed uses their numbers
 * again, so a low number is old only if its time is too.
 */
static size_t count_passed(const struct segment_name *names, size_t count,
			   const struct segment_name *cursor)
{
	for (size_t i = 0; i < count; i++) {
		if (names[i].start_ns > cursor->start_ns || names[i].number > cursor->number)
			return i;
		if (names[i].number == cursor->number)
			return 0; /* numbered anew, and the clock has stepped back as well */
	}
	return count;
}

/* Lists enough of a session to hold all that follows the cursor. Returns where that starts. */
static ssize_t list_after(int store_fd, const char *session, const struct export_cursor *cursor,
			  struct segment_name **ret, size_t *ret_count)
{
	int r = store_list_segments_from(store_fd, session, cursor ? cursor->segment.text : "", ret,
					 ret_count);

	if (r < 0 || !cursor)
		return r;
	if (*ret_count > 0 && text_equal((*ret)->text, cursor->segment.text))
		return cursor->position == CURSOR_AT_END;
	free(take_ptr(*ret));
	r = store_list_segments(store_fd, session, ret, ret_count);
	return r < 0 ? r : (ssize_t)count_passed(*ret, *ret_count, &cursor->segment);
}

/*
 * One that a fault left open counts as final once a later one is sealed: recovery has had its try.
 */
static int add_session(struct unsent *unsent, const struct ledger *ledger, int store_fd,
		       const struct session_name *session)
{
	_cleanup_free_ struct segment_name *names = NULL;
	size_t count = 0, n_listed = unsent->count;
	ssize_t first = list_after(store_fd, session->text, ledger_cursor(ledger, session->text),
				   &names, &count);
	uint64_t turn_ns = 0;

	if (first < 0)
		return (int)first;
	if (array_reserve(unsent->segments, unsent->capacity, n_listed + count - first) < 0)
		return -ENOMEM;
	for (size_t i = first; i < count; i++) {
		struct stat st;

		if (fstatat(store_fd, segment_path_make(session->text, names[i].text).text, &st,
			    AT_SYMLINK_NOFOLLOW) < 0) {
			if (errno == ENOENT)
				continue;
			return negative_errno();
		}
		if (!S_ISREG(st.st_mode))
			continue;
		turn_ns = MAX(turn_ns, names[i].start_ns);
		unsent->segments[n_listed++] = (struct unsent_segment){
			*session, names[i], st.st_size, timespec_to_ns(st.st_mtim), turn_ns,
		};
		if (segment_mode_is_sealed(st.st_mode))
			unsent->count = n_listed;
	}
	return 0;
}

static int compare_turns(const void *left, const void *right)
{
	const struct unsent_segment *a = left, *b = right;

	return COMPARE(a->turn_ns, b->turn_ns) ?: strcmp(a->name.text, b->name.text);
}

int unsent_list(struct unsent *unsent, const struct ledger *ledger, int store_fd)
{
	_cleanup_free_ struct session_name *sessions = NULL;
	size_t count = 0;
	int r = store_list_sessions(store_fd, &sessions, &count);

	for (size_t i = 0; r == 0 && i < count; i++)
		if (ledger_takes_session(ledger, sessions[i].text))
			r = add_session(unsent, ledger, store_fd, &sessions[i]);
	if (unsent->count > 1)
		qsort(unsent->segments, unsent->count, sizeof(*unsent->segments), compare_turns);
	return r;
}

void unsent_done(struct unsent *unsent)
{
	free(unsent->segments);
	*unsent = (struct unsent){};
}
