/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "store/segment_file.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "store/layout.h"
#include "store/segment_state.h"

struct file_name {
	char text[NAME_MAX + 1];
};

static bool is_in_store(const struct segment_file *file)
{
	return file->destination->naming == SEGMENT_NAMING_SESSION;
}

static struct file_name hidden_name(const struct segment_file *file)
{
	struct file_name name;

	snprintf(name.text, sizeof(name.text), SEGMENT_UNNAMED_FORMAT, file->destination->name);
	return name;
}

static int sync_both(struct segment_file *file, int fd, int directory_fd)
{
	struct disk_step steps[] = { { .fd = fd }, { .fd = directory_fd } };
	int r = disk_io_run(file->io, steps, ARRAY_SIZE(steps));

	return r == -EINVAL ? 0 : r; /* CIFS and 9p cannot sync a directory */
}

static int read_last_number(struct segment_file *file)
{
	_cleanup_close_ int store_fd = open(file->destination->directory, O_PATH | O_CLOEXEC);
	_cleanup_free_ struct segment_name *names = NULL;
	size_t count = 0;
	int r = store_fd < 0 ?
			negative_errno() :
			store_list_segments(store_fd, file->destination->name, &names, &count);

	if (count > 0)
		file->number = names[count - 1].number;
	return r;
}

/* A synced file is only as durable as the directories that lead to it. */
static int create_directory(struct segment_file *file, const char *path)
{
	_cleanup_close_ int fd = directory_create(AT_FDCWD, path, 0750), sessions_fd = -1,
			    store_fd = -1;
	int r;

	if (fd < 0)
		return fd;
	sessions_fd = openat(fd, "..", O_RDONLY | O_CLOEXEC);
	store_fd = openat(fd, "../..", O_RDONLY | O_CLOEXEC);
	if (sessions_fd < 0 || store_fd < 0)
		return negative_errno();
	r = sync_both(file, sessions_fd, store_fd);
	file->directory_fd = take_fd(fd);
	return r;
}

/* By path each time, so that recording outlives a deleted directory. */
static int open_directory(struct segment_file *file)
{
	const struct segment_destination *to = file->destination;
	char path[PATH_MAX];
	int r;

	snprintf(path, sizeof(path), "%s/%s", to->directory,
		 is_in_store(file) ? segment_path_make(to->name, "").text : "");
	file->directory_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	r = file->directory_fd < 0 ? negative_errno() : 0;
	if (!is_in_store(file))
		return r;
	if (r == -ENOENT)
		r = create_directory(file, path);
	return r < 0 || file->number ? r : read_last_number(file);
}

static void choose_name(struct segment_file *file, uint64_t start_ns)
{
	const struct segment_destination *to = file->destination;
	time_t seconds = start_ns / NS_PER_SEC;
	char stamp[32];
	struct tm tm;

	switch (to->naming) {
	case SEGMENT_NAMING_SESSION:
		snprintf(file->name, sizeof(file->name), "%s",
			 segment_name_make(file->number + 1, start_ns).text);
		break;
	case SEGMENT_NAMING_FILE:
		snprintf(file->name, sizeof(file->name), "%s", to->name);
		break;
	case SEGMENT_NAMING_STAMPED:
		strftime(stamp, sizeof(stamp), "%Y%m%d%H%M%S", gmtime_r(&seconds, &tm));
		snprintf(file->name, sizeof(file->name), "%.200s.%.14s%09" PRIu64, to->name, stamp,
			 start_ns % NS_PER_SEC);
		break;
	}
}

static int create(struct segment_file *file, uint64_t start_ns)
{
	int r;

	segment_file_close(file);
	file->size = file->synced_size = 0;
	r = open_directory(file);
	if (r < 0)
		return r;
	choose_name(file, start_ns);
	unlinkat(file->directory_fd, hidden_name(file).text, 0);
	file->fd = openat(file->directory_fd, hidden_name(file).text,
			  O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			  is_in_store(file) ? SEGMENT_MODE_OPEN : 0600);
	if (file->fd < 0)
		return negative_errno();
	return is_in_store(file) ? segment_lock(file->fd, false) : 0;
}

static int publish(struct segment_file *file)
{
	int directory = file->directory_fd;
	char old[NAME_MAX + 1];

	snprintf(old, sizeof(old), "%.250s.old", file->name);
	if (file->destination->naming == SEGMENT_NAMING_FILE &&
	    renameat(directory, file->name, directory, old) < 0 && errno != ENOENT)
		return negative_errno();
	if (renameat(directory, hidden_name(file).text, directory, file->name) < 0)
		return negative_errno();
	file->number++;
	return 0;
}

/* On a full disk, this gives back the space of what was not committed. */
static void cut_back(struct segment_file *file, uint64_t size)
{
	if (size == 0)
		unlinkat(file->directory_fd, file->size ? file->name : hidden_name(file).text, 0);
	file->size = size;
	if (ftruncate(file->fd, (off_t)size) < 0)
		return; /* recovery keeps to whole batches in any case */
}

static int commit(struct segment_file *file, const struct file_batch *batch)
{
	struct disk_step steps[] = {
		{ file->fd, batch->bytes.data, batch->bytes.size, batch->offset },
		{ file->fd, &batch->data_size, sizeof(batch->data_size), FILE_DATA_SIZE_OFFSET },
	};
	struct stat status;
	int r;

	/* Writes to a deleted file succeed, and go nowhere. */
	if (fstat(file->fd, &status) == 0 && status.st_nlink == 0) {
		file->size = 0;
		return -ESTALE;
	}
	r = disk_io_run(file->io, steps, ARRAY_SIZE(steps));
	if (r == 0 && batch->offset == 0)
		r = publish(file);
	if (r == 0)
		file->size = batch->offset + batch->bytes.size;
	else
		cut_back(file, file->size);
	return r;
}

int segment_file_set_end(int fd, uint64_t end_ns)
{
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, timespec_from_ns(end_ns) };

	return futimens(fd, times) < 0 ? negative_errno() : 0;
}

/*
 * After a failed sync the kernel keeps the pages only until it needs the memory, and never writes
 * them. They are dropped here, so that what is counted as lost is what the store lacks.
 */
static int make_durable(struct segment_file *file, const struct segment_batch *batch)
{
	bool seals = batch->ending == SEGMENT_SEAL &&
		     segment_file_set_end(file->fd, batch->contents.end_ns) == 0;
	int r = sync_both(file, file->fd, file->directory_fd);

	if (r == 0)
		file->synced_size = file->size;
	if (!is_in_store(file))
		return r;
	if (r < 0)
		cut_back(file, file->synced_size);
	else if (seals)
		fchmod(file->fd, SEGMENT_MODE_SEALED); /* or else recovery will */
	return r;
}

int segment_file_write(struct segment_file *file, const struct segment_batch *batch,
		       struct error *err)
{
	int r = batch->file.offset == 0 ? create(file, batch->contents.start_ns) : 0;

	if (r == 0)
		r = commit(file, &batch->file);
	if (r == 0 && batch->ending != SEGMENT_COMMIT)
		r = make_durable(file, batch);

	if (r < 0 || batch->ending == SEGMENT_SEAL)
		segment_file_close(file);
	if (r == -ESTALE)
		return error_say(err, r, SEGMENT_DELETED);
	return r < 0 ? error_set(err, r, "cannot write to %s", file->destination->directory) : 0;
}

void segment_file_close(struct segment_file *file)
{
	closep(&file->fd);
	closep(&file->directory_fd);
}
