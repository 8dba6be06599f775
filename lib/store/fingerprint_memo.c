/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "store/fingerprint_memo.h"

#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"

static int read_version(int fd, struct file_version *ret)
{
	struct stat st;

	if (fstat(fd, &st) < 0)
		return negative_errno();
	*ret = (struct file_version){ st.st_dev, st.st_ino, st.st_size,
				      timespec_to_ns(st.st_ctim) };
	return 0;
}

int fingerprint_memo_take(struct fingerprint_memo *memo, const struct elf_file *elf,
			  struct fingerprint *ret)
{
	struct file_version version = {};
	int r = read_version(elf->fd, &version) ?: fingerprint_take(elf, ret);

	if (r == 0) {
		LOCK_SCOPE(&memo->lock);
		size_t i = memo->n_taken++ % FINGERPRINT_MEMO_ENTRIES;

		memo->entries[i].version = version;
		memo->entries[i].fingerprint = *ret;
	}
	return r;
}

static bool find(struct fingerprint_memo *memo, const struct file_version *version,
		 struct fingerprint *ret)
{
	LOCK_SCOPE(&memo->lock);

	for (size_t age = 1; age <= MIN(memo->n_taken, FINGERPRINT_MEMO_ENTRIES); age++) {
		size_t i = (memo->n_taken - age) % FINGERPRINT_MEMO_ENTRIES;

		if (memcmp(&memo->entries[i].version, version, sizeof(*version)) == 0) {
			*ret = memo->entries[i].fingerprint;
			return true;
		}
	}
	return false;
}

int fingerprint_memo_recall(struct fingerprint_memo *memo, const struct elf_file *elf,
			    struct fingerprint *ret)
{
	struct file_version version = {};
	int r = read_version(elf->fd, &version);

	return r < 0 || find(memo, &version, ret) ? r : fingerprint_take(elf, ret);
}
