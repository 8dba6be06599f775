/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "store_walk.h"

#include <limits.h>

#include "base/text.h"
#include "control/client.h"
#include "profile/source_tree.h"
#include "store/bucket_layout.h"

static int walk_session(int store_fd, struct stored_segment segment, segment_visitor *visit,
			void *context)
{
	_cleanup_free_ struct segment_name *names = NULL;
	char path[PATH_MAX];
	size_t count = 0;
	int r = store_list_segments(store_fd, segment.session, &names, &count);

	for (size_t i = 0; i < count; i++) {
		snprintf(path, sizeof(path), "%s/%s", segment.store,
			 segment_path_make(segment.session, names[i].text).text);
		segment.name = &names[i];
		segment.path = path;
		visit(context, &segment);
	}
	return r;
}

static int walk(const char *store, const char *only, segment_visitor *visit, void *context,
		struct error *err)
{
	_cleanup_close_ int store_fd = store_open(store, err);
	_cleanup_free_ struct session_name *sessions = NULL;
	size_t count = 0;
	bool found = !only;
	int r;

	if (store_fd < 0)
		return store_fd;
	r = store_list_sessions(store_fd, &sessions, &count);
	for (size_t i = 0; r == 0 && i < count; i++) {
		const struct stored_segment segment = { .store = store,
							.session = sessions[i].text };

		if (only && !text_equal(only, segment.session))
			continue;
		found = true;
		r = walk_session(store_fd, segment, visit, context);
	}
	if (r < 0)
		return error_set(err, r, "cannot list the store %s", store);
	return found ? 0 :
		       error_say(err, -ENOENT, "the store %s holds no session \"%s\"", store, only);
}

static int walk_bucket_copy(const char *directory, const char *only, segment_visitor *visit,
			    void *context, struct error *err)
{
	_cleanup_(source_list_done) struct source_list list = {};
	int r = source_tree_add(&list, &(struct selection){ .session = only }, directory, err);

	if (r == 0 && list.count == 0)
		return error_say(err, -ENOENT, "%s holds no session \"%s\"", directory, only);
	source_tree_sort(&list);
	for (size_t i = 0; r == 0 && i < list.count; i++) {
		const struct source *source = &list.sources[i];
		struct segment_name name;

		segment_name_parse(basename(source->path), &name);
		visit(context,
		      &(struct stored_segment){ NULL, source->session, &name, source->path });
	}
	return r;
}

int store_walk(const struct daemon_arguments *arguments, segment_visitor *visit, void *context,
	       struct error *err)
{
	_cleanup_json_ struct json_object *status = NULL;
	const char *store = arguments->state_dir;

	/* Whoever names a daemon, and no store, means that daemon's. */
	if (!store && !getenv("PERFKEEP_STATE_DIR") &&
	    (arguments->socket || getenv("PERFKEEP_SOCKET"))) {
		int r = control_call(control_socket_path(arguments->socket),
				     CONTROL_METHOD("Status"), NULL, &status, err);

		if (r < 0)
			return r;
		store = json_get_text(json_get(status, "daemon", json_type_object), "state_dir");
	}
	store = store_directory(store);
	return (bucket_copy_is_at(store) ? walk_bucket_copy : walk)(store, arguments->session,
								    visit, context, err);
}
