/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "saved_session.h"

#include <inttypes.h>
#include <limits.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"

#define STATE_VERSION 1
#define STATE_DIRECTORY "state"
#define SUFFIX ".json"
#define MAX_FILE_BYTES (4 * MIB) /* a call to the daemon is under 1 MiB */

struct state_path {
	char text[PATH_MAX + 128];
};

/* The directory's, if name is NULL. */
static struct state_path state_path(const char *store, const char *name)
{
	struct state_path path;

	snprintf(path.text, sizeof(path.text), "%s/" STATE_DIRECTORY "/%s%s", store, name ?: "",
		 name ? SUFFIX : "");
	return path;
}

void saved_session_done(struct saved_session *saved)
{
	json_object_put(saved->options);
	json_object_put(saved->processes);
	*saved = (struct saved_session){};
}

int saved_session_list(const char *store, struct directory_names *list)
{
	int r = directory_list(AT_FDCWD, state_path(store, NULL).text, list);
	size_t n_kept = 0;

	for (size_t i = 0; i < list->count; i++) {
		if (text_ends_with(list->names[i], SUFFIX)) {
			*strrchr(list->names[i], '.') = '\0';
			list->names[n_kept++] = list->names[i];
		} else {
			free(list->names[i]);
		}
	}
	list->count = n_kept;
	return r == -ENOENT ? 0 : r;
}

int saved_session_read(const char *store, const char *name, struct saved_session *ret,
		       struct error *err)
{
	const struct state_path path = state_path(store, name);
	_cleanup_(buffer_done) struct buffer text = {};
	_cleanup_json_ struct json_object *root = NULL;
	int r = file_read(AT_FDCWD, path.text, MAX_FILE_BYTES, &text);
	uint64_t version;

	if (r < 0)
		return error_set(err, r, "cannot read %s", path.text);
	if (json_parse(text.data, text.size, &root) == -ENOMEM)
		return error_oom(err);
	version = json_get_u64(root, "version");
	if (version > STATE_VERSION)
		return error_say(err, -EPROTONOSUPPORT,
				 "%s is of version %" PRIu64 ", from a newer perfkeep", path.text,
				 version);
	if (version == 0 || !json_get(root, "options", json_type_array) ||
	    !json_get_text(root, "boot_id"))
		return error_say(err, -EBADMSG, "%s is damaged", path.text);

	*ret = (struct saved_session){
		.options = json_object_get(json_get(root, "options", json_type_array)),
		.configured = json_get_bool(root, "configured"),
		.paused = json_get_bool(root, "paused"),
		.ends_ns = json_get_u64(root, "ends_ns"),
		.processes = json_object_get(json_get(root, "processes", json_type_array)),
	};
	snprintf(ret->boot_id, sizeof(ret->boot_id), "%s", json_get_text(root, "boot_id"));
	return 0;
}

int saved_session_write(const struct saved_session *saved, const char *store, const char *name,
			struct error *err)
{
	_cleanup_close_ int fd = directory_create(AT_FDCWD, state_path(store, NULL).text, 0750);
	_cleanup_json_ struct json_object *root = json_object_new_object();
	const struct state_path path = state_path(store, name);
	const char *text;
	int r = fd;

	json_set_u64(root, "version", STATE_VERSION);
	json_set(root, "options", json_object_get(saved->options));
	json_set_bool(root, "configured", saved->configured);
	json_set_bool(root, "paused", saved->paused);
	json_set_text(root, "boot_id", saved->boot_id);
	json_set_u64(root, "ends_ns", saved->ends_ns);
	json_set(root, "processes", json_object_get(saved->processes));
	text = json_format(root);
	if (r >= 0)
		r = text ? file_replace(AT_FDCWD, path.text, text, strlen(text), 0640) : -ENOMEM;
	return r < 0 ? error_set(err, r, "a restart would forget the session: cannot write %s",
				 path.text) :
		       0;
}

bool saved_session_exists(const char *store, const char *name)
{
	return access(state_path(store, name).text, F_OK) == 0;
}

int saved_session_remove(const char *store, const char *name, struct error *err)
{
	_cleanup_close_ int fd = open(state_path(store, NULL).text, O_DIRECTORY | O_CLOEXEC);
	const struct state_path path = state_path(store, name);

	if ((fd >= 0 && unlink(path.text) == 0 && fsync(fd) == 0) || errno == ENOENT)
		return 0;
	return error_errno(err, "a restart would bring the session back: cannot remove %s",
			   path.text);
}

/*
 * One more than its start time in ticks, or 0 if it is gone. With the id of the boot, this tells a
 * process from a later one with its pid.
 */
static uint64_t read_birth(int pid)
{
	char path[32];
	uint64_t ticks;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	return process_start_read(AT_FDCWD, path, &ticks) < 0 ? 0 : ticks + 1;
}

static void read_boot_id(struct saved_session *saved)
{
	if (boot_id_read(saved->boot_id) < 0)
		snprintf(saved->boot_id, sizeof(saved->boot_id), "unknown");
}

bool saved_session_is_of_this_boot(const struct saved_session *saved)
{
	struct saved_session now;

	read_boot_id(&now);
	return text_equal(saved->boot_id, now.boot_id);
}

void saved_session_mark_start(struct saved_session *saved, const struct recording_options *options)
{
	read_boot_id(saved);
	if (saved->configured)
		return;
	if (options->duration_ns && !saved->ends_ns)
		saved->ends_ns = clock_now_ns(CLOCK_REALTIME) + options->duration_ns;
	if (saved->processes)
		return;
	saved->processes = json_object_new_array();
	for (size_t i = 0; i < options->n_pids; i++) {
		struct json_object *process =
			json_append(saved->processes, json_object_new_object());

		json_set_u64(process, "pid", options->pids[i]);
		json_set_u64(process, "birth", read_birth(options->pids[i]));
	}
}

static void keep_same_processes(const struct saved_session *saved,
				struct recording_options *options)
{
	size_t n_known = saved_session_is_of_this_boot(saved) ? json_length(saved->processes) : 0;
	size_t n_kept = 0;

	for (size_t i = 0; i < n_known && i < options->n_pids; i++) {
		struct json_object *process = json_object_array_get_idx(saved->processes, i);
		uint64_t birth = read_birth(options->pids[i]);

		if (birth && birth == json_get_u64(process, "birth"))
			options->pids[n_kept++] = options->pids[i];
	}
	options->n_pids = n_kept;
}

int saved_session_narrow(const struct saved_session *saved, struct recording_options *options,
			 struct error *err)
{
	uint64_t now_ns = clock_now_ns(CLOCK_REALTIME);

	if (saved->configured || !saved->boot_id[0])
		return 0;
	if (saved->ends_ns && saved->ends_ns <= now_ns)
		return error_say(err, -ECANCELED, "its duration has ended");
	if (saved->ends_ns)
		options->duration_ns = MIN(options->duration_ns, saved->ends_ns - now_ns);
	if (options->n_pids == 0)
		return 0;
	keep_same_processes(saved, options);
	return options->n_pids ? 0 : error_say(err, -ECANCELED, "its processes are gone");
}
