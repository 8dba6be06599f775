/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* untrusted_file.h: opens a file at a path that another user controls. */
#pragma once

#include <sys/stat.h>

enum untrusted_links {
	UNTRUSTED_FOLLOW_LINKS, /* within the root, and never those of /proc */
	UNTRUSTED_REFUSE_LINKS,
};

/*
 * Opens a regular file for reading, with root_fd as "/". Nothing else is ever opened, since that
 * can block on a FIFO or act on a device: it gives -ENODEV. The caller closes the result.
 */
int untrusted_file_open(int root_fd, const char *path, enum untrusted_links links,
			struct stat *ret_stat);
