/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * fuzz.h: what the libFuzzer targets share. scripts/fuzz runs each in an empty directory.
 *
 * No input may lead to a file or a process of the machine. Where one could, local.mk has the
 * linker put a target's __wrap_NAME() in the place of NAME().
 */
#pragma once

#include <assert.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"

#define WRAP(type, name, ...)            \
	type __wrap_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__)

/* Returns whether the call succeeded. If not, it must have said why. Needs a struct error err. */
#define succeeds(call)                                \
	({                                            \
		err.message[0] = '\0';                \
		bool succeeded_ = (call) >= 0;        \
		assert(succeeded_ || err.message[0]); \
		succeeded_;                           \
	})

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* The caller closes it. */
static inline int fuzz_memory_file(const void *bytes, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	assert(file_write_all(fd, bytes, size) == 0);
	return fd;
}

static inline void fuzz_write_file(const char *path, const void *bytes, size_t size)
{
	_cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	assert(file_write_all(fd, bytes, size) == 0);
}

/* An input that holds two has a form feed between them. Returns the size of the first. */
static inline size_t fuzz_split(const uint8_t *bytes, size_t size, const uint8_t **ret_second,
				size_t *ret_second_size)
{
	const uint8_t *mark = memchr(bytes, '\f', size);

	*ret_second = mark ? mark + 1 : bytes + size;
	*ret_second_size = bytes + size - *ret_second;
	return mark ? (size_t)(mark - bytes) : size;
}

/* Both as strings of their own, so that reading past either is caught. */
struct fuzz_texts {
	char *first, *second;
};

static inline struct fuzz_texts fuzz_texts(const uint8_t *bytes, size_t size)
{
	const uint8_t *second;
	size_t second_size, first_size = fuzz_split(bytes, size, &second, &second_size);

	return (struct fuzz_texts){ strndup((const char *)bytes, first_size),
				    strndup((const char *)second, second_size) };
}

static inline void fuzz_texts_done(struct fuzz_texts *texts)
{
	free(texts->first);
	free(texts->second);
}
