/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "config_file.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/directory_names.h"
#include "base/file.h"
#include "base/text.h"

#define DEFAULT_DROP_INS "/etc/perfkeep/conf.d"
#define MAX_DROP_INS 256
#define MAX_LINE_BYTES (65 * KIB)
#define BLANKS " \t\f\v"
#define WORD_JOINTS "-_ \t"

struct reading {
	struct config_place place;
	const struct config_visitor *visitor;
	void *context;
	struct error *err;
	bool in_other_section; /* one of the other daemon's */
};

int config_place_blame(struct config_place place, struct error *err)
{
	error_prefix(err, "%s:%u", place.path, place.line);
	return err->code;
}

bool config_key_matches(const char *typed, const char *key)
{
	for (; key; typed++, key++) {
		typed += strspn(typed, WORD_JOINTS);
		key += strspn(key, WORD_JOINTS);
		if (tolower((unsigned char)*typed) != *key)
			break;
		if (!*key)
			return true;
	}
	return false;
}

/* Text pasted from a page or a chat has these in place of the characters that were typed. */
static void undo_typography(char *text)
{
	static const struct {
		const char *fancy, *plain;
	} forms[] = {
		{ "\u00a0", " " },  { "\u202f", " " },	{ "\u200b", "" },  { "\ufeff", "" },
		{ "\u201c", "\"" }, { "\u201d", "\"" }, { "\u2018", "'" }, { "\u2019", "'" },
		{ "\u2011", "-" },  { "\u2013", "-" },	{ "\r\n", "\n" },  { "\r", "\n" },
	};
	char *out = text;

	while (*text) {
		size_t i = 0;

		while (i < ARRAY_SIZE(forms) && !text_after(text, forms[i].fancy))
			i++;
		if (i == ARRAY_SIZE(forms)) {
			*out++ = *text++;
			continue;
		}
		text += strlen(forms[i].fancy);
		out = mempcpy(out, forms[i].plain, strlen(forms[i].plain));
	}
	*out = '\0';
}

static char *trim(char *text)
{
	char *end = strchr(text, '\0');

	while (end > text && strchr(BLANKS, end[-1]))
		*--end = '\0';
	return text + strspn(text, BLANKS);
}

/* Not inside quotes, which a tracepoint's filter has. */
static int cut_comment(char *line, struct error *err)
{
	for (char *at = line; *at; at++) {
		if (strchr("#;", *at) && (at == line || strchr(BLANKS "]", at[-1]))) {
			*at = '\0';
			break;
		}
		if (strchr("\"'", *at) && !(at = strchr(at + 1, *at)))
			return error_say(err, -EINVAL, "a quote is not closed");
	}
	return 0;
}

static char *unquote(char *text)
{
	char *closing = *text && strchr("\"'", *text) ? strchr(text + 1, *text) : NULL;

	if (!closing || closing[1])
		return text;
	*closing = '\0';
	return trim(text + 1);
}

static int take_section(struct reading *r, const char *kind, const char *name)
{
	static const struct {
		const char *kind;
		bool is_named;
		enum config_reader reader;
	} sections[] = {
		{ "daemon", false, CONFIG_RECORDER },
		{ "session", true, CONFIG_RECORDER },
		{ "export", true, CONFIG_EXPORTER },
		{ "metrics", false, CONFIG_EXPORTER },
	};

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		if (!config_key_matches(kind, sections[i].kind) || sections[i].is_named != !!*name)
			continue;
		r->in_other_section = sections[i].reader != r->visitor->reader;
		if (r->in_other_section)
			return 0;
		return r->visitor->section(r->context, sections[i].kind, name, r->place, r->err);
	}
	return error_say(
		r->err, -EINVAL,
		"[%.100s%s%.100s]: expected [daemon], [session NAME], [export NAME] or [metrics]",
		kind, *name ? " " : "", name);
}

static int take_heading(struct reading *r, char *line)
{
	char *end = strchr(line, ']'), *kind, *name;

	if (!end)
		return error_say(r->err, -EINVAL, "\"%.100s\" lacks its \"]\"", line);
	if (end[1])
		return error_say(r->err, -EINVAL, "\"%.100s\" must go on a line of its own",
				 trim(end + 1));
	*end = '\0';
	name = trim(line + 1);
	kind = strsep(&name, BLANKS ":");
	return take_section(r, kind, name ? unquote(trim(name)) : "");
}

static int take_line(struct reading *r, char *line)
{
	int result = cut_comment(line, r->err);
	char *key;

	line = trim(line);
	if (r->in_other_section && *line != '[')
		return 0;
	if (result < 0 || !*line)
		return result;
	if (*line == '[')
		return take_heading(r, line);
	if (strlen(line) > MAX_LINE_BYTES)
		return error_say(r->err, -E2BIG, "the line is past the limit of 64 KiB");
	key = trim(strsep(&line, "=:"));
	return r->visitor->key(r->context, key, line ? unquote(trim(line)) : NULL, r->place,
			       r->err);
}

static int read_text(const char *path, struct buffer *text, struct error *err)
{
	struct stat status;
	int r;

	/* Opening a FIFO would stop the daemon. A link to /dev/null masks a file. */
	if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
		return error_say(err, -EINVAL, "%s is a pipe, which cannot be read again", path);
	r = file_read(AT_FDCWD, path, CONFIG_FILE_MAX_BYTES, text);
	if (r == -EFBIG)
		return error_say(err, r, "%s is past the limit of 1 MiB", path);
	if (r < 0)
		return error_set(err, r, "cannot read %s", path);
	if (strlen((char *)text->data) == text->size)
		return 0;
	error_say(err, -EILSEQ, "%s holds NUL bytes, as UTF-16 does", path);
	error_remedy(err, "save it as UTF-8");
	return -EILSEQ;
}

static int read_file(const char *path, const struct config_visitor *visitor, void *context,
		     struct error *err)
{
	_cleanup_(buffer_done) struct buffer text = {};
	struct reading r = {
		.place.path = path, .visitor = visitor, .context = context, .err = err
	};
	int result = read_text(path, &text, err);

	if (result < 0)
		return result;
	undo_typography((char *)text.data);
	result = visitor->section(context, "", "", r.place, err);
	for (char *rest = (char *)text.data; result == 0 && rest;) {
		r.place.line++;
		result = take_line(&r, strsep(&rest, "\n"));
	}
	return result < 0 ? config_place_blame(r.place, err) : 0;
}

/* Takes over path, which may be NULL for want of memory. */
static int add_path(struct config_files *files, char *path, struct error *err)
{
	if (!path || array_reserve(files->paths, files->capacity, files->count + 1) < 0) {
		free(path);
		return error_oom(err);
	}
	files->paths[files->count++] = path;
	return 0;
}

static int add_drop_ins(struct config_files *files, const char *path, struct error *err)
{
	_cleanup_(directory_names_done) struct directory_names list = {};
	const char *slash = strrchr(path, '/');
	char directory[PATH_MAX + 8];
	int r;

	snprintf(directory, sizeof(directory), "%.*sconf.d", slash ? (int)(slash + 1 - path) : 0,
		 path);
	r = directory_list(AT_FDCWD, directory, &list);
	if (r < 0)
		return r == -ENOENT ? 0 : error_set(err, r, "cannot list %s", directory);
	for (size_t i = 0; r >= 0 && i < list.count; i++) {
		char *drop_in;

		if (!text_ends_with(list.names[i], ".conf"))
			continue;
		if (files->count > MAX_DROP_INS)
			return error_say(err, -E2BIG, "%s is past the limit of %d files", directory,
					 MAX_DROP_INS);
		if (asprintf(&drop_in, "%s/%s", directory, list.names[i]) < 0)
			return error_oom(err);
		r = add_path(files, drop_in, err);
	}
	return MIN(r, 0);
}

int config_files_read(struct config_files *files, const char *path,
		      const struct config_visitor *visitor, void *context, struct error *err)
{
	int r = add_path(files, strdup(path), err);

	r = r ?: read_file(files->paths[0], visitor, context, err);
	r = r ?: add_drop_ins(files, path, err);
	for (size_t i = 1; r == 0 && i < files->count; i++)
		r = read_file(files->paths[i], visitor, context, err);
	return r;
}

void config_files_done(struct config_files *files)
{
	for (size_t i = 0; i < files->count; i++)
		free(files->paths[i]);
	free(files->paths);
}

/* Drop-ins without their main file are a mistake to report, not to pass over. */
bool config_default_exists(void)
{
	return access(CONFIG_DEFAULT_PATH, F_OK) == 0 || errno != ENOENT ||
	       access(DEFAULT_DROP_INS, F_OK) == 0;
}

void config_print_key(const char *key, const char *value, FILE *out)
{
	_cleanup_free_ char *printable = text_printable(value);

	fprintf(out, "%s = %s\n", key, printable ?: "");
}
