/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/clock.h"
#include "record/pacer.h"
#include "testing.h"

#define SPAN_NS (320 * NS_PER_MS)

static const struct sideband_news silence = {}, routine = { .any = true },
				  new_file = { .any = true,
					       .new_files = true,
					       .holds_files = true };
static struct pacer pacer;
static uint64_t now_ns;

static int set_up(_unused_ void **state)
{
	now_ns = 60 * NS_PER_MIN;
	pacer_init(&pacer, SPAN_NS, now_ns);
	return 0;
}

/* Wakes up for the follow-up, if one is planned. Returns the milliseconds to the next, or 0. */
static uint64_t look(const struct sideband_news *news, double inflow)
{
	if (pacer.follow_up_ns != UINT64_MAX)
		now_ns = pacer.follow_up_ns;
	pacer_note_inflow(&pacer, inflow, now_ns);
	pacer_note_sideband(&pacer, news, now_ns);
	return pacer.follow_up_ns == UINT64_MAX ? 0 : (pacer.follow_up_ns - now_ns) / NS_PER_MS;
}

static uint64_t look_for(uint64_t duration_ns, const struct sideband_news *news)
{
	uint64_t pause_ms = 0;

	for (uint64_t end_ns = now_ns + duration_ns; now_ns < end_ns;)
		pause_ms = look(news, 0);
	return pause_ms;
}

TEST(routine_news_lengthens_the_pauses_and_a_new_file_cuts_them_short)
{
	assert_int_equal(look(&routine, 0), 20);
	assert_int_equal(look(&routine, 0), 40);
	assert_int_equal(look_for(NS_PER_SEC, &routine), 80);
	assert_int_equal(look(&new_file, 0), 10);
	assert_true(pacer.sideband_muted);
}

TEST(silence_ends_the_pauses)
{
	look(&routine, 0);
	assert_int_equal(look(&silence, 0), 0);
	assert_false(pacer.sideband_muted);
}

TEST(a_held_file_is_followed_up_for_a_while)
{
	const struct sideband_news held = { .holds_files = true };

	look(&new_file, 0);
	for (uint64_t pause_ms = 20; pause_ms < 500; pause_ms *= 2) {
		assert_int_equal(look(&held, 0), pause_ms);
		assert_false(pacer.sideband_muted);
	}
	assert_int_equal(look(&held, 0), 0);
}

TEST(a_file_out_of_reach_keeps_the_pauses_short_for_a_minute)
{
	const struct sideband_news searched = { .any = true, .searched_ns = now_ns };

	assert_int_equal(look_for(59 * NS_PER_SEC, &searched), 10);
	assert_int_equal(look_for(2 * NS_PER_SEC, &searched), 80);
}

/* One thread that starts others as fast as it can fills a ring in some 35 ms. */
TEST(a_storm_of_routine_news_overflows_no_ring_after_its_onset)
{
	for (uint64_t fill_ms = 25; fill_ms < 500; fill_ms += 5) {
		uint64_t pause_ms;

		set_up(NULL);
		pause_ms = look_for(NS_PER_SEC, &routine);
		for (uint64_t end_ns = now_ns + 3 * NS_PER_MIN; now_ns < end_ns;) {
			pause_ms = look(&routine, MIN((double)pause_ms / (double)fill_ms, 1));
			if (pause_ms >= fill_ms)
				fail_msg("a ring that fills in %" PRIu64
					 " ms was left for %" PRIu64,
					 fill_ms, pause_ms);
		}
		assert_int_equal(look_for(2 * NS_PER_MIN, &routine), 80);
	}
}

TEST(busy_rings_are_swept_by_a_timer_before_they_fill)
{
	pacer_note_sweep(&pacer, 0.5, now_ns += SPAN_NS / 2);
	assert_in_range(pacer.sweep_at_ns, now_ns + SPAN_NS / 2, now_ns + SPAN_NS * 3 / 4);
	/* A sweep just after the last finds little, which proves nothing. */
	pacer_note_sweep(&pacer, 0, now_ns += NS_PER_MS);
	assert_in_range(pacer.sweep_at_ns, now_ns + SPAN_NS / 2, now_ns + SPAN_NS * 3 / 4);
	pacer_note_sweep(&pacer, 0.1, now_ns = pacer.sweep_at_ns);
	assert_int_equal(pacer.sweep_at_ns, UINT64_MAX);
}

TEST(rings_that_fill_at_no_known_rate_are_always_listened_to)
{
	pacer_init(&pacer, 0, now_ns);
	pacer_note_sweep(&pacer, 1, now_ns + NS_PER_MS);
	assert_int_equal(pacer.sweep_at_ns, UINT64_MAX);
}

#define PACER_TEST(name) cmocka_unit_test_setup(name, set_up)

int main(void)
{
	const struct CMUnitTest tests[] = {
		PACER_TEST(routine_news_lengthens_the_pauses_and_a_new_file_cuts_them_short),
		PACER_TEST(silence_ends_the_pauses),
		PACER_TEST(a_held_file_is_followed_up_for_a_while),
		PACER_TEST(a_file_out_of_reach_keeps_the_pauses_short_for_a_minute),
		PACER_TEST(a_storm_of_routine_news_overflows_no_ring_after_its_onset),
		PACER_TEST(busy_rings_are_swept_by_a_timer_before_they_fill),
		PACER_TEST(rings_that_fill_at_no_known_rate_are_always_listened_to),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
