/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "output.h"

#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "command.h"

bool output_is_standard(const char *path)
{
	return !path || text_equal(path, "-");
}

static int write_file(const char *path, output_writer *write, void *context)
{
	FILE *out = fopen(path, "we");
	struct stat st;
	int r;

	if (!out)
		return negative_errno();
	r = write(context, out);
	if (r == 0 && ferror(out))
		r = negative_errno();
	if (fclose(out) != 0 && r == 0)
		r = negative_errno();
	if (r < 0 && lstat(path, &st) == 0 && S_ISREG(st.st_mode))
		unlink(path);
	return r;
}

int output_write(const char *path, output_writer *write, void *context)
{
	bool is_standard = output_is_standard(path);
	int r = is_standard ? write(context, stdout) : write_file(path, write, context);
	struct error err;

	if (r == 0)
		return EXIT_SUCCESS;
	error_set(&err, r, "cannot write %s", is_standard ? "the output" : path);
	return command_fail(&err);
}

int output_make_private(const char *path)
{
	struct error err;
	struct stat st;

	umask(077);
	if (output_is_standard(path) || stat(path, &st) < 0 || !S_ISREG(st.st_mode) ||
	    !(st.st_mode & 077) || chmod(path, st.st_mode & 0700) == 0)
		return EXIT_SUCCESS;
	error_errno(&err, "cannot make %s private", path);
	return command_fail(&err);
}

int output_write_binary(const char *path, output_writer *write, void *context)
{
	if (!output_is_standard(path) || !isatty(STDOUT_FILENO))
		return output_write(path, write, context);
	command_warn("this output is not for a terminal: give -o FILE, or redirect it");
	return EXIT_USAGE;
}
