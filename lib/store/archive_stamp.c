/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "store/archive_stamp.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"
#include "store/cache_layout.h"

/* One line of a fixed length, so that it can be overwritten in place, even on a full disk. */
#define STAMP_FORMAT                                                                       \
	"code %016" PRIx64 " symbols %016" PRIx64 " debug %016" PRIx64 " owner %08" PRIx64 \
	" names %1u binary %1u\n"

/* What perf keeps is the binary itself, which can be asked. */
static struct archive_stamp examine(int entry_fd, const char *name)
{
	_cleanup_close_ int fd = openat(entry_fd, name, O_RDONLY | O_CLOEXEC);
	_cleanup_(elf_file_done) struct elf_file elf = {};
	struct archive_stamp stamp = { .claimed = true, .has_binary = true };

	if (fd >= 0 && elf_file_init(fd, &elf, NULL) == 0)
		fingerprint_take(&elf, &stamp.fingerprint);
	stamp.foreign = !cache_entry_has(entry_fd, CACHE_STAMP);
	stamp.rank = stamp.fingerprint.symbols || cache_entry_has(entry_fd, CACHE_DEBUG) ?
			     NAMES_COMPLETE :
			     NAMES_EXPORTED;
	return stamp;
}

struct archive_stamp archive_stamp_read(int entry_fd)
{
	const char *main_file = cache_entry_main_file(entry_fd);
	struct archive_stamp stamp = { .claimed = true };
	struct fingerprint *fingerprint = &stamp.fingerprint;
	unsigned rank, has_binary;
	char text[256];

	if (file_read_value(entry_fd, CACHE_STAMP, text, sizeof(text)) < 0 ||
	    sscanf(text, STAMP_FORMAT, &fingerprint->code, &fingerprint->symbols,
		   &fingerprint->debug, &fingerprint->owner, &rank, &has_binary) != 6)
		return main_file ? examine(entry_fd, main_file) : (struct archive_stamp){};
	if (main_file) {
		stamp.rank = rank;
		stamp.has_binary = has_binary;
	}
	return stamp;
}

int archive_stamp_write(int entry_fd, const struct archive_stamp *stamp)
{
	const struct fingerprint *fingerprint = &stamp->fingerprint;
	_cleanup_close_ int fd = -1;
	char text[256];

	if (stamp->foreign)
		return 0;
	fd = openat(entry_fd, CACHE_STAMP, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
		    CACHE_FILE_MODE);
	if (fd < 0)
		return negative_errno();
	return file_write_all(fd, text,
			      snprintf(text, sizeof(text), STAMP_FORMAT, fingerprint->code,
				       fingerprint->symbols, fingerprint->debug, fingerprint->owner,
				       (unsigned)stamp->rank, (unsigned)stamp->has_binary));
}
