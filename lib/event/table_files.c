/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "event/table_files.h"

#include <limits.h>

#include "base/directory_names.h"
#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"

/* perf's largest has about 1 MiB. */
#define TABLE_MAX_BYTES (8 * MIB)

DEFINE_CLEANUP(struct json_tokener *, json_tokener_free)

static int line_at(const char *text, size_t offset)
{
	int line = 1;

	for (size_t i = 0; i < offset; i++)
		line += text[i] == '\n';
	return line;
}

static int add_table(struct json_object *files, const char *name, const char *text, size_t size,
		     struct error *err)
{
	_cleanup_(json_tokener_freep) struct json_tokener *tokener = json_tokener_new();
	size_t mark = text_after(text, "\xef\xbb\xbf") ? 3 : 0, end;
	_cleanup_json_ struct json_object *entries = NULL;

	if (!tokener)
		return error_oom(err);
	if (strlen(text) != size)
		return error_say(err, -EINVAL, "%s is not UTF-8 text", name);
	errno = 0;
	entries = json_tokener_parse_ex(tokener, text + mark, size - mark + 1);
	if (errno == ENOMEM)
		return error_oom(err);
	end = MIN(mark + json_tokener_get_parse_end(tokener), size);
	if (json_tokener_get_error(tokener) != json_tokener_success)
		return error_say(err, -EINVAL, "%s:%d: %s", name, line_at(text, end),
				 json_tokener_error_desc(json_tokener_get_error(tokener)));
	if (!json_object_is_type(entries, json_type_array) || end < size)
		return error_say(err, -EINVAL, "%s must hold one JSON array", name);
	return json_set(files, name, take_ptr(entries)) ? 0 : error_oom(err);
}

static int add_file(struct json_object *files, int root_fd, const char *name, struct error *err)
{
	_cleanup_(buffer_done) struct buffer text = {};
	char path[PATH_MAX];
	int r;

	snprintf(path, sizeof(path), "/" TABLE_DIRECTORY "/%s", name);
	r = file_read(root_fd, path + 1, TABLE_MAX_BYTES, &text);
	if (r < 0)
		return error_set(err, r, "cannot read %s", path);
	return add_table(files, path, (char *)text.data, text.size, err);
}

int table_files_read(int root_fd, struct json_object **ret, struct error *err)
{
	_cleanup_(directory_names_done) struct directory_names names = {};
	_cleanup_json_ struct json_object *files = json_object_new_object();
	int r = directory_list(root_fd, TABLE_DIRECTORY, &names);

	if (r < 0 && r != -ENOENT)
		return error_set(err, r, "cannot list /" TABLE_DIRECTORY);
	r = 0;
	for (const struct builtin_table *table = builtin_tables; r == 0 && table->name; table++)
		r = add_table(files, table->name, table->text, strlen(table->text), err);
	for (size_t i = 0; r == 0 && i < names.count; i++)
		if (text_ends_with(names.names[i], ".json"))
			r = add_file(files, root_fd, names.names[i], err);
	if (r == 0)
		*ret = take_ptr(files);
	return r;
}
