/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "store/claim.h"

#include <sys/file.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"
#include "store/layout.h"

static int write_version(int store_fd)
{
	static const char version[] = { '0' + STORE_VERSION, '\n' };

	if (faccessat(store_fd, "version", F_OK, 0) == 0)
		return 0;
	return file_replace(store_fd, "version", version, sizeof(version), 0640);
}

/* The directory itself is locked, since a lock file would go with "rm -r STORE/...". */
static int take(struct store_claim *claim, const char *path, struct error *err)
{
	_cleanup_close_ int created_fd = directory_create(AT_FDCWD, path, 0750), fd = -1;

	if (created_fd < 0)
		return error_set(err, created_fd, "cannot create the store %s", path);
	fd = store_open(path, err);
	if (fd < 0)
		return fd;
	if (flock(fd, LOCK_EX | LOCK_NB) < 0) {
		if (errno != EWOULDBLOCK)
			return error_errno(err, "cannot lock the store %s", path);
		error_say(err, STORE_TAKEN, "the store %s is in use by another perfkeepd", path);
		error_remedy(err, "stop that one, or give this one another --state-dir");
		return STORE_TAKEN;
	}
	/* For store_is_claimed(), since flock() can be tested only by taking it. */
	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK });
	closep(&claim->fd);
	claim->fd = take_fd(fd);
	return 0;
}

int store_claim_init(struct store_claim *claim, const char *path, struct error *err)
{
	int r;

	claim->fd = -1;
	r = take(claim, path, err);
	if (r < 0)
		return r;
	if (!realpath(path, claim->path))
		return error_errno(err, "cannot open the store %s", path);
	r = write_version(claim->fd);
	/* A full disk is no reason not to start: recording waits for room. */
	if (r < 0 && r != -ENOSPC && r != -EDQUOT)
		return error_set(err, r, "cannot write to the store %s", path);
	return 0;
}

int store_claim_renew(struct store_claim *claim, struct error *err)
{
	struct stat held, named;
	bool is_same = fstat(claim->fd, &held) == 0 && stat(claim->path, &named) == 0 &&
		       held.st_dev == named.st_dev && held.st_ino == named.st_ino;
	int r = is_same ? 0 : take(claim, claim->path, err);

	if (r < 0)
		return r;
	write_version(claim->fd); /* or else the next time */
	return !is_same;
}

void store_claim_done(struct store_claim *claim)
{
	closep(&claim->fd);
}

bool store_is_claimed(int store_fd)
{
	struct flock lock = { .l_type = F_WRLCK };

	return fcntl(store_fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}
