/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/source_tree.h"

#include <fts.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/text.h"
#include "store/bucket_layout.h"

DEFINE_CLEANUP(FTS *, fts_close)

/* Returns 1 for a segment, wanted or not. */
static int add_file(struct source_list *list, const struct selection *selection, const FTSENT *file,
		    struct error *err)
{
	struct segment_place place;
	int r;

	if (segment_place_find(file->fts_path, &place) < 0)
		return 0;
	if ((place.host[0] && !selection_has_host(selection, place.host)) ||
	    (selection->session && !text_equal(selection->session, place.session)))
		return 1;
	r = source_list_add(list, file->fts_path, file->fts_statp, &place, err);
	if (r < 0)
		return r;
	list->sources[list->count - 1].is_in_series = true;
	return 1;
}

int source_tree_add(struct source_list *list, const struct selection *selection,
		    const char *directory, struct error *err)
{
	_cleanup_free_ char *root = realpath(directory, NULL);
	_cleanup_(fts_closep) FTS *walk =
		root ? fts_open((char *[]){ root, NULL }, FTS_LOGICAL | FTS_NOCHDIR, NULL) : NULL;
	bool has_segments = false;
	FTSENT *entry;

	if (!walk)
		return error_errno(err, "cannot open %s", directory);
	while ((entry = fts_read(walk))) {
		int r = entry->fts_info == FTS_F ? add_file(list, selection, entry, err) : 0;

		/* In a store that is in use, retention may be quicker. */
		if ((entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS) &&
		    entry->fts_errno != ENOENT)
			r = error_set(err, -entry->fts_errno, "cannot open %s", entry->fts_path);
		if (r < 0)
			return r;
		has_segments |= r > 0;
		if (entry->fts_info == FTS_D && text_equal(entry->fts_name, ".build-id"))
			fts_set(walk, entry, FTS_SKIP);
	}
	return has_segments ? 0 : error_say(err, -ENODATA, "%s holds no segments", directory);
}

/* Numbers begin anew when a host's store is wiped, so the time goes first. */
static int compare_in_series(const struct source *a, const struct source *b)
{
	return strcmp(a->origin, b->origin)		 ?:
		       strcmp(a->session, b->session)	 ?:
		       COMPARE(a->start_ns, b->start_ns) ?:
		       strcmp(basename(a->path), basename(b->path));
}

static int compare_sources(const void *left, const void *right)
{
	const struct source *a = left, *b = right;

	if (!a->is_in_series || !b->is_in_series)
		return COMPARE(a->is_in_series, b->is_in_series) ?: COMPARE(a->index, b->index);
	/* Of two copies, the larger is the whole one. */
	return compare_in_series(a, b) ?: COMPARE(b->size_bytes, a->size_bytes);
}

void source_tree_sort(struct source_list *list)
{
	if (list->count > 0)
		qsort(list->sources, list->count, sizeof(*list->sources), compare_sources);
}

/* Sessions are never added up, as in a store. Gives NULL if the host has none before the end. */
static int choose_session(struct source_list *list, const struct source *first,
			  const struct source *end, uint64_t end_ns, const char **ret,
			  struct error *err)
{
	const char *chosen = NULL;
	bool has_several = false;

	for (const struct source *source = first; source < end; source++) {
		if (source->start_ns >= end_ns || source->session == chosen)
			continue;
		has_several |= chosen != NULL;
		if (!text_equal(chosen, PREFERRED_SESSION))
			chosen = source->session;
	}
	if (has_several && !text_equal(chosen, PREFERRED_SESSION))
		return error_say(err, -ENOTUNIQ,
				 "%s has several sessions: choose one, such as %s, with --session",
				 first->host ?: first->origin, chosen);
	if (has_several || (chosen && !list->session.text[0]))
		snprintf(list->session.text, sizeof(list->session.text), "%s", chosen);
	list->other_sessions |= has_several;
	*ret = chosen;
	return 0;
}

/*
 * A copy's times tell nothing, so what ends before the range is left for the scan to pass over. The
 * first segment after the range stays, since it knows why there was a gap.
 */
static void drop_unneeded(struct source *first, const struct source *end, const char *session,
			  uint64_t end_ns)
{
	const struct source *kept = NULL;

	for (struct source *source = first; source < end; source++)
		if (source->session != session ||
		    (kept && (kept->start_ns >= end_ns || compare_in_series(kept, source) == 0)))
			free(take_ptr(source->path));
		else
			kept = source;
}

int source_tree_narrow(struct source_list *list, const struct selection *selection,
		       struct error *err)
{
	struct source *first = list->sources, *end = first;
	size_t n_kept = 0;

	source_tree_sort(list);
	for (size_t i = 0; i < list->count; i = end - list->sources, first = end) {
		const char *session;

		end = first + 1;
		if (!first->is_in_series)
			continue;
		while (end < list->sources + list->count && end->origin == first->origin)
			end++;
		if (choose_session(list, first, end, selection->range.end_ns, &session, err) < 0)
			return -ENOTUNIQ;
		drop_unneeded(first, end, session, selection->range.end_ns);
	}
	for (size_t i = 0; i < list->count; i++)
		if (list->sources[i].path)
			list->sources[n_kept++] = list->sources[i];
	list->count = n_kept;
	return 0;
}
