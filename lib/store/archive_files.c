/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "store/archive_files.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "store/cache_layout.h"
#include "symbols/debug_file.h"

#define MAX_BINARY_BYTES (256 * MIB)
/*
 * perf links binaries into its cache, for free, but then a cp over the original changes the cached
 * file too. We pay for a copy, and so make one of a large file only if it is worth annotating.
 */
#define MAX_CACHED_BYTES (64 * MIB)
#define MAX_CACHED_STRIPPED_BYTES (4 * MIB)

struct job {
	int entry_fd;
	enum symbol_archive_kind kind;
	struct fingerprint_memo *memo;
	struct elf_names names;
	const struct build_id *id;
	bool has_own_id; /* else perf would reject the binary and its debug file */
	struct stat before;
	const struct elf_file *source; /* of the copy under way */
};

static int check_unchanged(const struct job *job)
{
	struct stat now;

	if (fstat(job->names.binary->fd, &now) < 0)
		return negative_errno();
	if (now.st_size != job->before.st_size ||
	    memcmp(&now.st_mtim, &job->before.st_mtim, sizeof(now.st_mtim)) != 0)
		return -ESTALE;
	return 0;
}

static int fill_with_copy(void *context, int fd)
{
	const struct job *job = context;
	const struct elf_file *source = job->source;
	int r = ioctl(fd, FICLONE, source->fd) == 0 ? 0 :
						      file_copy(fd, source->fd, 0, source->size);

	return check_unchanged(job) ?: r;
}

static int fill_with_names(void *context, int fd)
{
	const struct job *job = context;
	int r = elf_names_write(&job->names, job->id, fd);

	return check_unchanged(job) ?: r;
}

static int write_copy(struct job *job, const char *name, const struct elf_file *source)
{
	job->source = source;
	return file_replace_with(job->entry_fd, name, fill_with_copy, job, CACHE_FILE_MODE);
}

static int write_names(struct job *job, const char *name)
{
	return file_replace_with(job->entry_fd, name, fill_with_names, job, CACHE_FILE_MODE);
}

static bool wants_binary(const struct job *job, enum names_rank rank)
{
	uint64_t size = job->names.binary->size;

	if (!job->has_own_id || job->kind == SYMBOL_ARCHIVE_NAMES)
		return false;
	if (job->kind == SYMBOL_ARCHIVE_BINARIES)
		return size <= MAX_BINARY_BYTES;
	return size <= (rank == NAMES_COMPLETE ? MAX_CACHED_BYTES : MAX_CACHED_STRIPPED_BYTES);
}

/* perf takes names from the first of "elf" and "debug" that has a .symtab. */
static int write_files(struct job *job, enum names_rank rank, bool with_binary)
{
	const struct elf_file *binary = job->names.binary, *debug = job->names.debug;
	int r;

	if (job->names.is_vdso)
		return with_binary ? write_copy(job, CACHE_VDSO, binary) :
				     write_names(job, CACHE_VDSO);
	/* Where perf may want to put the real binary later, that place is left free. */
	if (!with_binary)
		return write_names(job, job->has_own_id && job->kind != SYMBOL_ARCHIVE_NAMES ?
						CACHE_DEBUG :
						CACHE_ELF);

	r = write_copy(job, CACHE_ELF, binary);
	if (r < 0 || rank == NAMES_EXPORTED || (rank == NAMES_COMPLETE && !debug))
		return r;
	/* perf reads source lines from the file that gave it the names. */
	if (debug && debug->size <= MAX_CACHED_BYTES)
		return write_copy(job, CACHE_DEBUG, debug);
	return write_names(job, CACHE_DEBUG);
}

static int write_if_better(struct job *job, struct archive_stamp *stamp)
{
	enum names_rank rank = elf_names_rank(&job->names);
	bool with_binary = wants_binary(job, rank);
	struct fingerprint fingerprint;
	int r;

	if (rank < stamp->rank || (rank == stamp->rank && with_binary <= stamp->has_binary))
		return 0;
	r = fingerprint_memo_recall(job->memo, job->names.binary, &fingerprint);
	if (r < 0)
		return r;
	if (!fingerprint_matches(&fingerprint, &stamp->fingerprint))
		return -ESTALE;
	r = write_files(job, rank, with_binary);
	if (r < 0)
		return r;
	stamp->rank = rank;
	stamp->has_binary = with_binary;
	return 1;
}

static bool may_name(int debug_fd, const struct archive_stamp *stamp)
{
	uint64_t owner = fingerprint_owner(debug_fd);

	return owner == 0 || owner == stamp->fingerprint.owner;
}

int archive_files_write(int entry_fd, struct archive_stamp *stamp, enum symbol_archive_kind kind,
			struct fingerprint_memo *memo, const struct archived_file *file,
			const struct elf_file *binary, const struct build_id *id)
{
	struct job job = {
		.entry_fd = entry_fd,
		.kind = kind,
		.memo = memo,
		.names = { .binary = binary, .is_vdso = text_equal(file->path, "[vdso]") },
		.id = id,
		.has_own_id = memcmp(id, &binary->build_id, sizeof(*id)) == 0,
	};
	_cleanup_(elf_file_done) struct elf_file debug = {};
	_cleanup_close_ int debug_fd = -1;

	if (stamp->rank == NAMES_COMPLETE && (stamp->has_binary || kind == SYMBOL_ARCHIVE_NAMES))
		return 0;
	if (fstat(binary->fd, &job.before) < 0)
		return negative_errno();
	job.names.yield_to_better = kind == SYMBOL_ARCHIVE_PERF_CACHE && job.has_own_id;

	if (elf_names_rank(&job.names) != NAMES_COMPLETE)
		debug_fd = debug_file_open(binary, file->root_fd, file->path, job.has_own_id);
	if (debug_fd >= 0 && may_name(debug_fd, stamp) &&
	    elf_file_init(debug_fd, &debug, NULL) == 0)
		job.names.debug = &debug;
	return write_if_better(&job, stamp);
}
