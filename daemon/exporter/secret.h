/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * secret.h: files that the configuration names. They are read at each use, so they can be rotated.
 */
#pragma once

#include <limits.h>

#include "base/buffer.h"
#include "section.h"

/* An absolute path as it is; any other names a systemd credential. */
int secret_path(const struct section *section, const char *key, char ret[static PATH_MAX],
		struct error *err);
/* Gives the file's text without a byte order mark or blanks around it. The caller frees it. */
int secret_read_lines(const struct section *section, const char *key, char **ret,
		      struct error *err);
/* The same, for a file that must hold one line. */
int secret_read(const struct section *section, const char *key, char **ret, struct error *err);
