/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>
#include <zstd.h>

#include "base/cleanup.h"
#include "perfdata/compressor.h"
#include "perfdata/format.h"
#include "testing.h"

/* More than two frames. */
#define INPUT_BYTES (9 * MIB)
#define TIME_WORD 4

typedef size_t record_maker(uint64_t *seed, uint64_t *words);

static size_t make_noise(uint64_t *seed, uint64_t *words)
{
	size_t count = 1 + random_below(seed, random_below(seed, 4) ? 10 : UINT16_MAX / 8);

	for (size_t i = 0; i < count; i++)
		words[i] = random_next(seed);
	return count;
}

static size_t make_flood(uint64_t *seed, uint64_t *words)
{
	static uint64_t time_ns;

	for (size_t i = 0; i < 10; i++)
		words[i] = UINT64_C(0x7f0012345000) * i;
	words[4] = htole64(time_ns += 2000 + random_below(seed, 100));
	return 10;
}

/* Times that stand still, and either half of any word changing now and then. */
static size_t make_uneven_flood(uint64_t *seed, uint64_t *words)
{
	static uint64_t record[12];

	record[4] += random_below(seed, 3) * 1000;
	while (random_below(seed, 3) == 0)
		record[random_below(seed, ARRAY_SIZE(record))] ^= random_below(seed, 256)
								  << 8 * random_below(seed, 8);
	memcpy(words, record, sizeof(record));
	return ARRAY_SIZE(record);
}

static size_t make_stack(uint64_t *seed, uint64_t *words)
{
	size_t count = 10 + random_below(seed, 30), callee = random_below(seed, 50);

	for (size_t i = 0; i < count; i++) {
		callee = (callee * 7 + (random_below(seed, 10) == 0)) % 200;
		words[i] = UINT64_C(0x55aa00000000) + callee * 113;
	}
	return count;
}

/* As perf does: one stream, and a buffer of the declared size for each record's output. */
static void inflate_as_perf(const struct buffer *in, struct buffer *out)
{
	ZSTD_DCtx *zstd = ZSTD_createDCtx();
	struct perf_event_header header;

	for (size_t offset = 0; offset < in->size; offset += header.size) {
		ZSTD_outBuffer to = { buffer_reserve(out, COMPRESSOR_INFLATED_MAX_BYTES),
				      COMPRESSOR_INFLATED_MAX_BYTES, 0 };
		ZSTD_inBuffer from;

		memcpy(&header, in->data + offset, sizeof(header));
		assert_int_equal(header.type, PERFDATA_RECORD_COMPRESSED);
		from = (ZSTD_inBuffer){ in->data + offset, header.size, sizeof(header) };
		assert_false(ZSTD_isError(ZSTD_decompressStream(zstd, &to, &from)));
		assert_int_equal(from.pos, from.size);
		assert_in_range(to.pos, 1, to.size - 1);
		out->size += to.pos;
	}
	ZSTD_freeDCtx(zstd);
}

/* Copies of the record before them with other times, announced as a flood's are. */
static size_t make_repeats(uint64_t *seed, struct compressor *compressor, size_t size)
{
	size_t count = MIN(random_below(seed, 600), compressor_room_bytes(compressor) / size);
	uint64_t *words = compressor_next(compressor);

	for (size_t i = 0; i < count; i++, words += size / 8) {
		memcpy(words, words - size / 8, size);
		words[TIME_WORD] += random_next(seed) >> (8 * random_below(seed, 7) + 15);
	}
	compressor_expect_repeats(compressor, count, size, 8 * TIME_WORD);
	return count * size;
}

static void add(struct compressor *compressor, size_t size, struct buffer *original)
{
	buffer_add(original, compressor_next(compressor), size);
	compressor_add(compressor, size);
}

/* Returns the ratio. */
static double round_trip_with(int level, record_maker *make, bool repeats)
{
	_cleanup_(buffer_done) struct buffer original = {}, compressed = {}, inflated = {};
	_cleanup_(compressor_done) struct compressor compressor = {};
	uint64_t seed = 1;

	assert_int_equal(compressor_init(&compressor, level, &compressed), 0);
	while (original.size < INPUT_BYTES) {
		size_t size = 8 * make(&seed, compressor_next(&compressor));

		add(&compressor, size, &original);
		if (repeats && compressor.next - compressor.window >= (ptrdiff_t)size)
			add(&compressor, make_repeats(&seed, &compressor, size), &original);
		while (random_below(&seed, 1000) == 0)
			compressor_flush(&compressor);
	}
	compressor_flush(&compressor);
	assert_false(compressed.failed);

	inflate_as_perf(&compressed, &inflated);
	assert_int_equal(inflated.size, original.size);
	assert_memory_equal(inflated.data, original.data, original.size);
	return (double)original.size / (double)compressed.size;
}

static double round_trip(int level, record_maker *make)
{
	return round_trip_with(level, make, false);
}

TEST(announced_repeats_come_back_the_same)
{
	assert_true(round_trip_with(COMPRESSOR_LEVEL_DEFAULT, make_uneven_flood, true) > 10);
	assert_true(round_trip_with(COMPRESSOR_LEVEL_DEFAULT, make_stack, true) > 10);
}

TEST(noise_fits_its_records)
{
	assert_true(round_trip(COMPRESSOR_LEVEL_DEFAULT, make_noise) > 0.99);
	assert_true(round_trip(3, make_noise) > 0.99);
}

TEST(a_flood_costs_little_more_than_its_times)
{
	assert_true(round_trip(COMPRESSOR_LEVEL_DEFAULT, make_flood) > 20);
	assert_true(round_trip(COMPRESSOR_LEVEL_DEFAULT, make_uneven_flood) > 5);
}

TEST(stacks_compress_about_as_well_as_with_zstds_own_search)
{
	assert_true(round_trip(COMPRESSOR_LEVEL_DEFAULT, make_stack) >
		    0.8 * round_trip(3, make_stack));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(announced_repeats_come_back_the_same),
		cmocka_unit_test(noise_fits_its_records),
		cmocka_unit_test(a_flood_costs_little_more_than_its_times),
		cmocka_unit_test(stacks_compress_about_as_well_as_with_zstds_own_search),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
