/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* file.h: whole reads and writes. Paths are relative to dir_fd, which may be AT_FDCWD. */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"

/* Appends the file to buf, with a NUL after it that size leaves out. -EFBIG past max_bytes. */
int file_read(int dir_fd, const char *path, size_t max_bytes, struct buffer *buf);
/* A short /proc or sysfs value without its final newline. Returns the length, or -EOVERFLOW. */
int file_read_value(int dir_fd, const char *path, char *ret, size_t size);
int file_read_int(int dir_fd, const char *path, int64_t *ret);

/* -ENODATA if the file ends first. */
int file_pread_all(int fd, void *ret, size_t size, uint64_t offset);
int file_write_all(int fd, const void *bytes, size_t size);
/* Appends a range of one file to another, within the kernel. -ENODATA if the file ends first. */
int file_copy(int to_fd, int from_fd, uint64_t offset, uint64_t size);

/* Writes the whole of a new file. */
typedef int file_filler(void *context, int fd);
/* As file_replace(), for what is not at hand in memory. */
int file_replace_with(int dir_fd, const char *path, file_filler *fill, void *context, mode_t mode);
/* Readers see the old file or the whole new one, after a power loss too. */
int file_replace(int dir_fd, const char *path, const void *bytes, size_t size, mode_t mode);

/* Creates the directory and its parents where they are missing. Returns a descriptor for it. */
int directory_create(int dir_fd, const char *path, mode_t mode);
bool path_is_directory(const char *path);
/* NULL and errno on failure. */
DIR *directory_open(int dir_fd, const char *path);
