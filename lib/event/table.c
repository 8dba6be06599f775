/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "event/table.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "event/host.h"
#include "event/nearest.h"
#include "event/table_entry.h"
#include "event/table_files.h"

bool table_list_matches(const char *globs, const char *text)
{
	for (size_t length; globs && *globs; globs += length + (globs[length] == ';')) {
		char glob[128];

		length = strcspn(globs, ";");
		snprintf(glob, sizeof(glob), "%.*s", (int)length, globs);
		if (fnmatch(glob, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0)
			return true;
	}
	return false;
}

static char *trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && isspace((unsigned char)end[-1]))
		*--end = '\0';
	return text + strspn(text, " \t");
}

/* The first CPU's block alone: on x86 each further one costs the kernel a call to that CPU. */
static struct json_object *read_cpuinfo(int root_fd)
{
	_cleanup_close_ int fd = openat(root_fd, "proc/cpuinfo", O_RDONLY | O_CLOEXEC);
	_cleanup_(fclosep) FILE *file = fdopen(fd, "r");
	struct json_object *values = json_object_new_object();
	_cleanup_free_ char *line = NULL;
	size_t size = 0;

	if (file)
		fd = -1;
	while (file && getline(&line, &size, file) > 1) {
		char *value = line, *key = strsep(&value, ":");

		if (value)
			json_set_text(values, trim(key), trim(value));
	}
	return values;
}

static bool cpuinfo_agrees(struct json_object *cpuinfo, struct json_object *wanted)
{
	if (!json_object_is_type(wanted, json_type_object))
		return false;
	json_object_object_foreach(wanted, key, globs)
		if (!table_list_matches(json_object_get_string(globs),
					json_get_text(cpuinfo, key) ?: ""))
			return false;
	return true;
}

static bool is_host_model(const struct event_host *host, struct json_object *cpuinfo,
			  struct json_object *model)
{
	struct json_object *choices = json_get(model, "Cpuinfo", json_type_array);

	if (host->model)
		return strcasecmp(host->model, json_get_text(model, "Model")) == 0;
	for (size_t i = 0; i < json_length(choices); i++)
		if (cpuinfo_agrees(cpuinfo, json_object_array_get_idx(choices, i)))
			return true;
	return false;
}

static void collect_models(struct json_object *entries, struct json_object *models)
{
	for (size_t i = 0; i < json_length(entries); i++) {
		struct json_object *entry = json_object_array_get_idx(entries, i);

		if (json_get_text(entry, "Model"))
			json_append(models, json_object_get(entry));
	}
}

static struct json_object *all_models(struct json_object *files)
{
	struct json_object *models = json_object_new_array();
	struct json_object_iter file;

	json_object_object_foreachC(files, file) collect_models(file.val, models);
	return models;
}

int tables_list_models(int root_fd, struct json_object **ret, struct error *err)
{
	_cleanup_json_ struct json_object *files = NULL;
	int r = table_files_read(root_fd, &files, err);

	if (r == 0)
		*ret = all_models(files);
	return r;
}

static int choose_models(struct event_host *host, struct json_object *files, struct error *err)
{
	_cleanup_json_ struct json_object *cpuinfo = read_cpuinfo(host->root_fd);
	_cleanup_json_ struct json_object *models = all_models(files);
	struct nearest nearest = { .wanted = host->model ?: "" };

	for (size_t i = 0; i < json_length(models); i++) {
		struct json_object *model = json_object_array_get_idx(models, i);

		nearest_offer(&nearest, json_get_text(model, "Model"));
		if (is_host_model(host, cpuinfo, model))
			json_append(host->models, json_object_get(model));
	}
	if (!host->model || json_length(host->models))
		return 0;
	error_say(err, -ENOENT, "no table is for the model \"%s\"", host->model);
	nearest_suggest(&nearest, err);
	return -ENOENT;
}

static bool host_is(const struct event_host *host, const char *globs)
{
	for (size_t i = 0; i < json_length(host->models); i++)
		if (table_list_matches(
			    globs,
			    json_get_text(json_object_array_get_idx(host->models, i), "Model")))
			return true;
	return false;
}

/* A file that defines models is for those. Any other is for every host. */
static bool file_applies(const struct event_host *host, struct json_object *entries)
{
	_cleanup_json_ struct json_object *models = json_object_new_array();

	collect_models(entries, models);
	for (size_t i = 0; i < json_length(models); i++)
		if (host_is(host, json_get_text(json_object_array_get_idx(models, i), "Model")))
			return true;
	return json_length(models) == 0;
}

static int apply_file(struct event_host *host, const char *name, struct json_object *entries,
		      struct error *err)
{
	for (size_t i = 0; i < json_length(entries); i++) {
		struct json_object *entry = json_object_array_get_idx(entries, i);
		const char *compat = json_get_text(entry, "Compat");
		int r;

		if (compat && !host_is(host, compat))
			continue;
		if (!json_append(host->entries, json_object_get(entry)) && entry)
			return error_oom(err);
		r = table_entry_apply(host, entry, name[0] == '/', err);
		if (r < 0) {
			error_prefix(err, "%s, entry %zu", name, i + 1);
			return r;
		}
	}
	return 0;
}

int tables_load(struct event_host *host, struct error *err)
{
	_cleanup_json_ struct json_object *files = NULL;
	int r = table_files_read(host->root_fd, &files, err);

	if (r < 0)
		return r;
	host->models = json_object_new_array();
	host->entries = json_object_new_array();
	r = choose_models(host, files, err);
	json_object_object_foreach(files, name, entries)
		if (r == 0 && file_applies(host, entries))
			r = apply_file(host, name, entries, err);
	return r;
}
