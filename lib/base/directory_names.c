/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/directory_names.h"

#include <string.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

int directory_list(int dir_fd, const char *path, struct directory_names *list)
{
	_cleanup_(closedirp) DIR *dir = directory_open(dir_fd, path);
	const struct dirent *entry;

	if (!dir)
		return negative_errno();
	while ((entry = readdir(dir))) {
		if (entry->d_name[0] == '.')
			continue;
		if (array_reserve(list->names, list->capacity, list->count + 1) < 0)
			return -ENOMEM;
		list->names[list->count] = strdup(entry->d_name);
		if (!list->names[list->count])
			return -ENOMEM;
		list->count++;
	}
	if (list->count)
		qsort(list->names, list->count, sizeof(*list->names), compare_names);
	return 0;
}

void directory_names_done(struct directory_names *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->names[i]);
	free(list->names);
	*list = (struct directory_names){};
}
