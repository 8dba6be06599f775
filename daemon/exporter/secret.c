/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* No message here repeats the key's value, which may be the secret itself by mistake. */
#include "secret.h"

#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "http_syntax.h"

#define SECRET_MAX_BYTES (64 * KIB)
#define SPACE " \t\r\n"

int secret_path(const struct section *section, const char *key, char ret[static PATH_MAX],
		struct error *err)
{
	const char *name = section_text(section, key);
	const char *directory = name[0] == '/' ? "" : getenv("CREDENTIALS_DIRECTORY");
	struct stat status;

	if (!directory) {
		error_say(err, -ENOENT, "%s names a credential, but systemd passed none", key);
		error_remedy(err, "give an absolute path, or add LoadCredential= to the unit");
		return -ENOENT;
	}
	snprintf(ret, PATH_MAX, "%s%s%s", directory, *directory ? "/" : "", name);
	if (stat(ret, &status) < 0 || access(ret, R_OK) < 0)
		return error_errno(err, "cannot read the %s", key);
	/* A pipe would hold up the destination for good. */
	return S_ISREG(status.st_mode) ? 0 :
					 error_say(err, -EINVAL, "the %s is no plain file", key);
}

int secret_read_lines(const struct section *section, const char *key, char **ret, struct error *err)
{
	_cleanup_(buffer_done) struct buffer file = {};
	char path[PATH_MAX];
	const char *text;
	size_t length;
	int r = secret_path(section, key, path, err);

	if (r < 0)
		return r;
	r = file_read(AT_FDCWD, path, SECRET_MAX_BYTES, &file);
	if (r < 0)
		return error_set(err, r, "cannot read the %s", key);
	text = (const char *)file.data;
	if (strlen(text) < file.size)
		return error_say(err, -EILSEQ, "the %s holds NUL bytes, as UTF-16 does", key);

	text = text_after(text, "\ufeff") ?: text;
	text += strspn(text, SPACE);
	for (length = strlen(text); length > 0 && strchr(SPACE, text[length - 1]);)
		length--;
	if (length == 0)
		return error_say(err, -ENODATA, "the %s is empty", key);
	*ret = strndup(text, length);
	return *ret ? 0 : error_oom(err);
}

int secret_read(const struct section *section, const char *key, char **ret, struct error *err)
{
	_cleanup_free_ char *text = NULL;
	int r = secret_read_lines(section, key, &text, err);

	if (r < 0)
		return r;
	if (http_check_value(text, NULL) < 0)
		return error_say(err, -EINVAL, "the %s must hold one line of text", key);
	*ret = take_ptr(text);
	return 0;
}
