/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/file.h"

#include <limits.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/error.h"

int file_read(int dir_fd, const char *path, size_t max_bytes, struct buffer *buf)
{
	_cleanup_close_ int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	size_t start = buf->size;

	if (fd < 0)
		return negative_errno();
	/* /proc and sysfs report no size, so read until the end. */
	while (buf->size - start <= max_bytes) {
		char *room = buffer_reserve(buf, 4 * KIB);
		ssize_t n;

		if (!room)
			return -ENOMEM;
		n = TEMP_FAILURE_RETRY(read(fd, room, buf->capacity - buf->size));
		if (n < 0)
			return negative_errno();
		if (n == 0) {
			*room = '\0';
			return 0;
		}
		buf->size += n;
	}
	return -EFBIG;
}

int file_read_value(int dir_fd, const char *path, char *ret, size_t size)
{
	_cleanup_close_ int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	ssize_t n;

	if (fd < 0)
		return negative_errno();
	n = TEMP_FAILURE_RETRY(read(fd, ret, size));
	if (n < 0)
		return negative_errno();
	if ((size_t)n == size)
		return -EOVERFLOW;
	if (n > 0 && ret[n - 1] == '\n')
		n--;
	ret[n] = '\0';
	return n;
}

int file_read_int(int dir_fd, const char *path, int64_t *ret)
{
	char text[32], *end;
	int64_t value;
	int r = file_read_value(dir_fd, path, text, sizeof(text));

	if (r < 0)
		return r;
	value = strtoll(text, &end, 10);
	if (end == text || *end)
		return -EINVAL;
	*ret = value;
	return 0;
}

int file_pread_all(int fd, void *ret, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = TEMP_FAILURE_RETRY(
			pread(fd, (char *)ret + done, size - done, (off_t)(offset + done)));

		if (n <= 0)
			return n < 0 ? negative_errno() : -ENODATA;
		done += n;
	}
	return 0;
}

int file_write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));

		if (n < 0)
			return negative_errno();
		done += n;
	}
	return 0;
}

int file_copy(int to_fd, int from_fd, uint64_t offset, uint64_t size)
{
	off_t next = offset;

	for (uint64_t done = 0; done < size;) {
		ssize_t n = TEMP_FAILURE_RETRY(sendfile(to_fd, from_fd, &next, size - done));

		if (n <= 0)
			return n < 0 ? negative_errno() : -ENODATA;
		done += n;
	}
	return 0;
}

int file_replace_with(int dir_fd, const char *path, file_filler *fill, void *context, mode_t mode)
{
	_cleanup_close_ int fd = -1;
	char temporary[PATH_MAX];
	int r;

	if (snprintf(temporary, sizeof(temporary), "%s.%d.tmp", path, gettid()) >= PATH_MAX)
		return -ENAMETOOLONG;
	fd = openat(dir_fd, temporary, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, mode);
	if (fd < 0)
		return negative_errno();
	r = fill(context, fd);
	if (r == 0 && (fdatasync(fd) < 0 || renameat(dir_fd, temporary, dir_fd, path) < 0))
		r = negative_errno();
	if (r < 0)
		unlinkat(dir_fd, temporary, 0);
	return r;
}

static int write_span(void *context, int fd)
{
	const struct iovec *span = context;

	return file_write_all(fd, span->iov_base, span->iov_len);
}

int file_replace(int dir_fd, const char *path, const void *bytes, size_t size, mode_t mode)
{
	struct iovec span = { (void *)bytes, size };

	return file_replace_with(dir_fd, path, write_span, &span, mode);
}

static int make_directory(int dir_fd, const char *path, mode_t mode)
{
	return mkdirat(dir_fd, path, mode) < 0 && errno != EEXIST ? negative_errno() : 0;
}

/* From the far end, as most of the parents are usually there. */
static int make_with_parents(int dir_fd, char *path, mode_t mode)
{
	const char *end = path + strlen(path);
	char *slash;
	int r;

	while ((r = make_directory(dir_fd, path, mode)) == -ENOENT && (slash = strrchr(path, '/')))
		*slash = '\0';
	for (char *cut; r == 0 && (cut = path + strlen(path)) < end;) {
		*cut = '/';
		r = make_directory(dir_fd, path, mode);
	}
	return r;
}

int directory_create(int dir_fd, const char *path, mode_t mode)
{
	_cleanup_free_ char *copy = strdup(path);
	int fd, r = copy ? make_with_parents(dir_fd, copy, mode) : -ENOMEM;

	if (r < 0)
		return r;
	fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? negative_errno() : fd;
}

bool path_is_directory(const char *path)
{
	struct stat st;

	return stat(path, &st) == 0 && S_ISDIR(st.st_mode);
}

DIR *directory_open(int dir_fd, const char *path)
{
	int fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);

	if (fd >= 0 && !dir)
		close(fd);
	return dir;
}
