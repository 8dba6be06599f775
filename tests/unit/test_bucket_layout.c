/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdio.h>
#include <string.h>

#include "store/bucket_layout.h"
#include "testing.h"

#define NAME "0000000042-20270102T235959Z.perf.data"

TEST(any_host_comes_back_from_its_key)
{
	struct segment_name name;
	uint64_t seed = 7;

	assert_int_equal(segment_name_parse(NAME, &name), 0);
	for (int round = 0; round < 2000; round++) {
		static const char awkward[] = "./~%-4aF";
		size_t length = 1 + random_below(&seed, NAME_MAX / 3);
		char typed[NAME_MAX] = {}, path[PATH_MAX], symbols[PATH_MAX];
		struct segment_place place;
		struct bucket_host host;

		for (size_t i = 0; i < length; i++)
			typed[i] =
				(char)(round % 2 ? (int)random_below(&seed, 255) + 1 :
						   awkward[random_below(&seed, strlen(awkward))]);
		assert_int_equal(bucket_host_make(typed, &host), 0);
		assert_null(strpbrk(host.text, "/%?# "));
		assert_null(strchr(".-", host.text[0]));

		snprintf(path, sizeof(path), "/dl/%s",
			 bucket_segment_key(&host, "web", &name).text);
		snprintf(symbols, sizeof(symbols), "/dl/symbols/%s", host.text);
		assert_non_null(strstr(path, "/2027-01-02/web/" NAME));
		assert_int_equal(segment_place_find(path, &place), 0);
		assert_string_equal(place.host, typed);
		assert_string_equal(place.session, "web");
		assert_string_equal(place.symbols, symbols);
	}
}

TEST(a_host_must_fit_a_directorys_name)
{
	char typed[NAME_MAX + 2] = {};
	struct bucket_host host;

	assert_int_equal(bucket_host_make(typed, &host), -EINVAL);
	memset(typed, 'a', NAME_MAX);
	assert_int_equal(bucket_host_make(typed, &host), 0);
	typed[NAME_MAX - 1] = ' ';
	assert_int_equal(bucket_host_make(typed, &host), -EINVAL);
}

TEST(other_paths_tell_what_they_can)
{
	static const struct {
		const char *path, *origin, *symbols;
	} cases[] = {
		{ "/a/sessions/s/" NAME, "/a/sessions/", "/a/symbols" },
		{ "/sessions/s/" NAME, "/sessions/", "/symbols" },
		{ "/dl/web/2027-01-02/s/" NAME, "/dl/web/", "" },
		{ "/dl/s/" NAME, "/dl/", "" },
		{ "/" NAME, "/", "" },
	};
	struct segment_place place;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(segment_place_find(cases[i].path, &place), 0);
		assert_string_equal(place.host, "");
		assert_string_equal(place.origin, cases[i].origin);
		assert_string_equal(place.symbols, cases[i].symbols);
	}
	assert_int_equal(segment_place_find("/dl/s/" NAME ".partial", &place), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_host_comes_back_from_its_key),
		cmocka_unit_test(a_host_must_fit_a_directorys_name),
		cmocka_unit_test(other_paths_tell_what_they_can),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
