/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdlib.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "base/text.h"
#include "profile/wall_time.h"
#include "testing.h"

/* Saturday 2027-01-02, 15:30 in a zone one hour east of Greenwich, with summer time. */
#define NOW_NS (UINT64_C(1798900200) * NS_PER_SEC)
#define ZONE "CET-1CEST,M3.5.0,M10.5.0/3"

TEST(times_read_as_people_type_them)
{
	static const char *const cases[][2] = {
		{ "now", "2027-01-02T14:30:00.000Z" },
		{ "10m", "2027-01-02T14:20:00.000Z" },
		{ "-10m", "2027-01-02T14:20:00.000Z" },
		{ " 10 Min Ago\r\n", "2027-01-02T14:20:00.000Z" },
		{ "1h 30min ago", "2027-01-02T13:00:00.000Z" },
		{ "2 days ago", "2026-12-31T14:30:00.000Z" },
		{ "14:03", "2027-01-02T13:03:00.000Z" },
		{ "9:03:10,25", "2027-01-02T08:03:10.250Z" },
		{ "2:03 pm", "2027-01-02T13:03:00.000Z" },
		{ "2PM", "2027-01-02T13:00:00.000Z" },
		{ "12am", "2027-01-01T23:00:00.000Z" },
		{ "14:03 UTC", "2027-01-02T14:03:00.000Z" },
		{ "23:50", "2027-01-01T22:50:00.000Z" },
		{ "today", "2027-01-01T23:00:00.000Z" },
		{ "yesterday 14:03", "2027-01-01T13:03:00.000Z" },
		{ "Yesterday at 14:03", "2027-01-01T13:03:00.000Z" },
		{ "2026-07-01", "2026-06-30T22:00:00.000Z" },
		{ "2027-01-02 14:03", "2027-01-02T13:03:00.000Z" },
		{ "2027/01/02 14:03", "2027-01-02T13:03:00.000Z" },
		{ "2027-01-02T14:03:00.250Z", "2027-01-02T14:03:00.250Z" },
		{ "2027-01-02t14:03+05:30", "2027-01-02T08:33:00.000Z" },
		{ "2027-01-02 14:03:00 -0800", "2027-01-02T22:03:00.000Z" },
		{ "20270102T140300Z", "2027-01-02T14:03:00.000Z" },
		{ "Sat 2027-01-02 14:03:00 CET", "2027-01-02T13:03:00.000Z" },
		{ "Dec 31 14:03:00", "2026-12-31T13:03:00.000Z" },
		{ "2026-10-25 02:30 CEST", "2026-10-25T00:30:00.000Z" },
		{ "2026-10-25 02:30 CET", "2026-10-25T01:30:00.000Z" },
		{ "@1798898580.5", "2027-01-02T14:03:00.500Z" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error err;
		uint64_t ns;

		assert_ok(wall_time_parse(cases[i][0], NULL, NOW_NS, &ns, &err), err);
		if (!text_equal(format_iso_time(ns).text, cases[i][1]))
			fail_msg("\"%s\" gave %s", cases[i][0], format_iso_time(ns).text);
	}
}

TEST(unclear_times_are_refused)
{
	static const char *const cases[][2] = {
		{ "", "cannot read" },
		{ "1403", "cannot read" },
		{ "14.03", "cannot read" },
		{ "1798898580", "cannot read" },
		{ "@1798898580000", "cannot read" },
		{ "01/02/2027", "cannot read" },
		{ "01/02/27", "out of range" },
		{ "25:00", "cannot read" },
		{ "14:03 PST", "cannot read" },
		{ "2027-02-30", "no such date" },
		{ "2026-03-29 02:30", "no such date" },
		{ "2026-10-25 02:30", "came twice" },
		{ "1960-01-01", "out of range" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error err = {};
		uint64_t ns;

		if (wall_time_parse(cases[i][0], NULL, NOW_NS, &ns, &err) == 0 ||
		    !strstr(err.message, cases[i][1]))
			fail_msg("\"%s\" gave \"%s\"", cases[i][0], err.message);
	}
}

TEST(until_follows_since)
{
	static const struct {
		const char *since, *until;
		uint64_t minutes; /* 0 if refused */
	} cases[] = {
		{ "14:02", "14:05", 3 },  { "yesterday 14:02", "14:05", 3 },
		{ "23:50", "00:10", 20 }, { "15:25", "15:35", 10 },
		{ "2d", "15:00", 2850 },  { "14:05", "14:02", 0 },
		{ "5m", "10m", 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct time_range range = {};
		int r = time_range_parse(cases[i].since, cases[i].until, NOW_NS, &range, NULL);

		assert_int_equal(r, cases[i].minutes ? 0 : -EINVAL);
		assert_int_equal(time_range_length(range), cases[i].minutes * NS_PER_MIN);
	}
}

TEST(printed_times_read_back)
{
	uint64_t seed = 1;

	for (int i = 0; i < 2000; i++) {
		uint64_t ns = NOW_NS - random_below(&seed, 100000000) * NS_PER_SEC, parsed;
		struct error err;

		assert_ok(wall_time_parse(format_iso_time(ns).text, NULL, NOW_NS, &parsed, &err),
			  err);
		assert_int_equal(parsed, ns);
		if (wall_time_parse(format_local_time(ns).text, NULL, NOW_NS, &parsed, &err) < 0)
			assert_non_null(strstr(err.message, "came twice"));
		assert_int_equal(parsed, ns);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(times_read_as_people_type_them),
		cmocka_unit_test(unclear_times_are_refused),
		cmocka_unit_test(until_follows_since),
		cmocka_unit_test(printed_times_read_back),
	};

	setenv("TZ", ZONE, 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
