/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The reader on made-up files. tests/system gives it the files of perf and of perfkeep. */
#include <sys/mman.h>
#include <zstd.h>

#include "base/file.h"
#include "perfdata/reader.h"
#include "testing.h"

#define N_ROUNDS 12
#define PER_ROUND 300
#define N_SAMPLES (N_ROUNDS * PER_ROUND)
#define ROUND_NS 1000
#define DATA_OFFSET 4096
#define EVENT_ID 7
#define SIMPLE_TYPE (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN)

static size_t begin_record(struct buffer *out, uint32_t type)
{
	buffer_add(out, &(struct perf_event_header){ .type = type }, 8);
	return out->size - 8;
}

static void end_record(struct buffer *out, size_t start)
{
	uint16_t size = out->size - start;

	memcpy(out->data + start + offsetof(struct perf_event_header, size), &size, sizeof(size));
}

/* Rounds overlap by half, as those of perf do. Each frame repeats the sample's time. */
static void add_round(struct buffer *out, uint64_t round, uint64_t *seed)
{
	for (int i = 0; i < PER_ROUND; i++) {
		uint64_t time_ns = 1 + round * ROUND_NS + random_below(seed, ROUND_NS * 3 / 2);
		uint64_t depth = random_below(seed, 20);
		size_t start = begin_record(out, PERF_RECORD_SAMPLE);

		buffer_add_u64(out, EVENT_ID);
		buffer_add_u64(out, time_ns);
		buffer_add_u64(out, depth);
		while (depth--)
			buffer_add_u64(out, time_ns);
		end_record(out, start);
	}
}

/* Cuts the bytes at random places, so that records straddle the compressed ones. */
static void add_compressed(struct buffer *out, const struct buffer *plain, uint32_t type,
			   ZSTD_CStream *zstd, uint64_t *seed)
{
	for (ZSTD_inBuffer in = { .src = plain->data }; in.pos < plain->size;) {
		uint8_t bytes[16384];
		ZSTD_outBuffer packed = { .dst = bytes, .size = sizeof(bytes) };
		size_t start = begin_record(out, type), piece = 1 + random_below(seed, 9000);

		in.size = MIN(plain->size, in.pos + piece);
		assert_int_equal(ZSTD_compressStream2(zstd, &packed, &in, ZSTD_e_flush), 0);
		if (type == PERFDATA_RECORD_COMPRESSED2)
			buffer_add_u64(out, packed.pos);
		buffer_add(out, bytes, packed.pos);
		if (type == PERFDATA_RECORD_COMPRESSED2)
			buffer_add_zeros(out, -packed.pos % 8);
		end_record(out, start);
	}
}

/* compression is a record type, or 0. */
static void add_rounds(struct buffer *out, uint32_t compression, uint64_t seed)
{
	ZSTD_CStream *zstd = ZSTD_createCStream();

	for (uint64_t round = 0; round < N_ROUNDS; round++) {
		_cleanup_(buffer_done) struct buffer plain = {};

		add_round(compression ? &plain : out, round, &seed);
		add_compressed(out, &plain, compression, zstd, &seed);
		end_record(out, begin_record(out, PERFDATA_RECORD_FINISHED_ROUND));
	}
	ZSTD_freeCStream(zstd);
}

static const struct perf_event_attr simple_attr = { .size = sizeof(simple_attr),
						    .sample_type = SIMPLE_TYPE };

static void make_piped(struct buffer *out, uint32_t compression, uint64_t seed)
{
	size_t start;

	buffer_add_u64(out, PERFDATA_MAGIC);
	buffer_add_u64(out, 16);
	start = begin_record(out, PERFDATA_RECORD_ATTR);
	buffer_add(out, &simple_attr, sizeof(simple_attr));
	buffer_add_u64(out, EVENT_ID);
	end_record(out, start);
	add_rounds(out, compression, seed);
}

/* Laid out as a live segment: a clock feature in front, and a commit before and after the data. */
static void make_file(struct buffer *out, uint32_t compression, uint64_t seed)
{
	struct perfdata_header header = {
		.magic = PERFDATA_MAGIC,
		.size = sizeof(header),
		.attr_size = sizeof(simple_attr) + 16,
		.attrs = { sizeof(header) + 32, sizeof(simple_attr) + 16 },
		.data.offset = DATA_OFFSET,
		.features = { 1 << PERFDATA_FEATURE_CLOCK_DATA },
	};
	const struct perfdata_section ids = { sizeof(header), 8 },
				      clock = { sizeof(header) + 8, 24 };

	buffer_add_zeros(out, sizeof(header));
	buffer_add(out, (uint64_t[]){ EVENT_ID, 1, 5000, 2000 }, 32);
	buffer_add(out, &simple_attr, sizeof(simple_attr));
	buffer_add(out, &ids, sizeof(ids));
	buffer_align(out, DATA_OFFSET);
	for (int commit = 0; commit < 2; commit++) {
		size_t start;

		if (commit > 0)
			add_rounds(out, compression, seed);
		start = begin_record(out, PERFDATA_RECORD_PADDING);
		header.data.size = out->size - DATA_OFFSET;
		buffer_add(out, &clock, sizeof(clock));
		end_record(out, start);
	}
	memcpy(out->data, &header, sizeof(header));
}

struct outcome {
	int result;
	size_t samples, misplaced;
	uint64_t wall_offset_ns;
	struct error err;
};

static struct outcome read_all(const void *bytes, size_t size)
{
	_cleanup_close_ int fd = memfd_create("perf.data", MFD_CLOEXEC);
	_cleanup_(perfdata_input_freep) struct perfdata_input *input = NULL;
	_cleanup_(perfdata_reader_freep) struct perfdata_reader *reader = NULL;
	struct decoded_record record;
	struct outcome outcome = {};
	uint64_t last_ns = 0;

	assert_int_equal(file_write_all(fd, bytes, size), 0);
	outcome.result = perfdata_input_new(fd, &input, &outcome.err);
	if (outcome.result < 0)
		return outcome;
	outcome.wall_offset_ns = perfdata_input_summary(input)->wall_offset_ns;
	assert_ok(perfdata_reader_new(input, &reader, &outcome.err), outcome.err);
	while ((outcome.result = perfdata_reader_next(reader, &record, &outcome.err)) > 0) {
		outcome.samples++;
		outcome.misplaced += record.time_ns < last_ns;
		last_ns = record.time_ns;
		for (size_t i = 0; i < record.callchain_length; i++)
			outcome.misplaced += record.callchain[i] != record.time_ns;
	}
	return outcome;
}

static const uint32_t compressions[] = { 0, PERFDATA_RECORD_COMPRESSED,
					 PERFDATA_RECORD_COMPRESSED2 };

static void make_any(struct buffer *out, size_t kind)
{
	(kind % 2 ? make_piped : make_file)(out, compressions[kind / 2 % 3], kind + 1);
}

TEST(every_form_gives_every_sample_in_order)
{
	for (size_t kind = 0; kind < 24; kind++) {
		_cleanup_(buffer_done) struct buffer file = {};
		struct outcome outcome;

		make_any(&file, kind);
		outcome = read_all(file.data, file.size);
		assert_ok(outcome.result, outcome.err);
		assert_int_equal(outcome.samples, N_SAMPLES);
		assert_int_equal(outcome.misplaced, 0);
	}
}

TEST(a_cut_file_keeps_its_features_and_its_whole_records)
{
	_cleanup_(buffer_done) struct buffer file = {};
	size_t last_samples = 0;

	make_file(&file, PERFDATA_RECORD_COMPRESSED, 1);
	for (size_t size = DATA_OFFSET + 24; size < file.size; size += 397) {
		struct outcome outcome = read_all(file.data, size);

		assert_int_equal(outcome.result, -ENODATA);
		assert_int_equal(outcome.wall_offset_ns, 3000);
		assert_int_equal(outcome.misplaced, 0);
		assert_in_range(outcome.samples, last_samples, N_SAMPLES);
		last_samples = outcome.samples;
	}
	assert_true(last_samples > N_SAMPLES - PER_ROUND);
}

TEST(damaged_headers_are_refused_with_the_cause)
{
	static const struct {
		size_t offset;
		uint64_t value;
		const char *message;
	} cases[] = {
		{ 0, 0x464c457f, "not a perf.data" },
		{ 0, 0x50455246494c4532, "other byte order" },
		{ offsetof(struct perfdata_header, size), 72, "header is damaged" },
		{ offsetof(struct perfdata_header, attr_size), 0, "describes no event" },
		{ offsetof(struct perfdata_header, attrs.size), 1ULL << 40, "past the end" },
		{ offsetof(struct perfdata_header, data.offset), UINT64_MAX, "outside the file" },
		{ DATA_OFFSET + 24, 0, "record at byte 4120 is damaged" },
		{ DATA_OFFSET + 48, UINT64_MAX / 8 + 2, "too short for its fields" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		_cleanup_(buffer_done) struct buffer file = {};
		struct outcome outcome;

		make_file(&file, 0, 1);
		memcpy(file.data + cases[i].offset, &cases[i].value, sizeof(cases[i].value));
		outcome = read_all(file.data, file.size);
		if (outcome.result >= 0 || !strstr(outcome.err.message, cases[i].message))
			fail_msg("wanted \"%s\", got \"%s\"", cases[i].message,
				 outcome.err.message);
	}
}

TEST(every_failure_on_a_mutated_file_has_a_message)
{
	uint64_t seed = 1;
	size_t failures = 0;

	for (size_t kind = 0; kind < 6; kind++) {
		_cleanup_(buffer_done) struct buffer file = {};

		make_any(&file, kind);
		for (int i = 0; i < 150; i++) {
			uint8_t *byte = &file.data[random_below(&seed, i % 2 ? 400 : file.size)];
			uint8_t flip = 1 + random_below(&seed, 255);
			struct outcome outcome;

			*byte ^= flip;
			outcome = read_all(file.data, file.size);
			*byte ^= flip;
			assert_true(outcome.result == 0 || outcome.err.message[0]);
			failures += outcome.result < 0;
		}
	}
	assert_true(failures > 50);
}

/* Each field in the kernel's order, as words. */
static const struct {
	uint64_t bit;
	size_t n_words;
	uint64_t words[8];
} fields[] = {
	{ PERF_SAMPLE_IDENTIFIER, 1, { EVENT_ID } },
	{ PERF_SAMPLE_IP, 1, { 11 } },
	{ PERF_SAMPLE_TID, 1, { 12 | 12ULL << 32 } },
	{ PERF_SAMPLE_TIME, 1, { 13 } },
	{ PERF_SAMPLE_ADDR, 1, { 99 } },
	{ PERF_SAMPLE_ID, 1, { EVENT_ID } },
	{ PERF_SAMPLE_STREAM_ID, 1, { 99 } },
	{ PERF_SAMPLE_CPU, 1, { 14 | 14ULL << 32 } },
	{ PERF_SAMPLE_PERIOD, 1, { 15 } },
	{ PERF_SAMPLE_READ, 6, { 2, 99, 99, 99, 99, 99 } },
	{ PERF_SAMPLE_CALLCHAIN, 3, { 2, 99, 99 } },
	{ PERF_SAMPLE_RAW, 2, { 12 | 12ULL << 32, 99 } },
	{ PERF_SAMPLE_BRANCH_STACK, 5, { 1, 99, 99, 99, 99 } },
	{ PERF_SAMPLE_REGS_USER, 3, { PERF_SAMPLE_REGS_ABI_64, 99, 99 } },
	{ PERF_SAMPLE_STACK_USER, 4, { 16, 99, 99, 8 } },
	{ PERF_SAMPLE_WEIGHT, 1, { 99 } },
	{ PERF_SAMPLE_DATA_SRC, 1, { 99 } },
	{ PERF_SAMPLE_TRANSACTION, 1, { 99 } },
	{ PERF_SAMPLE_REGS_INTR, 2, { PERF_SAMPLE_REGS_ABI_64, 99 } },
	{ PERF_SAMPLE_PHYS_ADDR, 1, { 99 } },
	{ PERF_SAMPLE_CGROUP, 1, { 16 } },
};

static void check_sample_type(uint64_t type)
{
	const struct perf_event_attr attr = {
		.sample_type = type,
		.sample_period = 5,
		.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED,
		.branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX,
		.sample_regs_user = 0x11,
		.sample_regs_intr = 0x4,
	};
	_cleanup_(event_table_done) struct event_table events = {};
	_cleanup_(buffer_done) struct buffer bytes = {};
	struct decoded_record record;
	struct error err;

	for (uint64_t id = EVENT_ID - 1; id <= EVENT_ID; id++)
		assert_ok(event_table_add(&events, cursor_over(&attr, sizeof(attr)),
					  cursor_over(&id, sizeof(id)), &err),
			  err);
	begin_record(&bytes, PERF_RECORD_SAMPLE);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (type & fields[i].bit)
			buffer_add(&bytes, fields[i].words, fields[i].n_words * 8);
	end_record(&bytes, 0);

	assert_ok(record_decode((void *)bytes.data, &events, &record, &err), err);
	assert_int_equal(record.event->index, !!(type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)));
	assert_int_equal(record.ip, type & PERF_SAMPLE_IP ? 11 : 0);
	assert_int_equal(record.tid, type & PERF_SAMPLE_TID ? 12 : -1);
	assert_int_equal(record.time_ns, type & PERF_SAMPLE_TIME ? 13 : 0);
	assert_int_equal(record.cpu, type & PERF_SAMPLE_CPU ? 14 : -1);
	assert_int_equal(record.period, type & PERF_SAMPLE_PERIOD ? 15 : 5);
	assert_int_equal(record.callchain_length, type & PERF_SAMPLE_CALLCHAIN ? 2 : 0);
	assert_int_equal(cursor_left(&record.raw), type & PERF_SAMPLE_RAW ? 12 : 0);
	assert_int_equal(cursor_left(&record.user_stack), type & PERF_SAMPLE_STACK_USER ? 8 : 0);
	assert_int_equal(record.cgroup_id, type & PERF_SAMPLE_CGROUP ? 16 : 0);
}

TEST(any_sample_type_is_decoded)
{
	uint64_t seed = 1;

	for (int i = 0; i < 2000; i++)
		check_sample_type(random_next(&seed) & (2 * PERF_SAMPLE_CGROUP - 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_form_gives_every_sample_in_order),
		cmocka_unit_test(a_cut_file_keeps_its_features_and_its_whole_records),
		cmocka_unit_test(damaged_headers_are_refused_with_the_cause),
		cmocka_unit_test(every_failure_on_a_mutated_file_has_a_message),
		cmocka_unit_test(any_sample_type_is_decoded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
