/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/file.h"
#include "made_segment.h"
#include "perfdata/input.h"
#include "scratch.h"
#include "store/layout.h"
#include "store/recovery.h"
#include "store/segment_state.h"
#include "store/symbol_archive.h"
#include "store/verification.h"

#define START_NS (1800000000 * NS_PER_SEC)
#define N_BATCHES 6
#define PER_BATCH 400

static struct segment_recipe usual_recipe(int compression_level, bool sealed)
{
	return (struct segment_recipe){
		START_NS, N_BATCHES, PER_BATCH, compression_level, { 8, "buildid" }, sealed,
	};
}

static void write_open_file(const char *path, const void *bytes, size_t size)
{
	_cleanup_close_ int fd = -1;

	unlink(path);
	fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, SEGMENT_MODE_OPEN);
	assert_int_equal(file_write_all(fd, bytes, size), 0);
}

/* Returns how many batches it has. */
static uint64_t assert_sealed_whole(const char *path)
{
	_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
	_cleanup_(perfdata_input_freep) struct perfdata_input *input = NULL;
	const struct segment_info *info;
	struct segment_verdict verdict;
	struct symbol_archive *archive;
	struct error err;
	struct stat st;

	assert_ok(symbol_archive_new("symbols", SYMBOL_ARCHIVE_NAMES, &archive, &err), err);
	verdict = segment_verify(path, archive);
	symbol_archive_free(archive);
	if (verdict.health != SEGMENT_SOUND)
		fail_msg("%s", verdict.problem.message);
	assert_ok(perfdata_input_new(fd, &input, &err), err);
	info = &perfdata_input_summary(input)->info;
	assert_int_equal(info->samples, info->lost * PER_BATCH);
	assert_int_equal(info->n_build_ids, info->lost > 0);
	assert_int_equal(info->end_ns, START_NS + info->samples * NS_PER_MS);
	assert_int_equal(fstat(fd, &st), 0);
	assert_int_equal(timespec_to_ns(st.st_mtim), info->end_ns);
	assert_int_equal(st.st_mode & ALLPERMS, SEGMENT_MODE_SEALED);
	return info->lost;
}

static uint64_t batches_before(const struct made_segment *made, uint64_t offset)
{
	uint64_t count = 0;

	while (count < N_BATCHES && made->batch_ends[count + 1] <= offset)
		count++;
	return count;
}

static void recover_after_damage(const struct made_segment *made, const uint8_t *bytes, size_t size)
{
	size_t intact = 0;
	struct error err;

	while (intact < size && bytes[intact] == made->bytes.data[intact])
		intact++;
	write_open_file("segment", bytes, size);
	assert_ok(recovery_seal(AT_FDCWD, "segment", &err), err);
	if (access("segment", F_OK) < 0)
		assert_true(intact < made->first_commit_bytes);
	else
		assert_int_equal(assert_sealed_whole("segment"), batches_before(made, intact));
}

/* Anywhere, but mostly close to where one batch meets the next. */
static size_t pick_offset(const struct made_segment *made, uint64_t *seed)
{
	uint64_t seam = made->batch_ends[random_below(seed, N_BATCHES + 1)];

	switch (random_below(seed, 8)) {
	case 0:
		return random_below(seed, 200);
	case 1:
	case 2:
		return random_below(seed, made->bytes.size);
	default:
		return MIN(seam - 20 + random_below(seed, 130), made->bytes.size);
	}
}

TEST(test_keeps_every_whole_batch_before_the_damage)
{
	uint64_t seed = 4;

	for (int kind = 0; kind < 4; kind++) {
		struct segment_recipe recipe = usual_recipe(kind / 2, kind % 2);
		struct made_segment made = make_segment(&recipe);
		size_t size = made.bytes.size;
		_cleanup_free_ uint8_t *bytes = malloc(size);

		for (int i = 0; i < 60; i++) {
			size_t offset = pick_offset(&made, &seed);

			recover_after_damage(&made, made.bytes.data, offset);
			memset(mempcpy(bytes, made.bytes.data, offset), 0, size - offset);
			recover_after_damage(&made, bytes, size);
		}
		for (size_t hole = 4096; hole + 4096 < made.batch_ends[N_BATCHES]; hole += 4096) {
			memcpy(bytes, made.bytes.data, size);
			memset(bytes + hole, 0, 4096);
			recover_after_damage(&made, bytes, size);
		}
		buffer_done(&made.bytes);
	}
}

TEST(test_survives_being_cut_short_itself)
{
	struct segment_recipe recipe = usual_recipe(1, false);
	struct made_segment made = make_segment(&recipe);
	_cleanup_(buffer_done) struct buffer sealed = {};
	struct error err;

	recover_after_damage(&made, made.bytes.data, made.bytes.size);
	assert_int_equal(file_read(AT_FDCWD, "segment", MIB, &sealed), 0);
	for (size_t size = made.bytes.size; size <= sealed.size; size += 17) {
		write_open_file("segment", sealed.data, size);
		assert_ok(recovery_seal(AT_FDCWD, "segment", &err), err);
		assert_int_equal(assert_sealed_whole("segment"), N_BATCHES);
	}
	buffer_done(&made.bytes);
}

TEST(test_leaves_live_and_foreign_files)
{
	struct segment_recipe recipe = usual_recipe(1, false);
	struct made_segment made = make_segment(&recipe);
	struct perfdata_header *header = (void *)made.bytes.data;
	_cleanup_close_ int fd = -1;
	struct error err;

	write_open_file("live", made.bytes.data, made.bytes.size);
	fd = open("live", O_WRONLY | O_CLOEXEC);
	assert_int_equal(segment_lock(fd, false), 0);
	assert_int_equal(recovery_seal(AT_FDCWD, "live", &err), -EAGAIN);

	header->features[PERFDATA_FEATURE_SEGMENT_INFO / 64] = 0;
	write_open_file("perf's", made.bytes.data, made.bytes.size);
	write_open_file("text", "notes", 5);
	assert_int_equal(symlink("live", "link"), 0);
	assert_int_equal(recovery_seal(AT_FDCWD, "perf's", &err), -EMEDIUMTYPE);
	assert_int_equal(recovery_seal(AT_FDCWD, "text", &err), -EMEDIUMTYPE);
	assert_int_equal(recovery_seal(AT_FDCWD, "link", &err), -EMEDIUMTYPE);
	buffer_done(&made.bytes);
}

static void add_to_session(uint64_t number, bool sealed, size_t max_bytes)
{
	struct segment_recipe recipe = usual_recipe(1, sealed);
	struct made_segment made = make_segment(&recipe);

	write_open_file(segment_path_make("s", segment_name_make(number, START_NS).text).text,
			made.bytes.data, MIN(made.bytes.size, max_bytes));
	buffer_done(&made.bytes);
}

static void assert_session_end(uint64_t end_ns, bool crashed)
{
	struct session_end end = {};
	struct error err;

	assert_ok(recovery_close_session(".", "s", &end, &err), err);
	assert_int_equal(end.end_ns, end_ns);
	assert_int_equal(end.crashed, crashed);
}

TEST(test_tells_how_a_session_ended)
{
	const uint64_t end_ns = START_NS + N_BATCHES * (PER_BATCH * NS_PER_MS);

	assert_session_end(0, false);
	close(directory_create(AT_FDCWD, "sessions/s", 0700));
	add_to_session(1, true, SIZE_MAX);
	assert_session_end(end_ns, false);
	add_to_session(2, false, 0);
	assert_session_end(end_ns, true);
	add_to_session(2, false, SIZE_MAX);
	assert_session_end(end_ns, true);
	/* Retention may be the first to seal it. */
	assert_session_end(end_ns, true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_keeps_every_whole_batch_before_the_damage),
		scratch_test(test_survives_being_cut_short_itself),
		scratch_test(test_leaves_live_and_foreign_files),
		scratch_test(test_tells_how_a_session_ended),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
