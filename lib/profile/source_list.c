/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/source_list.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/quantity.h"
#include "base/text.h"
#include "profile/source_tree.h"
#include "store/bucket_layout.h"

/* File times lag by a tick, and copies often keep whole seconds only. */
#define MTIME_SLACK_NS NS_PER_SEC

struct store {
	const char *directory;
	int fd;
	struct session_name *sessions;
	size_t n_sessions;
};

static void store_done(struct store *store)
{
	closep(&store->fd);
	free(store->sessions);
}

static int store_init(const char *state_dir, struct store *store, struct error *err)
{
	int r;

	store->directory = store_directory(state_dir);
	store->fd = store_open(store->directory, err);
	if (store->fd < 0)
		return store->fd;
	r = store_list_sessions(store->fd, &store->sessions, &store->n_sessions);
	return r < 0 ? error_set(err, r, "cannot list the sessions in %s", store->directory) : 0;
}

static const char *segment_path(const struct store *store, const char *session,
				const struct segment_name *name, char ret[static PATH_MAX])
{
	snprintf(ret, PATH_MAX, "%s/" STORE_SESSIONS "/%s/%s", store->directory, session,
		 name->text);
	return ret;
}

/* Returns false when out of memory. */
static bool keep_name(struct source_list *list, const char *name, const char **ret)
{
	*ret = *name ? interner_add_text(&list->names, name) : NULL;
	return *ret || !*name;
}

int source_list_add(struct source_list *list, const char *path, const struct stat *st,
		    const struct segment_place *place, struct error *err)
{
	struct source source = {
		.size_bytes = st->st_size,
		.modified_ns = timespec_to_ns(st->st_mtim),
		.index = list->count,
		.start_ns = place ? place->name.start_ns : 0,
	};

	if (place && !(keep_name(list, place->origin, &source.origin) &&
		       keep_name(list, place->host, &source.host) &&
		       keep_name(list, place->session[0] ? place->session : "/", &source.session) &&
		       keep_name(list, place->symbols, &source.symbols)))
		return error_oom(err);
	if (array_reserve(list->sources, list->capacity, list->count + 1) == 0)
		source.path = strdup(path);
	if (!source.path)
		return error_oom(err);
	list->sources[list->count++] = source;
	return 0;
}

static int add_named_file(struct source_list *list, const char *path, const struct stat *st,
			  struct error *err)
{
	_cleanup_free_ char *real_path = realpath(path, NULL);
	struct segment_place place;
	bool has_place =
		real_path && segment_place_find(real_path, &place) == 0 && place.symbols[0];

	return source_list_add(list, path, st, has_place ? &place : NULL, err);
}

static int say_nothing_recorded(const struct selection *selection, struct error *err)
{
	return error_say(err, -ENODATA, "nothing was recorded%s%s%s%s%s",
			 selection->session ? " by session " : "", selection->session ?: "",
			 selection->host ? " on " : "", selection->host ?: "",
			 time_range_is_all(selection->range) ? "" : " in that time");
}

static int list_files(const struct selection *selection, char *const *paths, size_t n_paths,
		      struct source_list *list, struct error *err)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < n_paths; i++) {
		struct stat st;

		if ((text_equal(paths[i], "-") ? fstat(STDIN_FILENO, &st) : stat(paths[i], &st)) <
		    0)
			return error_errno(err, "cannot open %s", paths[i]);
		r = S_ISDIR(st.st_mode) ? source_tree_add(list, selection, paths[i], err) :
					  add_named_file(list, paths[i], &st, err);
	}
	r = r ?: source_tree_narrow(list, selection, err);
	if (r < 0 || list->count > 0)
		return r;
	r = say_nothing_recorded(selection, err);
	error_remedy(err, "\"top --by host\" on all of it shows its hosts and the time it spans");
	return r;
}

static bool ends_before(const struct segment_name *name, const struct stat *st, uint64_t ns)
{
	uint64_t end_ns = timespec_to_ns(st->st_mtim) + MTIME_SLACK_NS;

	/* An end before the start tells only that the clock was set back. */
	return end_ns >= name->start_ns && end_ns <= ns;
}

static int list_segments(const struct store *store, const struct session_name *session,
			 struct time_range range, struct source_list *list, struct error *err)
{
	_cleanup_free_ struct segment_name *names = NULL;
	size_t count, following = 0;
	char path[PATH_MAX];
	int r = store_list_segments(store->fd, session->text, &names, &count);

	if (r < 0)
		return error_set(err, r, "cannot list the segments of session %s", session->text);
	list->session = *session;
	for (size_t i = 0; r == 0 && i < count; i++) {
		struct stat st;

		if (names[i].start_ns >= range.end_ns)
			continue;
		if (stat(segment_path(store, session->text, &names[i], path), &st) < 0) {
			/* Retention may have taken it since the listing. */
			r = errno == ENOENT ? 0 : error_errno(err, "cannot open %s", path);
		} else if (!ends_before(&names[i], &st, range.start_ns)) {
			r = source_list_add(list, path, &st, NULL, err);
			following = i + 1;
		} else if (list->count == 0) {
			following = i + 1;
		}
	}
	for (size_t i = 0; i < list->count; i++)
		list->sources[i].is_in_series = true;
	if (r == 0 && following > 0 && following < count) {
		list->following =
			strdup(segment_path(store, session->text, &names[following], path));
		if (!list->following)
			return error_oom(err);
	}
	return r;
}

/* A session that has only a gap there can at least tell why. */
static int preference(const struct source_list *list)
{
	int is_preferred = text_equal(list->session.text, PREFERRED_SESSION);

	return list->count > 0 ? 3 + is_preferred : list->following ? 1 + is_preferred : 0;
}

/* Sessions are never added up: two that watch the same CPUs would count their time twice. */
static int list_store(const struct selection *selection, struct source_list *list,
		      struct error *err)
{
	_cleanup_(store_done) struct store store = { .fd = -1 };
	size_t n_candidates = 0;
	int r = store_init(selection->state_dir, &store, err);

	for (size_t i = 0; r == 0 && i < store.n_sessions; i++) {
		_cleanup_(source_list_done) struct source_list found = {};
		const struct session_name *session = &store.sessions[i];

		if (selection->session && !text_equal(selection->session, session->text))
			continue;
		r = list_segments(&store, session, selection->range, &found, err);
		n_candidates += found.count > 0;
		if (preference(&found) > preference(list)) {
			source_list_done(list);
			*list = found;
			found = (struct source_list){};
		}
	}
	if (r < 0)
		return r;

	list->other_sessions = n_candidates > 1;
	if (preference(list) == 0)
		r = say_nothing_recorded(selection, err);
	else if (list->other_sessions && !text_equal(list->session.text, PREFERRED_SESSION))
		r = error_say(err, -ENOTUNIQ, "several sessions match: choose one with --session");
	if (r < 0)
		store_describe_history(selection->state_dir, err);
	return r;
}

int source_list_init(const struct selection *selection, struct source_list *ret, struct error *err)
{
	struct source_list list = {};
	char *store = (char *)store_directory(selection->state_dir);
	int r;

	if (selection->n_files > 0)
		r = list_files(selection, selection->files, selection->n_files, &list, err);
	else if (bucket_copy_is_at(store))
		r = list_files(selection, &store, 1, &list, err);
	else
		r = list_store(selection, &list, err);
	if (r < 0)
		source_list_done(&list);
	else
		*ret = list;
	return r;
}

void source_list_done(struct source_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->sources[i].path);
	free(list->sources);
	free(list->following);
	interner_done(&list->names);
	*list = (struct source_list){};
}

static bool find_span(const struct store *store, const char *session, struct time_range *ret)
{
	_cleanup_free_ struct segment_name *names = NULL;
	char path[PATH_MAX];
	struct stat st;
	size_t count;

	if (store_list_segments(store->fd, session, &names, &count) < 0 || count == 0 ||
	    stat(segment_path(store, session, &names[count - 1], path), &st) < 0)
		return false;
	*ret = (struct time_range){ names[0].start_ns, timespec_to_ns(st.st_mtim) };
	return true;
}

void store_describe_history(const char *state_dir, struct error *err)
{
	_cleanup_(store_done) struct store store = { .fd = -1 };
	char text[sizeof(err->remedy)];
	size_t length = 0;

	if (store_init(state_dir, &store, NULL) < 0 || bucket_copy_is_at(store.directory))
		return;
	for (size_t i = 0; i < store.n_sessions && length < sizeof(text); i++) {
		struct time_range span;

		if (find_span(&store, store.sessions[i].text, &span))
			length +=
				snprintf(text + length, sizeof(text) - length, "%s%s from %s to %s",
					 length ? "; " : "", store.sessions[i].text,
					 format_local_time(span.start_ns).text,
					 format_local_time(span.end_ns).text);
	}
	if (length > 0)
		error_remedy(err, "the store holds %s", text);
	else
		error_remedy(err, "the store %s holds no segments", store.directory);
}
