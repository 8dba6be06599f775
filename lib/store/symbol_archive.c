/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "store/symbol_archive.h"

#include <sys/file.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "store/archive_files.h"
#include "store/cache_layout.h"

/* A shorter id is one that somebody typed. */
#define MIN_BUILD_ID_BYTES 8
#define UNWRITTEN_CLAIMS 128

struct claim {
	struct build_id id;
	struct fingerprint fingerprint;
};

struct symbol_archive {
	char *directory;
	enum symbol_archive_kind kind;
	struct fingerprint_memo memo;

	pthread_mutex_t lock; /* for stamps and what follows; never held while names are written */
	struct claim unwritten[UNWRITTEN_CLAIMS]; /* the latest that the disk did not take */
	size_t n_unwritten;
};

int symbol_archive_new(const char *directory, enum symbol_archive_kind kind,
		       struct symbol_archive **ret, struct error *err)
{
	_cleanup_free_ struct symbol_archive *archive = calloc(1, sizeof(*archive));

	if (!archive || !(archive->directory = strdup(directory)))
		return error_oom(err);
	archive->kind = kind;
	pthread_mutex_init(&archive->lock, NULL);
	pthread_mutex_init(&archive->memo.lock, NULL);
	*ret = take_ptr(archive);
	return 0;
}

void symbol_archive_free(struct symbol_archive *archive)
{
	if (!archive)
		return;
	pthread_mutex_destroy(&archive->lock);
	pthread_mutex_destroy(&archive->memo.lock);
	free(archive->directory);
	free(archive);
}

static bool conflicts_with_unwritten(const struct symbol_archive *archive,
				     const struct claim *claim)
{
	for (size_t i = 0; i < MIN(archive->n_unwritten, UNWRITTEN_CLAIMS); i++) {
		const struct claim *other = &archive->unwritten[i];

		if (memcmp(&other->id, &claim->id, sizeof(claim->id)) == 0 &&
		    !fingerprint_matches(&other->fingerprint, &claim->fingerprint))
			return true;
	}
	return false;
}

static bool admits(const struct archive_stamp *stamp, const struct fingerprint *file)
{
	const struct fingerprint *entry = &stamp->fingerprint;
	/* No fingerprint covers a separate debug file, and the entry's owner may have made it. */
	bool from_debug_file = stamp->rank == NAMES_COMPLETE && !entry->symbols;

	if (from_debug_file && entry->owner && entry->owner != file->owner)
		return false;
	return fingerprint_matches(entry, file);
}

/* Reserves the id for this build, so that no other is given it before the names are written. */
static bool try_claim(struct symbol_archive *archive, const char *path, const struct claim *claim)
{
	LOCK_SCOPE(&archive->lock);
	_cleanup_close_ int fd = -1;
	struct archive_stamp stamp = {};

	if (conflicts_with_unwritten(archive, claim))
		return false;
	fd = cache_entry_create(archive->directory, path, &claim->id);
	if (fd >= 0)
		stamp = archive_stamp_read(fd);
	if (!stamp.claimed)
		stamp.fingerprint = claim->fingerprint;
	if (!admits(&stamp, &claim->fingerprint))
		return false;
	fingerprint_merge(&stamp.fingerprint, &claim->fingerprint);
	if (fd < 0 || archive_stamp_write(fd, &stamp) < 0)
		archive->unwritten[archive->n_unwritten++ % UNWRITTEN_CLAIMS] = *claim;
	return true;
}

static struct build_id id_of_content(const struct fingerprint *fingerprint)
{
	return build_id_from_hash(fingerprint, sizeof(*fingerprint));
}

/* The id that a stripped and an unstripped copy have in common. */
static struct build_id preferred_id(const struct elf_file *elf,
				    const struct fingerprint *fingerprint)
{
	static const uint8_t zeros[BUILD_ID_MAX];
	const struct build_id *own = &elf->build_id;

	if (own->size >= MIN_BUILD_ID_BYTES && memcmp(own->bytes, zeros, sizeof(zeros)) != 0)
		return *own;
	return build_id_from_hash(&fingerprint->code, sizeof(fingerprint->code));
}

int symbol_archive_identify(struct symbol_archive *archive, const struct archived_file *file,
			    struct build_id *ret, struct error *err)
{
	_cleanup_(elf_file_done) struct elf_file elf = {};
	struct claim claim;
	int r = elf_file_init(file->fd, &elf, NULL) ?:
			fingerprint_memo_take(&archive->memo, &elf, &claim.fingerprint);

	if (r < 0)
		return error_set(err, r, "cannot read %s", file->path);
	claim.id = preferred_id(&elf, &claim.fingerprint);
	if (!try_claim(archive, file->path, &claim)) {
		claim.id = id_of_content(&claim.fingerprint);
		try_claim(archive, file->path, &claim);
	}
	*ret = claim.id;
	return 0;
}

static int create_entry(struct symbol_archive *archive, const char *path, const struct build_id *id)
{
	LOCK_SCOPE(&archive->lock);

	return cache_entry_create(archive->directory, path, id);
}

/* Writers of one entry take turns, or the poorer names might be the last to arrive. */
static int open_entry(struct symbol_archive *archive, const char *path, const struct build_id *id,
		      struct archive_stamp *ret_stamp)
{
	int fd = create_entry(archive, path, id);

	if (fd >= 0) {
		flock(fd, LOCK_EX); /* fails on NFS, where that risk has to be run */
		LOCK_SCOPE(&archive->lock);
		*ret_stamp = archive_stamp_read(fd);
	}
	return fd;
}

/* An entry has no claim when it was deleted, or could not be made, after the id was given out. */
static int claim_again(int entry_fd, const struct elf_file *elf, const struct build_id *id,
		       struct archive_stamp *stamp)
{
	int r = fingerprint_take(elf, &stamp->fingerprint);
	struct build_id preferred = preferred_id(elf, &stamp->fingerprint);
	struct build_id content = id_of_content(&stamp->fingerprint);

	if (r < 0)
		return r;
	if (memcmp(id, &preferred, sizeof(*id)) != 0 && memcmp(id, &content, sizeof(*id)) != 0)
		return -ESTALE;
	return archive_stamp_write(entry_fd, stamp);
}

static int add_binary(struct symbol_archive *archive, const struct archived_file *file,
		      const struct elf_file *elf, const struct build_id *id)
{
	struct archive_stamp stamp = {}, latest;
	_cleanup_close_ int fd = open_entry(archive, file->path, id, &stamp);
	int r = fd < 0 ? fd : stamp.claimed ? 0 : claim_again(fd, elf, id, &stamp);

	if (r == 0)
		r = archive_files_write(fd, &stamp, archive->kind, &archive->memo, file, elf, id);
	if (r <= 0)
		return r;
	/* Another copy of the build may have been identified meanwhile. */
	latest = archive_stamp_read(fd);
	fingerprint_merge(&stamp.fingerprint, &latest.fingerprint);
	return archive_stamp_write(fd, &stamp);
}

int symbol_archive_add(struct symbol_archive *archive, const struct archived_file *file,
		       const struct build_id *id, struct error *err)
{
	_cleanup_(elf_file_done) struct elf_file elf = {};
	int r = elf_file_init(file->fd, &elf, err);

	if (r < 0) {
		error_prefix(err, "cannot keep the names of %s", file->path);
		return r;
	}
	r = add_binary(archive, file, &elf, id);
	if (r == -ESTALE)
		return error_say(err, r, "%s was overwritten before its names were kept",
				 file->path);
	if (r < 0)
		return error_set(err, r, "cannot keep the names of %s in %s", file->path,
				 archive->directory);
	return 0;
}

static const char *file_name_for(const struct symbol_archive *archive,
				 const struct generated_names *names)
{
	if (names->is_kallsyms)
		return CACHE_KALLSYMS;
	/* That leaves the place of the real module free for perf. */
	return archive->kind == SYMBOL_ARCHIVE_PERF_CACHE ? CACHE_DEBUG : CACHE_ELF;
}

static int write_generated(int entry_fd, const char *name, const struct generated_names *names)
{
	if (!names->same_as)
		return file_replace_with(entry_fd, name, names->fill, names->context,
					 CACHE_FILE_MODE);
	if (linkat(AT_FDCWD, names->same_as, entry_fd, name, 0) < 0 && errno != EEXIST)
		return negative_errno();
	return 0;
}

int symbol_archive_put(struct symbol_archive *archive, const struct generated_names *names,
		       struct error *err)
{
	struct archive_stamp stamp = {};
	_cleanup_close_ int fd = open_entry(archive, names->path, &names->id, &stamp);
	bool is_new = stamp.rank == NAMES_NONE;
	int r = MIN(fd, 0);

	/* Stamped first, so that what a crash leaves of it can be found and removed. */
	stamp.rank = NAMES_COMPLETE;
	if (r == 0)
		r = archive_stamp_write(fd, &stamp);
	if (r == 0 && (is_new || names->replace))
		r = write_generated(fd, file_name_for(archive, names), names);
	if (r < 0)
		return error_set(err, r, "cannot keep the names of %s in %s", names->path,
				 archive->directory);
	return 0;
}

int symbol_archive_touch(struct symbol_archive *archive, const struct build_id *id)
{
	LOCK_SCOPE(&archive->lock);
	_cleanup_close_ int fd = cache_entry_open(archive->directory, id);

	if (fd < 0 || !cache_entry_main_file(fd))
		return -ENOENT;
	utimensat(fd, CACHE_STAMP, NULL, 0); /* perf's own entries have none */
	return 0;
}

int symbol_archive_path(struct symbol_archive *archive, const struct build_id *id,
			char ret[static PATH_MAX])
{
	_cleanup_close_ int fd = cache_entry_open(archive->directory, id);
	const char *name = fd < 0 ? NULL : cache_entry_main_file(fd);

	if (!name)
		return fd < 0 ? fd : -ENOENT;
	return cache_entry_path(archive->directory, id, name, ret);
}

static int check_id(int fd, const struct build_id *id, struct error *err)
{
	_cleanup_(elf_file_done) struct elf_file elf = {};
	int r = elf_file_init(fd, &elf, err);

	if (r == -ENOMEM || (r == 0 && memcmp(&elf.build_id, id, sizeof(*id)) == 0))
		return r;
	return error_say(err, -ENOENT, "damaged, or another build by now");
}

int symbol_archive_load(struct symbol_archive *archive, const struct build_id *id,
			symbol_demangler *demangle, struct symbol_table **ret, struct error *err)
{
	_cleanup_close_ int fd = -1, debug_fd = -1;
	char path[PATH_MAX], debug_path[PATH_MAX];
	int r = symbol_archive_path(archive, id, path);

	if (r < 0)
		return error_set(err, r, "cannot find build %s in %s", build_id_format(id).text,
				 archive->directory);
	if (text_ends_with(path, CACHE_KALLSYMS))
		return symbol_table_load_kallsyms(path, ret, err);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return error_errno(err, "cannot open %s", path);
	if (cache_entry_path(archive->directory, id, CACHE_DEBUG, debug_path) == 0)
		debug_fd = open(debug_path, O_RDONLY | O_CLOEXEC);

	/* perf's entries are hard links, so they change when a binary is overwritten in place. */
	r = check_id(fd, id, err) ?: symbol_table_load_elf(fd, debug_fd, demangle, ret, err);
	if (r < 0)
		error_prefix(err, "%s", path);
	return r;
}

struct listing {
	struct archive_entry *entries;
	size_t count, capacity;
};

static int list_entry(void *context, const struct build_id *id, int entry_fd)
{
	struct listing *listing = context;
	struct stat stamp;

	if (fstatat(entry_fd, CACHE_STAMP, &stamp, 0) < 0)
		return 0;
	if (array_reserve(listing->entries, listing->capacity, listing->count + 1) < 0)
		return -ENOMEM;
	listing->entries[listing->count++] = (struct archive_entry){
		.id = *id,
		.size_bytes = cache_entry_size_bytes(entry_fd),
		.used_ns = timespec_to_ns(stamp.st_mtim),
	};
	return 0;
}

int symbol_archive_list(struct symbol_archive *archive, struct archive_entry **ret,
			size_t *ret_count, struct error *err)
{
	struct listing listing = {};
	int r = cache_visit(archive->directory, list_entry, &listing);

	if (r < 0) {
		free(listing.entries);
		return error_set(err, r, "cannot list %s", archive->directory);
	}
	*ret = listing.entries;
	*ret_count = listing.count;
	return 0;
}

int symbol_archive_remove(struct symbol_archive *archive, const struct build_id *id,
			  struct error *err)
{
	LOCK_SCOPE(&archive->lock);
	_cleanup_close_ int fd = cache_entry_open(archive->directory, id);
	int r = fd;

	if (fd >= 0)
		r = cache_entry_has(fd, CACHE_STAMP) ? cache_entry_remove(archive->directory, id) :
						       -EPERM;
	if (r < 0)
		return error_set(err, r, "cannot remove build %s from %s", build_id_format(id).text,
				 archive->directory);
	return 0;
}
