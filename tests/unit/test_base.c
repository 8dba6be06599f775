/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/clock.h"
#include "base/cpu_list.h"
#include "base/cursor.h"
#include "base/json.h"
#include "base/quantity.h"
#include "base/text.h"
#include "testing.h"

TEST(quantities_read_as_typed)
{
	static const struct {
		int (*parse)(const char *, uint64_t *);
		const char *text;
		int result;
		uint64_t value;
	} cases[] = {
		{ parse_size, "64K", 0, 65536 },
		{ parse_size, " 1.5 GiB ", 0, 3 * GIB / 2 },
		{ parse_size, "2gb", 0, 2 * GIB },
		{ parse_size, "", -EINVAL, 0 },
		{ parse_size, "-1", -EINVAL, 0 },
		{ parse_size, "1,5G", -EINVAL, 0 },
		{ parse_size, "1G 1M", -EINVAL, 0 },
		{ parse_size, "1.5 PiB", 0, UINT64_C(3) << 49 }, /* as format_size() prints it */
		{ parse_size, "16777216T", -ERANGE, 0 }, /* exactly 2^64 */
		{ parse_count, "10k", 0, 10000 },
		{ parse_count, "99 Hz", 0, 99 },
		{ parse_count, "1.5", -EINVAL, 0 },
		{ parse_count, "18446744073709551616", -ERANGE, 0 },
		{ parse_duration, "5min", 0, 5 * NS_PER_MIN },
		{ parse_duration, "1h 30m", 0, 90 * NS_PER_MIN },
		{ parse_duration, ".25", 0, 250 * NS_PER_MS },
		{ parse_duration, "7 Days", 0, 7 * NS_PER_DAY },
		{ parse_duration, "1 000", -EINVAL, 0 },
		{ parse_duration, "5 parsecs", -EINVAL, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint64_t value = 0;
		int r = cases[i].parse(cases[i].text, &value);

		if (r != cases[i].result || value != cases[i].value)
			fail_msg("\"%s\": returned %d, %" PRIu64, cases[i].text, r, value);
	}
}

TEST(quantities_print)
{
	assert_string_equal(format_size(1023).text, "1023 B");
	assert_string_equal(format_size(3 * MIB / 2).text, "1.5 MiB");
	assert_string_equal(format_duration(1500 * NS_PER_MS).text, "1.5s");
	assert_string_equal(format_duration(125 * NS_PER_MIN).text, "2h 5min");
	assert_string_equal(format_iso_time(1250 * NS_PER_MS).text, "1970-01-01T00:00:01.250Z");
}

TEST(cpu_lists)
{
	struct cpu_list list;
	int sum = 0;

	assert_int_equal(cpu_list_parse("0-2, 64,8191\n", &list), 0);
	assert_int_equal(cpu_list_count(&list), 5);
	cpu_list_foreach(cpu, &list)
		sum += cpu;
	assert_int_equal(sum, 3 + 64 + 8191);
	assert_int_equal(cpu_list_parse("3-1", &list), -EINVAL);
	assert_int_equal(cpu_list_parse("1x", &list), -EINVAL);
	assert_int_equal(cpu_list_parse("8192", &list), -ERANGE);
}

TEST(cursor_stops_at_the_end)
{
	struct cursor c = cursor_over("ab\0cd", 5);

	assert_string_equal(cursor_string(&c), "ab");
	assert_false(c.overrun);
	assert_null(cursor_string(&c));
	assert_true(c.overrun);

	c = cursor_over("abcdefgh", 8);
	assert_null(cursor_array(&c, UINT64_C(1) << 61, 8));
	assert_int_equal(cursor_u8(&c), 0);
}

TEST(printable_text)
{
	_cleanup_free_ char *text =
		text_printable("a\033[2J\n\xff\xc3\xa9\xc2\x9b\xc0\xaf\xe2\x82");

	assert_string_equal(text, "a\\x1b[2J\\x0a\\xff\xc3\xa9\\xc2\\x9b\\xc0\\xaf\\xe2\\x82");
}

TEST(any_bytes_become_valid_json)
{
	struct json_tokener *strict = json_tokener_new();
	uint64_t seed = 1;

	json_tokener_set_flags(strict, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
	for (int round = 0; round < 2000; round++) {
		_cleanup_json_ struct json_object *text = NULL, *parsed = NULL;
		char name[16] = {};

		for (size_t i = 0; i < sizeof(name) - 1; i++)
			name[i] = (char)random_next(&seed);
		text = json_new_text(name);
		parsed = json_tokener_parse_ex(strict, json_format(text), -1);
		assert_true(json_object_equal(text, parsed));
	}
	json_tokener_free(strict);
}

TEST(edit_distance)
{
	assert_int_equal(text_distance("Rotate", "rotate"), 0);
	assert_int_equal(text_distance("rotaet", "rotate"), 1);
	assert_int_equal(text_distance("kitten", "sitting"), 3);
	assert_int_equal(text_distance("", "abc"), 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(quantities_read_as_typed),
		cmocka_unit_test(quantities_print),
		cmocka_unit_test(cpu_lists),
		cmocka_unit_test(cursor_stops_at_the_end),
		cmocka_unit_test(printable_text),
		cmocka_unit_test(any_bytes_become_valid_json),
		cmocka_unit_test(edit_distance),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
