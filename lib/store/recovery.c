/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "store/recovery.h"

#include <limits.h>

#include "base/clock.h"
#include "base/file.h"
#include "perfdata/decode.h"
#include "perfdata/file_encoder.h"
#include "store/layout.h"
#include "store/segment_audit.h"
#include "store/segment_file.h"
#include "store/segment_state.h"

#define BLOCK_BYTES 4096

/* The part of a file that is worth keeping, and the seal that it is to get. */
struct salvage {
	int fd;
	struct perfdata_header header;
	uint64_t end_offset;
	struct buffer table; /* of the first commit */
	struct segment_info info;
};

static void salvage_done(struct salvage *salvage)
{
	buffer_done(&salvage->table);
	segment_info_done(&salvage->info);
}

/* Blocks reach the disk in any order, and zstd may well decode one that never did. */
static uint64_t find_unwritten_block(int fd, uint64_t offset)
{
	static const uint8_t zeros[BLOCK_BYTES];
	uint8_t block[BLOCK_BYTES];

	offset = ALIGN_UP(offset, BLOCK_BYTES);
	while (file_pread_all(fd, block, sizeof(block), offset) == 0) {
		if (memcmp(block, zeros, sizeof(block)) == 0)
			return offset;
		offset += sizeof(block);
	}
	return UINT64_MAX;
}

static bool is_damage(int code)
{
	return code == -EBADMSG || code == -ENODATA;
}

/* A batch ends with a round marker, and with padding unless it was the last. */
static int find_last_batch(struct salvage *s, uint64_t limit, struct error *err)
{
	_cleanup_(perfdata_input_freep) struct perfdata_input *input = NULL;
	const struct perf_event_header *record;
	int r = perfdata_input_new(s->fd, &input, err);

	if (r < 0)
		return r;
	s->end_offset = s->table.size = 0;
	while ((r = perfdata_input_next(input, &record, err)) > 0) {
		uint64_t end_offset = perfdata_input_offset(input) + record->size;
		bool is_padding = record->type == PERFDATA_RECORD_PADDING;

		if (end_offset > limit)
			break;
		if (is_padding && s->table.size == 0)
			buffer_add(&s->table, record + 1, record->size - sizeof(*record));
		if (is_padding || record->type == PERFDATA_RECORD_FINISHED_ROUND)
			s->end_offset = end_offset;
	}
	if (s->table.failed)
		return error_oom(err);
	if (r < 0 && !is_damage(r))
		return r;
	return s->table.size ? 0 : error_say(err, -ENODATA, "its first commit is incomplete");
}

/* Returns 1 and a lower limit if the batches turn out to be damaged inside. */
static int count_batches(struct salvage *s, uint64_t *limit, struct error *err)
{
	_cleanup_(perfdata_input_freep) struct perfdata_input *input = NULL;
	struct segment_info *info = &s->info;
	int r = perfdata_input_new(s->fd, &input, err);

	if (r < 0)
		return r;
	info->samples = info->lost = info->raw_bytes = info->n_build_ids = 0;
	info->end_ns = info->start_ns;
	r = segment_audit_records(input, s->end_offset, info, err);
	*limit = perfdata_input_offset(input);
	return is_damage(r) ? 1 : r;
}

static size_t count_features(const struct perfdata_header *header)
{
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(header->features); i++)
		count += __builtin_popcountll(header->features[i]);
	return count;
}

static int write_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
	return lseek(fd, (off_t)offset, SEEK_SET) < 0 ? negative_errno() :
							file_write_all(fd, bytes, size);
}

static int append_seal(struct salvage *s)
{
	size_t n_features = count_features(&s->header);
	size_t table_size = n_features * sizeof(struct perfdata_section);
	struct perfdata_section data = { s->header.data.offset,
					 s->end_offset - s->header.data.offset };
	struct buffer *tail = &s->table;
	int r = tail->size < table_size ? -EBADMSG :
					  segment_audit_hash(s->fd, data, &s->info.data_hash);

	if (r < 0)
		return r;
	s->info.sealed = s->info.recovered = true;
	tail->size = table_size;
	segment_info_encode(&s->info, tail);
	if (tail->failed)
		return -ENOMEM;
	/* Our section is the table's last. */
	((struct perfdata_section *)tail->data)[n_features - 1] =
		(struct perfdata_section){ s->end_offset + table_size, tail->size - table_size };

	if (ftruncate(s->fd, (off_t)s->end_offset) < 0)
		return negative_errno();
	return write_at(s->fd, tail->data, tail->size, s->end_offset) ?:
		       write_at(s->fd, &data.size, sizeof(data.size), FILE_DATA_SIZE_OFFSET);
}

static int rebuild_seal(struct salvage *s, struct error *err)
{
	uint64_t limit = find_unwritten_block(s->fd, s->header.data.offset);
	int r;

	do
		r = find_last_batch(s, limit, err) ?: count_batches(s, &limit, err);
	while (r > 0);
	if (r < 0)
		return r;
	if (s->info.kallsyms_id.size)
		r = segment_info_add_build_id(&s->info, &s->info.kallsyms_id);
	r = r ?: append_seal(s);
	return r < 0 ? error_set(err, r, "cannot seal it") : 0;
}

static int mend(int fd, struct error *err)
{
	_cleanup_(perfdata_input_freep) struct perfdata_input *input = NULL;
	_cleanup_(salvage_done) struct salvage salvage = { .fd = fd };
	struct perfdata_summary *summary;
	int r = segment_audit_open(fd, &input, err);

	if (r < 0)
		return r;
	summary = perfdata_input_summary(input);
	r = summary->info.sealed ? segment_audit_seal(fd, summary, err) : -ENODATA;
	salvage.header = summary->header;
	salvage.info = summary->info;
	summary->info = (struct segment_info){};
	if (is_damage(r))
		r = rebuild_seal(&salvage, err);
	if (r < 0)
		return r;

	r = segment_file_set_end(fd, salvage.info.end_ns);
	if (r == 0 && (fsync(fd) < 0 || fchmod(fd, SEGMENT_MODE_SEALED) < 0))
		r = negative_errno();
	return r < 0 ? error_set(err, r, "cannot seal it") : 0;
}

/* It may be only the latest table that is torn. Without a data size, the first one is read. */
static int mend_by_first_table(int fd, struct error *err)
{
	struct perfdata_header header;
	int r = file_pread_all(fd, &header, sizeof(header), 0);

	header.data.size = 0;
	r = r ?: write_at(fd, &header, sizeof(header), 0);
	return r < 0 ? error_set(err, r, "cannot seal it") : mend(fd, err);
}

static int seal(int dir_fd, const char *path, bool wait, struct error *err)
{
	_cleanup_close_ int fd = -1;
	struct stat st;
	int r;

	if (fstatat(dir_fd, path, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return error_errno(err, "cannot open it");
	if (!S_ISREG(st.st_mode))
		return error_say(err, -EMEDIUMTYPE, "perfkeep did not write it");
	if (segment_mode_is_sealed(st.st_mode))
		return 0;
	fd = openat(dir_fd, path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
	r = fd < 0 ? negative_errno() : segment_lock(fd, wait);
	/* Whoever had the lock may have sealed it meanwhile. */
	if (fstatat(dir_fd, path, &st, 0) == 0 && segment_mode_is_sealed(st.st_mode))
		return 0;
	if (r < 0)
		return error_set(err, r, "cannot open it");
	if (segment_audit_is_foreign(fd))
		return error_say(err, -EMEDIUMTYPE, "perfkeep did not write it");

	r = mend(fd, err);
	if (is_damage(r))
		r = mend_by_first_table(fd, err);
	if (!is_damage(r))
		return r ?: 1;
	if (unlinkat(dir_fd, path, 0) < 0 && errno != ENOENT)
		return error_errno(err, "cannot remove it");
	return 1;
}

int recovery_seal(int dir_fd, const char *path, struct error *err)
{
	int r = seal(dir_fd, path, false, err);

	if (r < 0)
		error_prefix(err, "%s", path);
	return r;
}

void recovery_remove_unnamed(int store_fd, const char *session)
{
	char path[sizeof(struct segment_path) + NAME_MAX];
	_cleanup_close_ int fd = -1;
	struct stat st;

	snprintf(path, sizeof(path), "%s" SEGMENT_UNNAMED_FORMAT,
		 segment_path_make(session, "").text, session);
	fd = openat(store_fd, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	/* A writer takes its lock after it creates the file, and before it writes a byte. */
	if (fd >= 0 && fstat(fd, &st) == 0 && (st.st_size > 0 || time(NULL) - st.st_mtime > 60) &&
	    !segment_is_being_written(fd) && !segment_audit_is_foreign(fd))
		unlinkat(store_fd, path, 0);
}

/* Returns 1 if the segment is there to tell where the session ended. */
static int read_end(int store_fd, const char *path, struct session_end *end, struct error *err)
{
	_cleanup_(perfdata_input_freep) struct perfdata_input *input = NULL;
	_cleanup_close_ int fd = -1;
	const struct segment_info *info;
	int r = seal(store_fd, path, true, err);

	if (r == -EMEDIUMTYPE)
		return 0;
	fd = openat(store_fd, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || perfdata_input_new(fd, &input, NULL) < 0) {
		end->crashed = true;
		return 0;
	}
	info = &perfdata_input_summary(input)->info;
	end->crashed |= info->recovered || !info->sealed;
	end->end_ns = MAX(info->start_ns, info->end_ns);
	if (r < 0)
		error_prefix(err, "%s", path);
	return r < 0 ? r : 1;
}

int recovery_close_session(const char *store, const char *session, struct session_end *ret,
			   struct error *err)
{
	_cleanup_close_ int store_fd = open(store, O_PATH | O_DIRECTORY | O_CLOEXEC);
	_cleanup_free_ struct segment_name *names = NULL;
	struct session_end end = {};
	size_t count = 0;
	int r = store_fd < 0 ? 0 : store_list_segments(store_fd, session, &names, &count);

	if (r < 0)
		return error_set(err, r, "cannot list the segments of %s", session);
	while (r == 0 && count > 0)
		r = read_end(store_fd, segment_path_make(session, names[--count].text).text, &end,
			     err);
	if (r >= 0)
		*ret = end;
	return MIN(r, 0);
}
