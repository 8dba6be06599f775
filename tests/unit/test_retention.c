/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "store/retention.h"

#include "base/file.h"
#include "made_segment.h"
#include "record/pressure.h"
#include "scratch.h"
#include "store/cache_layout.h"
#include "store/layout.h"
#include "store/segment_file.h"
#include "store/segment_state.h"
#include "store/store_clock.h"
#include "store/symbol_archive.h"

#define DAY ((int64_t)NS_PER_DAY)
#define SEGMENT_BYTES (128 * KIB) /* a little less, in fact */
#define CLEANUP_RETENTION _cleanup_(retention_freep)

static const struct retention_limits no_limits = { UINT64_MAX, UINT64_MAX, 0, UINT64_MAX };

static struct build_id id_of(char letter)
{
	return (struct build_id){ letter ? 8 : 0, { letter } };
}

static struct segment_path add_file(const char *session, uint64_t number, uint64_t start_ns,
				    struct buffer bytes, mode_t mode)
{
	struct segment_path path =
		segment_path_make(session, segment_name_make(number, start_ns).text);
	_cleanup_close_ int fd = -1;

	close(directory_create(AT_FDCWD, segment_path_make(session, "").text, 0700));
	fd = open(path.text, O_WRONLY | O_CREAT | O_CLOEXEC, mode);
	assert_int_equal(file_write_all(fd, bytes.data, bytes.size), 0);
	assert_int_equal(segment_file_set_end(fd, start_ns), 0);
	return path;
}

static struct segment_path add_segment(const char *session, uint64_t number, uint64_t age_ns,
				       char build, mode_t mode)
{
	/* The header fills a page, whose size varies, and a sample takes 32 bytes. */
	const size_t n = (SEGMENT_BYTES - getpagesize() - 2 * KIB) / 32;
	const struct segment_recipe recipe = {
		clock_now_ns(CLOCK_REALTIME) - age_ns, 1, n, 0, id_of(build), !(mode & S_IWUSR),
	};
	_cleanup_(buffer_done) struct buffer bytes = make_segment(&recipe).bytes;

	return add_file(session, number, recipe.start_ns, bytes, mode);
}

static void add_segments(const char *session, uint64_t count, char build)
{
	for (uint64_t i = 1; i <= count; i++)
		add_segment(session, i, (count - i) * NS_PER_MIN, build, SEGMENT_MODE_SEALED);
}

static int fill(void *size, int fd)
{
	static const char block[4096] = "names";

	for (size_t i = 0; i < *(size_t *)size; i += sizeof(block))
		assert_int_equal(file_write_all(fd, block, sizeof(block)), 0);
	return 0;
}

static void add_symbols(char build, size_t size, uint64_t unused_ns)
{
	const struct generated_names names = { "/a", id_of(build), .fill = fill, .context = &size };
	struct symbol_archive *archive;
	char path[PATH_MAX];
	struct error err;
	int fd;

	assert_ok(symbol_archive_new("symbols", SYMBOL_ARCHIVE_NAMES, &archive, &err), err);
	assert_ok(symbol_archive_put(archive, &names, &err), err);
	symbol_archive_free(archive);
	cache_entry_path("symbols", &names.id, CACHE_STAMP, path);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	assert_int_equal(segment_file_set_end(fd, clock_now_ns(CLOCK_REALTIME) - unused_ns), 0);
	close(fd);
}

static void assert_builds(const char *expected)
{
	char found[27] = "", *end = found;

	for (int letter = 'a'; letter <= 'z'; letter++) {
		const struct build_id id = id_of((char)letter);
		_cleanup_close_ int fd = cache_entry_open("symbols", &id);

		if (fd >= 0)
			*end++ = (char)letter;
	}
	assert_string_equal(found, expected);
}

static void assert_numbers(const char *session, const char *expected)
{
	_cleanup_free_ struct segment_name *names = NULL;
	char found[256] = "", *end = found;
	size_t count;

	assert_int_equal(store_list_segments(AT_FDCWD, session, &names, &count), 0);
	for (size_t i = 0; i < count; i++)
		end += sprintf(end, "%s%" PRIu64, i ? " " : "", names[i].number);
	assert_string_equal(found, expected);
}

static struct retention *hold_store(void)
{
	struct retention *retention = NULL;
	struct error err;

	assert_ok(retention_new(".", &no_limits, &retention, &err), err);
	return retention;
}

static struct retention_report enforce(struct retention *retention, uint64_t max_size_bytes,
				       uint64_t max_age_ns)
{
	struct error err;

	retention_set_limits(
		retention, &(struct retention_limits){ max_size_bytes, max_age_ns, 0, UINT64_MAX });
	assert_ok(retention_enforce(retention, &err), err);
	return retention_report(retention);
}

TEST(test_the_largest_session_pays)
{
	CLEANUP_RETENTION struct retention *retention = hold_store();

	add_segments("noisy", 20, 0);
	add_segment("quiet", 1, 5 * DAY, 0, SEGMENT_MODE_SEALED);
	add_segment("quiet", 2, 4 * DAY, 0, SEGMENT_MODE_SEALED);
	enforce(retention, 6 * SEGMENT_BYTES + 32 * KIB, UINT64_MAX);
	assert_numbers("quiet", "1 2");
	assert_numbers("noisy", "17 18 19 20");
	enforce(retention, 2 * SEGMENT_BYTES + 32 * KIB, UINT64_MAX);
	assert_numbers("quiet", "2");
	assert_numbers("noisy", "20");
}

TEST(test_a_session_pays_for_its_own_symbols)
{
	CLEANUP_RETENTION struct retention *retention = hold_store();

	add_segments("quiet", 4, 0);
	add_segment("builds", 1, 0, 'a', SEGMENT_MODE_SEALED);
	add_segment("builds", 2, 0, 'b', SEGMENT_MODE_SEALED);
	add_symbols('a', 10 * SEGMENT_BYTES, DAY);
	add_symbols('b', 4 * KIB, DAY);
	enforce(retention, 14 * SEGMENT_BYTES, UINT64_MAX);
	assert_numbers("quiet", "1 2 3 4");
	assert_numbers("builds", "2");
	assert_builds("b");
}

TEST(test_symbols_stay_while_any_segment_needs_them)
{
	CLEANUP_RETENTION struct retention *retention = hold_store();
	struct segment_path last, live;
	_cleanup_close_ int fd = -1;

	add_segment("s", 1, 9 * DAY, 'a', SEGMENT_MODE_SEALED);
	add_segment("s", 2, 9 * DAY, 'b', SEGMENT_MODE_PINNED);
	add_segment("s", 3, 8 * DAY, 'c', SEGMENT_MODE_SEALED);
	last = add_segment("t", 1, DAY, 'c', SEGMENT_MODE_SEALED);
	live = add_segment("s", 4, NS_PER_HOUR, 'e', SEGMENT_MODE_OPEN);
	fd = open(live.text, O_WRONLY | O_CLOEXEC);
	assert_int_equal(segment_lock(fd, false), 0);
	for (const char *build = "abcd"; *build; build++)
		add_symbols(*build, 4 * KIB, 20 * DAY);
	add_symbols('e', 4 * KIB, 30 * NS_PER_MIN);

	enforce(retention, UINT64_MAX, UINT64_MAX);
	assert_builds("abce");
	enforce(retention, UINT64_MAX, 7 * DAY);
	assert_numbers("s", "2 4");
	assert_builds("bce");
	assert_int_equal(unlink(last.text), 0);
	assert_int_equal(enforce(retention, 0, 0).n_segments, 2);
	assert_builds("be");

	closep(&fd);
	assert_int_equal(enforce(retention, UINT64_MAX, 7 * DAY).n_recovered, 1);
	assert_builds("be");
}

TEST(test_removes_only_its_own_files)
{
	CLEANUP_RETENTION struct retention *retention = hold_store();
	const struct buffer notes = { (uint8_t *)"notes", 5, 5, false };
	const uint64_t old_ns = clock_now_ns(CLOCK_REALTIME) - 30 * DAY;
	struct segment_path ours = add_segment("s", 4, 9 * DAY, 0, SEGMENT_MODE_SEALED);

	add_file("s", 1, old_ns, notes, SEGMENT_MODE_SEALED);
	add_file("s", 2, old_ns, notes, SEGMENT_MODE_OPEN);
	assert_int_equal(link(ours.text, "sessions/s/kept.perf.data"), 0);
	assert_int_equal(link(ours.text, "sessions/s/.s.new"), 0);
	assert_int_equal(symlink("kept.perf.data",
				 segment_path_make("s", segment_name_make(3, old_ns).text).text),
			 0);
	for (int pass = 0; pass < 2; pass++) {
		assert_int_equal(enforce(retention, 0, 7 * DAY).segment_bytes, 0);
		assert_numbers("s", "1 2 3");
	}
	assert_int_equal(access("sessions/s/kept.perf.data", F_OK), 0);
	assert_int_equal(access("sessions/s/.s.new", F_OK), -1);
}

/* Whatever is done to the store, the index comes to what a fresh listing does. */
TEST(test_index_follows_the_store)
{
	static const char *const sessions[] = { "a", "b", "c" };
	CLEANUP_RETENTION struct retention *retention = hold_store();
	struct segment_path paths[3][8] = {};
	uint64_t seed = 9;

	for (int step = 0; step < 300; step++) {
		size_t session = random_below(&seed, 3), number = random_below(&seed, 8), total = 0;
		struct segment_path *path = &paths[session][number];

		if (random_below(&seed, 40) == 0)
			scratch_remove("sessions");
		else if (random_below(&seed, 20) == 0)
			scratch_remove(segment_path_make(sessions[session], "").text);
		else if (unlink(path->text) < 0)
			*path = add_segment(sessions[session], number, 0, 'a', SEGMENT_MODE_SEALED);
		if (random_below(&seed, 3))
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(sessions) * ARRAY_SIZE(paths[0]); i++)
			total += access(paths[i / 8][i % 8].text, F_OK) == 0;
		assert_int_equal(enforce(retention, UINT64_MAX, UINT64_MAX).n_segments, total);
	}
}

static int64_t age_ns(const struct store_clock *clock, int64_t wall_ns)
{
	return store_clock_now_ns(clock) - store_clock_from_wall_ns(clock, wall_ns);
}

TEST(test_ages_ignore_steps_and_long_absences)
{
	const int64_t start_ns = 20000 * DAY;
	static const struct {
		const char *boot_id; /* for a restart, else NULL */
		int64_t boot_day, wall_day, age_days;
	} course[] = {
		{ NULL, 1, 1, 1 },     { NULL, 2, 400, 2 }, /* steps while it runs */
		{ NULL, 3, -400, 3 },  { "a", 4, 1000, 4 }, /* and between two runs */
		{ "a", 500, 1001, 5 }, /* a time namespace */
		{ "b", 0, 1003, 7 }, /* off for two days */
		{ "c", 0, 5000, 7 }, /* a wrong date at boot */
		{ "d", 0, -19999, 7 }, /* no battery */
		{ NULL, 1, 1005, 8 },
	};
	struct clock_reading now = { "a", 0, start_ns };
	struct store_clock clock;

	assert_int_equal(store_clock_load(&clock, AT_FDCWD, &now, 3 * DAY), 0);
	for (size_t i = 0; i < ARRAY_SIZE(course); i++) {
		now.boot_ns = course[i].boot_day * DAY;
		now.wall_ns = start_ns + course[i].wall_day * DAY;
		if (course[i].boot_id) {
			snprintf(now.boot_id, sizeof(now.boot_id), "%s", course[i].boot_id);
			assert_int_equal(store_clock_save(&clock, AT_FDCWD), 0);
			store_clock_load(&clock, AT_FDCWD, &now, 3 * DAY);
		} else {
			store_clock_advance(&clock, &now);
		}
		for (size_t j = 0; j <= i; j++)
			assert_int_equal(age_ns(&clock, start_ns + course[j].wall_day * DAY),
					 (course[i].age_days - course[j].age_days) * DAY);
	}
}

TEST(test_pressure_triggers)
{
	static const char *const bad[] = {
		"",
		"cpu",
		"cpu some",
		"cpu some 1s",
		"disk some 1s/2s",
		"io most 1s/2s",
		"cpu full 1s/2s",
		"io some 3s/2s",
		"io some 0s/2s",
		"io some 1ms/10ms",
		"io some 1/2",
		"io some 1s/2s now",
	};
	struct pressure_history history = {};
	struct pressure_trigger trigger;
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		if (pressure_trigger_parse(bad[i], &trigger, &err) == 0)
			fail_msg("\"%s\" was accepted", bad[i]);
	assert_ok(pressure_trigger_parse(" Memory\tFULL 0.2 s / 2s ", &trigger, &err), err);
	assert_string_equal(trigger.resource, "memory");
	assert_int_equal(trigger.window_ns, 2 * NS_PER_SEC);

	assert_false(pressure_history_add(&history, &trigger, 9000 * NS_PER_MS));
	assert_false(pressure_history_add(&history, &trigger, 9150 * NS_PER_MS));
	assert_true(pressure_history_add(&history, &trigger, 9200 * NS_PER_MS));
	assert_false(pressure_history_add(&history, &trigger, 9300 * NS_PER_MS));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_the_largest_session_pays),
		scratch_test(test_a_session_pays_for_its_own_symbols),
		scratch_test(test_symbols_stay_while_any_segment_needs_them),
		scratch_test(test_removes_only_its_own_files),
		scratch_test(test_index_follows_the_store),
		scratch_test(test_ages_ignore_steps_and_long_absences),
		cmocka_unit_test(test_pressure_triggers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
