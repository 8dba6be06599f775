/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "store/segment_file.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "store/layout.h"

/* With the commit interval, this bounds what a power loss takes from the live segment. */
#define SYNC_INTERVAL_NS (30 * NS_PER_SEC)

struct file_name {
	char text[NAME_MAX + 1];
};

static struct file_name name_with(const char *prefix, const char *name, const char *suffix)
{
	struct file_name joined;

	snprintf(joined.text, sizeof(joined.text), "%s%.200s%s", prefix, name, suffix);
	return joined;
}

/* A segment has this name until its first commit has made it valid. */
static struct file_name hidden_name(const struct segment_file *file)
{
	return name_with(".", file->destination->name, ".new");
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

/* By path each time, so that recording outlives a deleted directory. */
static int open_directory(struct segment_file *file)
{
	const struct segment_destination *to = file->destination;
	char path[PATH_MAX];

	if (to->naming != SEGMENT_NAMING_SESSION) {
		file->directory_fd = open(to->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		return file->directory_fd < 0 ? negative_errno() : 0;
	}
	snprintf(path, sizeof(path), "%s/" STORE_SESSIONS "/%s", to->directory, to->name);
	file->directory_fd = directory_create(AT_FDCWD, path, 0750);
	if (file->directory_fd < 0)
		return take_fd(file->directory_fd);
	return file->number ? 0 : read_last_number(file);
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
	mode_t mode = file->destination->naming == SEGMENT_NAMING_SESSION ? 0640 : 0600;
	int r;

	segment_file_close(file);
	file->size = 0;
	file->synced_ns = clock_now_ns(CLOCK_MONOTONIC);
	r = open_directory(file);
	if (r < 0)
		return r;
	choose_name(file, start_ns);
	unlinkat(file->directory_fd, hidden_name(file).text, 0);
	file->fd = openat(file->directory_fd, hidden_name(file).text,
			  O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	return file->fd < 0 ? negative_errno() : 0;
}

static int publish(struct segment_file *file)
{
	int directory = file->directory_fd;

	if (file->destination->naming == SEGMENT_NAMING_FILE &&
	    renameat(directory, file->name, directory, name_with("", file->name, ".old").text) <
		    0 &&
	    errno != ENOENT)
		return negative_errno();
	if (renameat(directory, hidden_name(file).text, directory, file->name) < 0)
		return negative_errno();
	file->number++;
	return 0;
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
	if (fstat(file->fd, &status) == 0 && status.st_nlink == 0)
		return -ESTALE;
	r = disk_io_run(file->io, steps, ARRAY_SIZE(steps));
	if (r == 0 && batch->offset == 0)
		r = publish(file);
	if (r == 0)
		file->size = batch->offset + batch->bytes.size;
	return r;
}

static int make_durable(struct segment_file *file)
{
	struct disk_step steps[] = { { .fd = file->fd }, { .fd = file->directory_fd } };

	file->synced_ns = clock_now_ns(CLOCK_MONOTONIC);
	return disk_io_run(file->io, steps, ARRAY_SIZE(steps));
}

static int seal(struct segment_file *file, uint64_t end_ns)
{
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, timespec_from_ns(end_ns) };

	if (futimens(file->fd, times) < 0)
		return negative_errno();
	return make_durable(file);
}

/* On a full disk, gives back the space of what was not committed. */
static void drop_uncommitted(struct segment_file *file)
{
	if (file->fd < 0)
		return;
	if (file->size == 0 || ftruncate(file->fd, (off_t)file->size) < 0)
		unlinkat(file->directory_fd, hidden_name(file).text, 0);
}

int segment_file_write(struct segment_file *file, const struct segment_batch *batch,
		       struct error *err)
{
	int r = batch->file.offset == 0 ? create(file, batch->start_ns) : 0;

	if (r == 0)
		r = commit(file, &batch->file);
	if (r < 0)
		drop_uncommitted(file);
	else if (batch->seals)
		r = seal(file, batch->end_ns);
	else if (clock_now_ns(CLOCK_MONOTONIC) - file->synced_ns >= SYNC_INTERVAL_NS)
		r = make_durable(file);

	if (r < 0 || batch->seals)
		segment_file_close(file);
	if (r == -ESTALE)
		return error_say(err, r, "the file being written was deleted");
	return r < 0 ? error_set(err, r, "cannot write to %s", file->destination->directory) : 0;
}

void segment_file_close(struct segment_file *file)
{
	closep(&file->fd);
	closep(&file->directory_fd);
}
