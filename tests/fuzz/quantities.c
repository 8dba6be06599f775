/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Numbers, sizes, durations, times, CPU lists and pressure thresholds, as people type them. */
#include "base/clock.h"
#include "base/cpu_list.h"
#include "base/quantity.h"
#include "base/text.h"
#include "fuzz.h"
#include "profile/wall_time.h"
#include "record/pressure.h"

#define NOW_NS (1798898580 * NS_PER_SEC)

int LLVMFuzzerInitialize(_unused_ int *argc, _unused_ char ***argv)
{
	return setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
}

static void try_quantities(const char *text)
{
	struct pressure_trigger trigger;
	struct cpu_list cpus;
	struct error err;
	uint64_t value;
	bool flag;

	parse_count(text, &value);
	parse_bool(text, &flag);
	if (parse_size(text, &value) == 0)
		assert(parse_size(format_size(value).text, &value) != -EINVAL);
	if (parse_duration(text, &value) == 0)
		assert(parse_duration(format_duration(value).text, &value) != -EINVAL);
	if (cpu_list_parse(text, &cpus) == 0)
		assert((cpu_list_count(&cpus) == 0) == (cpu_list_next(&cpus, 0) < 0));
	succeeds(pressure_trigger_parse(text, &trigger, &err));
}

static void try_times(const char *since, const char *until)
{
	struct time_range range;
	uint64_t ns, again_ns;
	struct error err;

	if (succeeds(wall_time_parse(since, NULL, NOW_NS, &ns, &err)) &&
	    succeeds(wall_time_parse(format_iso_time(ns).text, NULL, NOW_NS, &again_ns, &err)))
		assert(again_ns / NS_PER_MS == ns / NS_PER_MS);
	if (succeeds(time_range_parse(since, until, NOW_NS, &range, &err)))
		assert(range.start_ns <= range.end_ns);
}

static void try_printing(const char *text)
{
	_cleanup_free_ char *printable = text_printable(text), *again = text_printable(printable);

	assert(text_equal(printable, again) && !strpbrk(printable, "\033\r\n"));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	_cleanup_(fuzz_texts_done) struct fuzz_texts texts = fuzz_texts(bytes, size);

	try_quantities(texts.first);
	try_times(texts.first, texts.second);
	try_printing(texts.first);
	assert(text_distance(texts.first, texts.second) ==
	       text_distance(texts.second, texts.first));
	return 0;
}
