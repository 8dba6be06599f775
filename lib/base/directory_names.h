/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* directory_names.h: what a directory holds, sorted as "ls -v" does and without hidden files. */
#pragma once

#include <stddef.h>

/* Zero-initialise it. */
struct directory_names {
	char **names;
	size_t count;
	size_t capacity;
};

/* Call directory_names_done() whatever the result. */
int directory_list(int dir_fd, const char *path, struct directory_names *list);
void directory_names_done(struct directory_names *list);
