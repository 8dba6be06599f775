/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/symbol_homes.h"

#include <errno.h>
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "store/cache_layout.h"

struct __attribute__((packed)) home_key {
	uint64_t tag; /* an archive's address, or a hash of its entry */
	struct build_id id;
};

static uint64_t hash_entry(const char *archive, const struct build_id *id)
{
	_cleanup_close_ int entry_fd = cache_entry_open(archive, id);
	char block[64 * KIB];
	uint64_t hash = 0;

	for (size_t i = 0; entry_fd >= 0 && i < CACHE_ENTRY_FILES; i++) {
		_cleanup_close_ int fd = -1;
		ssize_t size;

		if (cache_entry_has(entry_fd, cache_entry_files[i]))
			fd = openat(entry_fd, cache_entry_files[i], O_RDONLY | O_CLOEXEC);
		while (fd >= 0 && (size = read(fd, block, sizeof(block))) > 0)
			hash = XXH3_64bits_withSeed(block, size, hash);
	}
	return hash;
}

static bool has_entry(const char *archive, const struct build_id *id)
{
	_cleanup_close_ int entry_fd = cache_entry_open(archive, id);

	return entry_fd >= 0 && cache_entry_main_file(entry_fd);
}

static const char **add_slot(struct interner *homes, uint64_t tag, const struct build_id *id)
{
	homes->value_size = sizeof(const char *);
	return interned_value(
		interner_add(homes, &(struct home_key){ tag, *id }, sizeof(struct home_key)));
}

/* NULL when out of memory. */
static const char *first_with_content(struct symbol_homes *homes, const char *archive,
				      const struct build_id *id)
{
	const char **first = add_slot(&homes->by_content, hash_entry(archive, id), id);

	if (first && !*first)
		*first = archive;
	return first ? *first : NULL;
}

static const char *choose_home(struct symbol_homes *homes, const char *archive,
			       const struct build_id *id)
{
	size_t n_known = homes->sole.count;
	const char **sole = add_slot(&homes->sole, 0, id);

	if (!sole)
		return NULL;
	if (homes->sole.count > n_known)
		return *sole = archive;
	if (*sole && !first_with_content(homes, take_ptr(*sole), id))
		return NULL;
	return first_with_content(homes, archive, id);
}

int symbol_homes_find(struct symbol_homes *homes, const char *archive, const struct build_id *id,
		      const char **ret)
{
	size_t n_known = homes->by_archive.count;
	const char **home = add_slot(&homes->by_archive, (uintptr_t)archive, id);

	if (!home)
		return -ENOMEM;
	if (homes->by_archive.count > n_known && has_entry(archive, id) &&
	    !(*home = choose_home(homes, archive, id)))
		return -ENOMEM;
	*ret = *home;
	return 0;
}

void symbol_homes_done(struct symbol_homes *homes)
{
	interner_done(&homes->by_archive);
	interner_done(&homes->by_content);
	interner_done(&homes->sole);
}
