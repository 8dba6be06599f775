/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>
#include <unistd.h>

#include "capture/records.h"
#include "capture/ring_merge.h"
#include "testing.h"

#define MAX_RECORDS 20000
#define N_CPUS 5

static struct {
	struct entry {
		uint32_t type;
		uint64_t time_ns;
	} entries[MAX_RECORDS];
	size_t count, n_repeats;
} pushed;

static bool append(struct ring *ring, uint32_t type, uint64_t time_ns, size_t n_filling,
		   uint64_t filling)
{
	static uint64_t words[RECORD_MAX_BYTES / 8];
	struct perf_event_header header = { .type = type, .size = 8 * (6 + n_filling) };

	for (size_t i = 1; i < 6 + n_filling; i++)
		words[i] = filling;
	words[type == PERF_RECORD_SAMPLE ? 4 : 3 + n_filling] = time_ns;
	memcpy(words, &header, sizeof(header));
	return ring_append(ring, (const void *)words);
}

static void push(_unused_ void *context, const struct perf_event_header *record)
{
	const uint64_t *words = (const void *)record;
	size_t n_words = record->size / 8,
	       time_word = record->type == PERF_RECORD_SAMPLE ? 4 : n_words - 3;

	/* It is whole only if its filling is. */
	for (size_t i = 2; i < n_words; i++)
		assert_true(i == time_word || words[i] == words[1]);
	assert_true(pushed.count < MAX_RECORDS);
	pushed.entries[pushed.count++] = (struct entry){ record->type, record_time_ns(record) };
}

static void push_repeats(void *context, const struct perf_event_header *first, size_t count)
{
	pushed.n_repeats += count;
	for (size_t i = 0; i < count; i++)
		push(context, (const void *)((const char *)first + i * first->size));
}

static const struct record_sink sink = { .push = push, .push_repeats = push_repeats };

static struct {
	struct ring rings[2 * N_CPUS];
	struct ring_merge *merge;
	size_t size;
} host;

static int set_up(_unused_ void **state)
{
	host.size = getpagesize();
	for (size_t i = 0; i < ARRAY_SIZE(host.rings); i++)
		assert_int_equal(ring_allocate(&host.rings[i], host.size), 0);
	host.merge = ring_merge_new(host.rings, N_CPUS, N_CPUS);
	pushed.count = pushed.n_repeats = 0;
	return 0;
}

static int tear_down(_unused_ void **state)
{
	ring_merge_free(host.merge);
	for (size_t i = 0; i < ARRAY_SIZE(host.rings); i++)
		ring_done(&host.rings[i]);
	return 0;
}

static void start_at(struct ring *ring, uint64_t position)
{
	ring->control->data_head = ring->control->data_tail = position;
}

TEST(a_record_may_straddle_the_end_at_any_word)
{
	for (uint32_t type = PERF_RECORD_SAMPLE; type <= PERF_RECORD_MMAP2; type++)
		for (size_t before_end = 8; before_end <= 8 * 16; before_end += 8) {
			struct ring *ring = &host.rings[type == PERF_RECORD_SAMPLE ? 0 : N_CPUS];

			start_at(ring, 7 * host.size - before_end);
			assert_true(append(ring, type, 1000 + before_end, 10, before_end));
			pushed.count = 0;
			assert_int_equal(ring_merge_sweep(host.merge, &sink), 0);
			assert_int_equal(pushed.count, 1);
			assert_int_equal(pushed.entries[0].time_ns, 1000 + before_end);
			assert_int_equal(ring_tail(ring), ring_head(ring));
		}
}

TEST(a_full_ring_wraps_around_once_it_is_drained)
{
	uint64_t time_ns = 0;

	for (int lap = 0; lap < 9; lap++) {
		while (append(&host.rings[0], PERF_RECORD_SAMPLE, time_ns, 1, 7))
			time_ns++;
		ring_merge_sweep(host.merge, &sink);
	}
	assert_int_equal(pushed.count, 9 * (host.size / 56));
	for (size_t i = 0; i < pushed.count; i++)
		assert_int_equal(pushed.entries[i].time_ns, i);
	assert_true(pushed.n_repeats > pushed.count * 9 / 10);
}

static void ignore(_unused_ void *context, _unused_ const struct perf_event_header *record)
{
}

static void count_only(_unused_ void *context, _unused_ const struct perf_event_header *first,
		       size_t count)
{
	pushed.n_repeats += count;
}

TEST(samples_that_differ_anywhere_are_no_repeats)
{
	for (size_t word = 1; word < 9; word++) {
		uint64_t *second =
			(uint64_t *)ring_at(&host.rings[0], ring_head(&host.rings[0]) + 8 * 9);
		const struct record_sink counter = { .push = ignore, .push_repeats = count_only };

		append(&host.rings[0], PERF_RECORD_SAMPLE, 1, 3, 7);
		append(&host.rings[0], PERF_RECORD_SAMPLE, 1, 3, 7);
		second[word]++;
		pushed.n_repeats = 0;
		ring_merge_sweep(host.merge, &counter);
		assert_int_equal(pushed.n_repeats, word == 4);
	}
}

static void check_order(void)
{
	uint64_t newest_ns = 0, sideband_ns = 0;

	for (size_t i = 0; i < pushed.count; i++) {
		const struct entry *entry = &pushed.entries[i];

		if (entry->type == PERF_RECORD_SAMPLE) {
			assert_true(entry->time_ns > sideband_ns);
			assert_true(entry->time_ns >= ring_merge_floor_ns(newest_ns));
		} else {
			assert_true(entry->time_ns > newest_ns);
			sideband_ns = entry->time_ns;
		}
		newest_ns = MAX(newest_ns, entry->time_ns);
	}
}

TEST(records_of_all_cpus_come_in_order_and_once)
{
	uint64_t seed = 1, time_ns = 0, sum = 0;

	for (size_t n = 0; n < MAX_RECORDS; n++) {
		bool sideband = random_below(&seed, 20) == 0;
		struct ring *ring =
			&host.rings[random_below(&seed, N_CPUS) + (sideband ? N_CPUS : 0)];
		size_t n_filling = random_below(&seed, 3) ? 2 : random_below(&seed, 100);
		uint64_t filling = random_below(&seed, 2);

		time_ns += 1 + random_below(&seed, RING_MERGE_RUN_NS / 10);
		sum += time_ns;
		while (!append(ring, sideband ? PERF_RECORD_MMAP2 : PERF_RECORD_SAMPLE, time_ns,
			       n_filling, filling))
			ring_merge_sweep(host.merge, &sink);
	}
	ring_merge_sweep(host.merge, &sink);

	assert_int_equal(pushed.count, MAX_RECORDS);
	check_order();
	for (size_t i = 0; i < pushed.count; i++)
		sum -= pushed.entries[i].time_ns;
	assert_int_equal(sum, 0);
}

TEST(damage_costs_only_the_rest_of_its_ring)
{
	static const uint16_t bad_sizes[] = { 0, 8, 52, 4000 };

	for (size_t i = 0; i < ARRAY_SIZE(bad_sizes); i++) {
		struct perf_event_header *second =
			(void *)ring_at(&host.rings[0], ring_head(&host.rings[0]) + 56);

		for (int n = 0; n < 3; n++)
			append(&host.rings[0], PERF_RECORD_SAMPLE, 1, 1, n);
		append(&host.rings[1], PERF_RECORD_SAMPLE, 2, 1, 0);
		second->size = bad_sizes[i];
		pushed.count = 0;
		assert_int_equal(ring_merge_sweep(host.merge, &sink), 2 * 56);
		assert_int_equal(pushed.count, 2);
		assert_int_equal(ring_tail(&host.rings[0]), ring_head(&host.rings[0]));
	}
}

TEST(a_backward_ring_gives_its_newest_whole_records)
{
	struct ring *backward = &host.rings[1];
	const size_t fitting = host.size / 56;

	for (size_t n = 1; n <= 3 * fitting; n++) {
		uint64_t head = -56 * n;

		start_at(backward, head);
		append(backward, PERF_RECORD_SAMPLE, n, 1, n);
		start_at(backward, head);
		ring_done(&host.rings[0]);
		assert_int_equal(ring_copy_backward(backward, &host.rings[0]), 0);
		pushed.count = 0;
		ring_merge_sweep(host.merge, &sink);
		assert_int_equal(pushed.count, MIN(n, fitting));
		for (size_t i = 0; i < pushed.count; i++)
			assert_int_equal(pushed.entries[i].time_ns, n - pushed.count + 1 + i);
	}
}

static bool is_no_mapping(void *n_shown, const struct perf_event_header *record)
{
	++*(size_t *)n_shown;
	return record->type != PERF_RECORD_MMAP2;
}

TEST(a_glance_shows_news_once_and_leaves_it_for_the_sweep)
{
	struct ring *sideband = &host.rings[N_CPUS + 1];
	size_t n_shown = 0;

	start_at(sideband, 3 * host.size - 16);
	append(&host.rings[0], PERF_RECORD_SAMPLE, 1, 2, 0);
	append(sideband, PERF_RECORD_FORK, 2, 2, 0);
	assert_true(ring_merge_sideband_inflow(host.merge) == 64 / (double)host.size);
	assert_int_equal(ring_merge_glance(host.merge, is_no_mapping, &n_shown), GLANCE_ROUTINE);
	assert_true(ring_merge_sideband_inflow(host.merge) == 0);
	assert_int_equal(ring_merge_glance(host.merge, is_no_mapping, &n_shown),
			 GLANCE_NOTHING_NEW);
	append(sideband, PERF_RECORD_MMAP2, 3, 2, 0);
	assert_int_equal(ring_merge_glance(host.merge, is_no_mapping, &n_shown), GLANCE_URGENT);
	assert_int_equal(n_shown, 2);

	ring_merge_sweep(host.merge, &sink);
	assert_int_equal(pushed.count, 3);
	check_order();
}

TEST(routine_news_is_urgent_long_before_it_fills_its_ring)
{
	struct ring *sideband = &host.rings[N_CPUS];
	size_t n_shown = 0;

	do
		assert_true(append(sideband, PERF_RECORD_FORK, 1, 2, 0));
	while (ring_merge_glance(host.merge, is_no_mapping, &n_shown) == GLANCE_ROUTINE);
	assert_int_equal(ring_head(sideband), host.size / 4 + 64);
}

#define RING_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		RING_TEST(a_record_may_straddle_the_end_at_any_word),
		RING_TEST(a_full_ring_wraps_around_once_it_is_drained),
		RING_TEST(samples_that_differ_anywhere_are_no_repeats),
		RING_TEST(records_of_all_cpus_come_in_order_and_once),
		RING_TEST(damage_costs_only_the_rest_of_its_ring),
		RING_TEST(a_backward_ring_gives_its_newest_whole_records),
		RING_TEST(a_glance_shows_news_once_and_leaves_it_for_the_sweep),
		RING_TEST(routine_news_is_urgent_long_before_it_fills_its_ring),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
