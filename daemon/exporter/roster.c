/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "roster.h"

#include "base/directory_names.h"
#include "base/file.h"
#include "base/text.h"
#include "export/status.h"
#include "store/segment_state.h"

/* An exporter that was killed may have been replacing a file. */
static void remove_leftovers(int directory_fd)
{
	_cleanup_(directory_names_done) struct directory_names list = {};

	directory_list(directory_fd, ".", &list);
	for (size_t i = 0; i < list.count; i++)
		if (text_ends_with(list.names[i], ".tmp"))
			unlinkat(directory_fd, list.names[i], 0);
}

int roster_claim(const char *store, struct error *err)
{
	_cleanup_close_ int store_fd = directory_create(AT_FDCWD, store, 0750), directory_fd = -1,
			    fd = -1;
	int r;

	directory_fd = store_fd < 0 ? store_fd : directory_create(store_fd, STORE_EXPORT, 0750);
	if (directory_fd < 0)
		return error_set(err, directory_fd, "cannot create %s/" STORE_EXPORT, store);
	fd = openat(store_fd, EXPORT_ROSTER, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0640);
	r = fd < 0 ? negative_errno() : segment_lock(fd, false);
	if (r == -EAGAIN)
		return error_say(err, r, "the store %s is served by another perfkeep-exportd",
				 store);
	if (r < 0)
		return error_set(err, r, "cannot open %s/" EXPORT_ROSTER, store);
	remove_leftovers(directory_fd);
	return take_fd(fd);
}

bool roster_is_lost(int fd)
{
	struct stat status;

	return fstat(fd, &status) < 0 || status.st_nlink == 0 ||
	       (geteuid() != 0 && status.st_uid != geteuid());
}

/* In place, since the lock is on this very file. */
int roster_write(int fd, const struct settings *settings, struct error *err)
{
	char text[MAX_DESTINATIONS * sizeof(struct session_name) + 1], *end = text;

	for (size_t i = 0; i < settings->n_destinations; i++)
		end += sprintf(end, "%s\n", settings->destinations[i].name);
	if (pwrite(fd, text, end - text, 0) < 0 || ftruncate(fd, end - text) < 0)
		return error_errno(err, "cannot write " EXPORT_ROSTER);
	return 0;
}
