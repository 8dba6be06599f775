/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "config_file.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"

#define MAX_LINE_BYTES (65 * KIB)
#define BLANKS " \t\f\v"
#define WORD_JOINTS "-_ \t"

struct reading {
	struct config_place place;
	const struct config_visitor *visitor;
	void *context;
	struct error *err;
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
	return r->visitor->section(r->context, kind, name ? unquote(trim(name)) : "", r->place,
				   r->err);
}

static int take_line(struct reading *r, char *line)
{
	int result = cut_comment(line, r->err);
	char *key;

	line = trim(line);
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

int config_file_read(const char *path, const struct config_visitor *visitor, void *context,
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
	for (char *rest = (char *)text.data; result == 0 && rest;) {
		r.place.line++;
		result = take_line(&r, strsep(&rest, "\n"));
	}
	return result < 0 ? config_place_blame(r.place, err) : 0;
}
