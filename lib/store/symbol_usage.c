/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "store/symbol_usage.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/hash.h"
#include "perfdata/input.h"
#include "store/cache_layout.h"
#include "store/symbol_archive.h"

/* Listing costs some 20 us an entry, so this holds it to 0.002% of a core. */
#define LIST_INTERVAL_PER_ENTRY_NS NS_PER_SEC
#define LIST_INTERVAL_MAX_NS NS_PER_HOUR
/* An entry may still be being written when the first segments that need it are sealed. */
#define SEGMENTS_UNTIL_SETTLED 2
/* An entry is touched just before the segment that needs it gets to the disk. */
#define TOUCH_SLACK_NS (2 * NS_PER_SEC)

struct symbol_use {
	struct archive_entry entry; /* used_ns is 0 while the archive lacks it */
	size_t n_segments;
	struct indexed_session *sole_user; /* NULL if several have needed it */
	UT_hash_handle hh;
};

int symbol_usage_init(struct symbol_usage *usage, struct segment_index *index, struct error *err)
{
	*usage = (struct symbol_usage){ .index = index };
	snprintf(usage->directory, sizeof(usage->directory), "%s/" STORE_SYMBOLS,
		 index->claim->path);
	return symbol_archive_new(usage->directory, SYMBOL_ARCHIVE_NAMES, &usage->archive, err);
}

static void forget(struct symbol_usage *usage, struct symbol_use *use)
{
	usage->size_bytes -= use->entry.size_bytes;
	HASH_DEL(usage->uses, use);
	free(use);
}

static void forget_all(struct symbol_usage *usage)
{
	struct symbol_use *use = usage->uses;

	HASH_CLEAR(hh, usage->uses);
	for (struct symbol_use *next; use; use = next) {
		next = use->hh.next;
		free(use);
	}
	usage->size_bytes = 0;
}

void symbol_usage_done(struct symbol_usage *usage)
{
	forget_all(usage);
	symbol_archive_free(usage->archive);
}

static struct symbol_use *find(const struct symbol_usage *usage, const struct build_id *id)
{
	struct symbol_use *use;

	HASH_FIND(hh, usage->uses, id, sizeof(*id), use);
	return use;
}

static struct symbol_use *ensure(struct symbol_usage *usage, const struct build_id *id)
{
	struct symbol_use *use = find(usage, id);

	if (use || !(use = calloc(1, sizeof(*use))))
		return use;
	use->entry.id = *id;
	HASH_ADD(hh, usage->uses, entry.id, sizeof(*id), use);
	if (HASH_ADD_FAILED(use))
		free(take_ptr(use));
	return use;
}

static void set_entry(struct symbol_usage *usage, struct symbol_use *use,
		      struct archive_entry entry)
{
	usage->size_bytes += entry.size_bytes - use->entry.size_bytes;
	use->entry = entry;
}

static void measure(struct symbol_usage *usage, struct symbol_use *use)
{
	_cleanup_close_ int fd = cache_entry_open(usage->directory, &use->entry.id);
	struct archive_entry entry = { .id = use->entry.id };
	struct stat stamp;

	if (fd >= 0 && fstatat(fd, CACHE_STAMP, &stamp, 0) == 0) {
		entry.size_bytes = cache_entry_size_bytes(fd);
		entry.used_ns = timespec_to_ns(stamp.st_mtim);
	}
	set_entry(usage, use, entry);
}

static int list_archive(struct symbol_usage *usage, struct error *err)
{
	_cleanup_free_ struct archive_entry *entries = NULL;
	struct symbol_use *use, *next;
	size_t count;
	int r = symbol_archive_list(usage->archive, &entries, &count, err);

	if (r < 0)
		return r;
	HASH_ITER(hh, usage->uses, use, next)
		set_entry(usage, use, (struct archive_entry){ .id = use->entry.id });
	for (size_t i = 0; i < count; i++) {
		use = ensure(usage, &entries[i].id);
		if (!use)
			return error_oom(err);
		set_entry(usage, use, entries[i]);
	}
	usage->list_at_ns = store_clock_now_ns(usage->index->clock) +
			    (int64_t)MIN(count * LIST_INTERVAL_PER_ENTRY_NS, LIST_INTERVAL_MAX_NS);
	return 0;
}

static int add_uses(struct symbol_usage *usage, struct indexed_session *session,
		    const struct segment_info *info, bool is_new)
{
	for (size_t i = 0; i < info->n_build_ids; i++) {
		struct symbol_use *use = ensure(usage, &info->build_ids[i]);

		if (!use)
			return -ENOMEM;
		if (use->n_segments++ == 0)
			use->sole_user = session;
		else if (use->sole_user != session)
			use->sole_user = NULL;
		if (is_new && use->n_segments <= SEGMENTS_UNTIL_SETTLED)
			measure(usage, use);
	}
	return 0;
}

/* A segment that cannot be read needs no symbols; one that cannot be read just now may. */
static int count_segment(struct symbol_usage *usage, struct indexed_session *session,
			 struct indexed_segment *segment, struct error *err)
{
	struct segment_path path = indexed_segment_path(session, segment);
	_cleanup_close_ int fd = openat(usage->index->claim->fd, path.text, O_RDONLY | O_CLOEXEC);
	_cleanup_(perfdata_input_freep) struct perfdata_input *input = NULL;
	int r = fd < 0 ? negative_errno() : perfdata_input_new(fd, &input, NULL);

	if (r == 0)
		r = add_uses(usage, session, &perfdata_input_summary(input)->info, segment->is_new);
	if (r == -ENOMEM || r == -EMFILE || r == -ENFILE)
		return error_set(err, r, "cannot read %s", path.text);
	segment_index_set_counted(session, segment, true);
	return 0;
}

static int count_all(struct symbol_usage *usage, struct error *err)
{
	struct indexed_session *session;

	DL_FOREACH(usage->index->sessions, session) {
		for (struct indexed_segment *segment = session->segments; session->n_uncounted > 0;
		     segment = segment->next)
			if (indexed_segment_is_uncounted(segment) &&
			    count_segment(usage, session, segment, err) < 0)
				return err->code;
	}
	return 0;
}

static int count_new(struct symbol_usage *usage, struct indexed_session *session, struct error *err)
{
	struct indexed_segment *segment = indexed_session_last(session);

	for (; segment && segment->is_new && !segment->is_counted;
	     segment = indexed_segment_before(session, segment))
		if (indexed_segment_is_uncounted(segment) &&
		    count_segment(usage, session, segment, err) < 0)
			return err->code;
	return 0;
}

/* What a segment needed is written only in the segment, so one that vanishes spoils all counts. */
static void start_over(struct symbol_usage *usage)
{
	struct indexed_session *session;
	struct indexed_segment *segment;

	forget_all(usage);
	DL_FOREACH(usage->index->sessions, session) {
		DL_FOREACH(session->segments, segment) {
			segment_index_set_counted(session, segment, false);
			segment->is_new = false;
		}
	}
	usage->index->lost_counted = false;
	usage->list_at_ns = INT64_MIN;
}

int symbol_usage_update(struct symbol_usage *usage, struct error *err)
{
	struct indexed_session *session;

	if (usage->index->lost_counted)
		start_over(usage);
	DL_FOREACH(usage->index->sessions, session)
		if (count_new(usage, session, err) < 0)
			return err->code;
	if (store_clock_now_ns(usage->index->clock) < usage->list_at_ns)
		return 0;
	return list_archive(usage, err);
}

void symbol_usage_release(struct symbol_usage *usage, struct indexed_segment *segment, int fd)
{
	_cleanup_(perfdata_input_freep) struct perfdata_input *input = NULL;
	const struct segment_info *info;

	if (!segment->is_counted)
		return;
	if (perfdata_input_new(fd, &input, NULL) < 0) {
		usage->index->lost_counted = true;
		return;
	}
	info = &perfdata_input_summary(input)->info;
	for (size_t i = 0; i < info->n_build_ids; i++) {
		struct symbol_use *use = find(usage, &info->build_ids[i]);

		if (use && use->n_segments > 0)
			use->n_segments--;
	}
}

static uint64_t statx_time_ns(struct statx_timestamp time)
{
	return time.tv_sec * NS_PER_SEC + time.tv_nsec;
}

/*
 * An open segment does not list what it needs yet, but its recorder touches each entry. One that
 * was sealed a moment ago may have successors that a slow disk has kept waiting.
 */
static uint64_t touching_since_ns(const struct segment_index *index,
				  const struct indexed_session *session,
				  const struct indexed_segment *segment)
{
	struct statx st = {};

	statx(index->claim->fd, indexed_segment_path(session, segment).text, 0,
	      STATX_BASIC_STATS | STATX_BTIME, &st);
	if (segment->state != SEGMENT_OPEN) {
		bool is_recent = statx_time_ns(st.stx_ctime) + TOUCH_SLACK_NS >
				 (uint64_t)index->clock->last.wall_ns;

		return is_recent && segment->is_new ? statx_time_ns(st.stx_mtime) : UINT64_MAX;
	}
	/* Its birth is by the clock that stamps the entries, which on NFS is not ours. */
	return st.stx_mask & STATX_BTIME ? MIN(segment->start_ns, statx_time_ns(st.stx_btime)) :
					   segment->start_ns;
}

static uint64_t in_use_since_ns(const struct segment_index *index)
{
	uint64_t since_ns = index->clock->last.wall_ns;
	const struct indexed_session *session;

	DL_FOREACH(index->sessions, session) {
		const struct indexed_segment *segment = indexed_session_last(session);

		if (segment && segment->state != SEGMENT_OPEN)
			since_ns = MIN(since_ns, touching_since_ns(index, session, segment));
		for (size_t n_open = session->counts[SEGMENT_OPEN]; segment && n_open > 0;
		     segment = segment->prev) {
			if (segment->state == SEGMENT_OPEN) {
				since_ns =
					MIN(since_ns, touching_since_ns(index, session, segment));
				n_open--;
			}
		}
	}
	return since_ns - MIN(since_ns, TOUCH_SLACK_NS);
}

static bool is_unused(const struct symbol_use *use, uint64_t since_ns)
{
	return use->n_segments == 0 && use->entry.used_ns < since_ns;
}

int symbol_usage_collect(struct symbol_usage *usage, struct error *err)
{
	uint64_t since_ns = in_use_since_ns(usage->index);
	struct symbol_use *use, *next;
	int r = 0;

	HASH_ITER(hh, usage->uses, use, next) {
		if (is_unused(use, since_ns) && count_all(usage, err) < 0)
			return err->code;
		if (is_unused(use, since_ns))
			measure(usage, use);
		if (!is_unused(use, since_ns))
			continue;
		if (!use->entry.used_ns ||
		    symbol_archive_remove(usage->archive, &use->entry.id, err) == 0)
			forget(usage, use);
		else
			r = err->code;
	}
	return r;
}

int symbol_usage_charge(struct symbol_usage *usage, struct error *err)
{
	struct indexed_session *session;
	struct symbol_use *use, *next;

	if (count_all(usage, err) < 0)
		return err->code;
	DL_FOREACH(usage->index->sessions, session)
		session->symbol_bytes = 0;
	HASH_ITER(hh, usage->uses, use, next)
		if (use->n_segments > 0 && use->sole_user)
			use->sole_user->symbol_bytes += use->entry.size_bytes;
	return 0;
}
