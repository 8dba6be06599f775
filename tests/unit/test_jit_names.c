/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "scratch.h"
#include "symbols/jit_catalog.h"
#include "symbols/perf_map.h"

#define MAP "perf-7.map"
#define LIMIT 100000

/* A runtime and the recorder's view of it. Time is counted in looks at the map, ten apart. */
struct rig {
	struct perf_map map;
	struct jit_index index;
	struct jit_catalog catalog;
	uint64_t now, unnamed;
	char name[PERF_MAP_NAME_MAX];
};

static struct rig rig_new(void)
{
	struct rig rig = {};

	perf_map_init(&rig.map);
	rig.map.tmp_fd = open(".", O_PATH);
	rig.map.pid = 7;
	rig.map.uids[0] = geteuid();
	return rig;
}

static void rig_done(struct rig *rig)
{
	perf_map_done(&rig->map);
	jit_index_done(&rig->index);
	jit_catalog_done(&rig->catalog);
}

static void write_map(const char *mode, const char *text)
{
	_cleanup_(fclosep) FILE *file = fopen(MAP, mode);

	fputs(text, file);
	fflush(file);
	/* So that only the looks date the lines. */
	futimens(fileno(file), (struct timespec[]){ { 1, 0 }, { 1, 0 } });
}

/* The new lines appear between the last look and this one. */
static void look(struct rig *rig)
{
	struct perf_map_time time = { .now_ns = rig->now += 10 };

	assert_true(perf_map_reopen(&rig->map) >= 0);
	assert_int_equal(perf_map_read(&rig->map, time, LIMIT, &rig->index), 0);
	jit_catalog_resolve(&rig->catalog, &rig->index, LIMIT, &rig->unnamed);
}

static uint64_t sample(struct rig *rig, uint64_t address, uint64_t time)
{
	return jit_catalog_place(&rig->catalog, &rig->index, address, time, LIMIT, &rig->unnamed);
}

static const char *name_at(struct rig *rig, uint64_t recorded)
{
	const struct jit_entry *entry = jit_catalog_find(&rig->catalog, recorded);

	return entry && perf_map_read_name(&rig->map, &entry->function, rig->name) ? rig->name : "";
}

TEST(lines_read_as_each_runtime_writes_them)
{
	_cleanup_(rig_done) struct rig rig = rig_new();

	write_map("w", "1000 10 JS:*add /app/a.js:1:13\n"
		       "0x0000000000002000 0x0000000000000010 int A.run(int, long)\n"
		       "3000  10\tpy::f:<string>\r\n"
		       "\nnonsense\n4000 0 empty\n4000 10\n4000 ffffffffffffffff huge\n"
		       "5000 10 half a li");
	look(&rig);
	assert_string_equal(name_at(&rig, sample(&rig, 0x100f, 10)), "JS:*add /app/a.js:1:13");
	assert_string_equal(name_at(&rig, sample(&rig, 0x1010, 10)), "");
	assert_string_equal(name_at(&rig, sample(&rig, 0x2000, 10)), "int A.run(int, long)");
	assert_string_equal(name_at(&rig, sample(&rig, 0x3000, 10)), "py::f:<string>");
	assert_string_equal(name_at(&rig, sample(&rig, 0x4000, 10)), "");
	assert_string_equal(name_at(&rig, sample(&rig, 0x5000, 10)), "");
	write_map("a", "ne\n");
	look(&rig);
	assert_string_equal(name_at(&rig, 0x5000), "half a line");
}

TEST(a_reused_address_has_each_name_in_its_time)
{
	for (const char *mode = "a\0w\0"; *mode; mode += 2) {
		_cleanup_(rig_done) struct rig rig = rig_new();

		write_map("w", "1000 100 first\n");
		look(&rig);
		look(&rig);
		write_map(mode, "1040 100 other\n");
		look(&rig);
		assert_int_equal(sample(&rig, 0x1050, 15), 0x1050);
		assert_string_equal(name_at(&rig, 0x1050), "first");
		assert_string_equal(name_at(&rig, sample(&rig, 0x1050, 25)), "");
		assert_string_equal(name_at(&rig, sample(&rig, 0x1050, 30)), "other");
		assert_int_equal(rig.unnamed, 1);
	}
}

TEST(a_map_written_at_exit_names_any_number_of_earlier_samples)
{
	_cleanup_(rig_done) struct rig rig = rig_new();

	for (uint64_t address = 0x10000; address < 0x20000; address += 4)
		assert_int_equal(sample(&rig, address, 0), address);
	write_map("w", "10000 8000 low\n18000 8000 high\n");
	look(&rig);
	jit_catalog_complete(&rig.catalog, &rig.index, LIMIT);
	assert_string_equal(name_at(&rig, 0x17fff), "low");
	assert_string_equal(name_at(&rig, 0x1fffc), "high");
}

TEST(random_reuse_matches_a_plain_model)
{
	enum {
		SPACE = 4096,
		STEPS = 4000
	};
	_cleanup_(rig_done) struct rig rig = rig_new();
	static int owners[SPACE], expected[STEPS];
	static uint64_t recorded[STEPS];
	uint64_t seed = 5;
	char line[64];

	for (int step = 0; step < STEPS; step++) {
		uint64_t start = random_below(&seed, SPACE - 64),
			 size = 1 + random_below(&seed, 64);
		uint64_t address = random_below(&seed, SPACE);

		snprintf(line, sizeof(line), "%" PRIx64 " %" PRIx64 " %d\n", start, size, step + 1);
		write_map("a", line);
		look(&rig);
		for (uint64_t i = start; i < start + size; i++)
			owners[i] = step + 1;
		address = owners[address] ? address : start;
		expected[step] = owners[address];
		recorded[step] = sample(&rig, address, rig.now);
	}
	for (int step = 0; step < STEPS; step++)
		assert_int_equal(strtol(name_at(&rig, recorded[step]), NULL, 10), expected[step]);
}

TEST(the_index_is_bounded_and_keeps_what_is_sampled)
{
	_cleanup_(rig_done) struct rig rig = rig_new();

	for (uint64_t i = 1; i <= 5000; i++) {
		struct jit_line line = { .function = { i * 16, 16, i, i } };

		assert_int_equal(jit_index_add(&rig.index, &line, 1, 1000), 0);
		assert_int_equal(sample(&rig, 16, 0), 16);
	}
	assert_in_range(rig.index.settled.count + rig.index.recent.count, 750, 1000);
	assert_int_equal(rig.index.settled.count + rig.index.recent.count + rig.index.dropped,
			 5000);
	assert_int_equal(rig.unnamed, 0);
}

TEST(only_a_plain_file_of_this_program_is_read)
{
	_cleanup_(rig_done) struct rig rig = rig_new();

	assert_int_equal(perf_map_reopen(&rig.map), -ENOENT);
	assert_int_equal(mkfifo(MAP, 0600), 0);
	assert_int_equal(perf_map_reopen(&rig.map), -EPERM);
	unlink(MAP);
	write_map("w", "1000 10 stale\n");
	assert_int_equal(rename(MAP, "other") + symlink("other", MAP), 0);
	assert_int_equal(perf_map_reopen(&rig.map), -EPERM);
	assert_int_equal(unlink(MAP) + link("other", MAP), 0);
	assert_int_equal(perf_map_reopen(&rig.map), -EPERM);
	unlink("other");

	rig.map.born_wall_ns = 2 * NS_PER_SEC;
	look(&rig);
	write_map("a", "2000 10 fresh\n");
	look(&rig);
	assert_string_equal(name_at(&rig, sample(&rig, 0x1000, 20)), "");
	assert_string_equal(name_at(&rig, sample(&rig, 0x2000, 20)), "fresh");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(lines_read_as_each_runtime_writes_them),
		scratch_test(a_reused_address_has_each_name_in_its_time),
		scratch_test(a_map_written_at_exit_names_any_number_of_earlier_samples),
		scratch_test(random_reuse_matches_a_plain_model),
		scratch_test(the_index_is_bounded_and_keeps_what_is_sampled),
		scratch_test(only_a_plain_file_of_this_program_is_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
