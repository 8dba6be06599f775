/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <math.h>

#include "base/text.h"
#include "event/formula.h"
#include "event/generic.h"
#include "machine_model.h"
#include "testing.h"

/* Each event as "NAME=TYPE:CONFIG[:CONFIG1]", with "+" before the members of a group. */
static const char *describe(struct machine *m, const char *text)
{
	_cleanup_(event_list_done) struct event_list list = {};
	static char result[2048];
	char *end = result;
	struct error err;

	if (event_list_parse_on(&list, m->host, text, &err) < 0) {
		assert_int_equal(list.count, 0);
		snprintf(result, sizeof(result), "%s%s%s", err.message, *err.remedy ? " | " : "",
			 err.remedy);
	}
	for (size_t i = 0; i < list.count; i++) {
		const struct event *e = &list.events[i];

		end += sprintf(end, "%s%s%s=%u:%" PRIx64, i ? " " : "", e->leader == i ? "" : "+",
			       e->name, e->attr.type, (uint64_t)e->attr.config);
		if (e->attr.config1)
			end += sprintf(end, ":%" PRIx64, (uint64_t)e->attr.config1);
	}
	return result;
}

static void assert_cases(struct machine *m, const char *const cases[][2], size_t count)
{
	for (size_t i = 0; i < count; i++)
		assert_string_equal(describe(m, cases[i][0]), cases[i][1]);
}

TEST(test_hybrid_cpus_and_instances)
{
	static const char *const cases[][2] = {
		{ "cycles:u", "cpu_atom/cycles/u=0:900000000 cpu_core/cycles/u=0:400000000" },
		{ "r1a8", "cpu_atom/r1a8/=9:1a8 cpu_core/r1a8/=4:1a8" },
		{ "cpu_core/LLC-load-misses/", "cpu_core/LLC-load-misses/=3:400010002" },
		{ "{cycles,cs,branches}",
		  "cpu_atom/cycles/=0:900000000 +cs=1:3 +cpu_atom/branches/=0:900000004 "
		  "cpu_core/cycles/=0:400000000 +cpu_core/branches/=0:400000004" },
		{ "mem-loads", "cpu_atom/mem-loads/=9:5d0:3 cpu_core/mem-loads/=4:1cd:3" },
		{ "SLOTS/period=9/", "cpu_core/SLOTS,period=9/=4:400" },
		{ "cpu/slots/", "cpu_core/slots/=4:400" },
		{ "cpu_core/event=slots/", "cpu_core/event=slots/=4:400" },
		{ "cpu_core/event=0x1c0,inv,cmask=2,name='a,b/c'/", "a,b/c=4:1028000c0" },
		{ "cpu_core/open-ended,umask=7/", "cpu_core/open-ended,umask=7/=4:710" },
		{ "cpu_core/r0x12,config1=5/", "cpu_core/r0x12,config1=5/=4:12:5" },
		{ "imc/reads/", "uncore_imc_0/reads/=11:304 uncore_imc_1/reads/=12:304" },
		{ "uncore_imc_*/reads/", "uncore_imc_0/reads/=11:304 uncore_imc_1/reads/=12:304" },
		{ "{reads,imc/event=1/}",
		  "uncore_imc_0/reads/=11:304 +uncore_imc_0/event=1/=11:1 "
		  "uncore_imc_1/reads/=12:304 +uncore_imc_1/event=1/=12:1" },
		{ "sched:*:k", "sched:sched_switch:k=2:12c sched:sched_wakeup:k=2:12d" },
		{ " g{ cs , faults }:u ,\tdummy\r\n", "cs:u=1:3 +faults:u=1:2 dummy=1:9" },
	};
	_cleanup_machine_ struct machine *m = machine_hybrid();

	assert_cases(m, cases, ARRAY_SIZE(cases));
}

TEST(test_faults_have_a_position_and_a_way_out)
{
	static const char *const cases[][2] = {
		{ "", "column 1 of \"\": an event is missing" },
		{ "cs,,cs", "column 4 of \"cs,,cs\": an event is missing" },
		{ "cs cs", "column 4 of \"cs cs\": expected \",\" or the end" },
		{ "{cs", "column 4 of \"{cs\": the closing \"}\" is missing" },
		{ "{cs,{cs}}", "column 5 of \"{cs,{cs}}\": groups cannot nest" },
		{ "cs/period=1", "column 12 of \"cs/period=1\": the closing \"/\" is missing" },
		{ "cs:ukk", "column 6 of \"cs:ukk\": one \"k\" too many" },
		{ "{cs:pp}:pp",
		  "column 2 of \"{cs:pp}:pp\": the event and its group have more than 3 \"p\"" },
		{ "cs:uz", "column 5 of \"cs:uz\": unknown modifier \"z\" | "
			   "the modifiers are the letters of ukhGHIpPSDWe" },
		{ "cs,page-fualts",
		  "column 4 of \"cs,page-fualts\": no event is named \"page-fualts\" | "
		  "nearest: page-faults" },
		{ "sched:sched_swich", "column 1 of \"sched:sched_swich\": no tracepoint is named "
				       "\"sched:sched_swich\" | nearest: sched:sched_switch" },
		{ "powr/event=1/",
		  "column 1 of \"powr/event=1/\": no PMU or event is named \"powr\" | "
		  "nearest: power" },
		{ "imc/event=1,umsk=2/",
		  "column 13 of \"imc/event=1,umsk=2/\": uncore_imc_1 has no term "
		  "\"umsk\" | nearest: umask" },
		{ "power/event=256/",
		  "column 7 of \"power/event=256/\": 0x100 does not fit the 8 bits of event" },
		{ "power/event=-1/",
		  "column 7 of \"power/event=-1/\": event needs a number of up to 64 "
		  "bits, not \"-1\"" },
		{ "cs/period=0/",
		  "column 4 of \"cs/period=0/\": period must be above 0 and below 2^63" },
		{ "open-ended", "column 1 of \"open-ended\": open-ended needs a value for umask" },
		{ "cpu_core/far/",
		  "column 10 of \"cpu_core/far/\": cannot set far, whose format is \"config3:0\"" },
		{ "mem:16:rr",
		  "column 9 of \"mem:16:rr\": a breakpoint is mem:ADDRESS[/LENGTH][:rwx]" },
	};
	_cleanup_machine_ struct machine *m = machine_hybrid();

	assert_cases(m, cases, ARRAY_SIZE(cases));
}

TEST(test_sysfs_tells_scale_unit_and_cpus)
{
	_cleanup_machine_ struct machine *m = machine_hybrid();
	_cleanup_(event_list_done) struct event_list list = {};
	const struct event *e;
	struct error err;

	assert_ok(event_list_parse_on(&list, m->host, "power/energy-pkg/", &err), err);
	e = &list.events[0];
	assert_true(e->measure.scale == 0x1p-32 && e->measure.per_package && e->uncore);
	assert_string_equal(e->measure.unit, "Joules");
	assert_int_equal(e->cpus.bits[0], 5);
	assert_true(event_list_parse_on(&list, m->host, "cs,energy-pkg.scale", &err) < 0);
	assert_int_equal(list.count, 1);
}

TEST(test_a_software_event_reads_nothing)
{
	_cleanup_machine_ struct machine *m = machine_hybrid();

	assert_string_equal(describe(m, "cpu-clock"), "cpu-clock=1:0");
	assert_true(!m->host->loaded && m->host->tracefs_fd < 0);
}

TEST(test_filters_go_to_the_latest_tracepoints)
{
	_cleanup_machine_ struct machine *m = machine_hybrid();
	_cleanup_(event_list_done) struct event_list list = {};
	struct error err;

	assert_ok(event_list_parse_on(&list, m->host, "sched:sched_switch", &err), err);
	assert_ok(event_list_parse_on(&list, m->host, "sched:sched_wakeup,cs", &err), err);
	assert_ok(event_list_set_filter(&list, "a == 1 || b", &err), err);
	assert_ok(event_list_set_filter(&list, "c", &err), err);
	assert_true(!list.events[0].filter && !list.events[2].filter);
	assert_string_equal(list.events[1].filter, "(a == 1 || b) && (c)");
	assert_ok(event_list_parse_on(&list, m->host, "faults", &err), err);
	assert_int_equal(event_list_set_filter(&list, "c", &err), -EINVAL);
}

TEST(test_tables_from_etc)
{
	static const char *const cases[][2] = {
		{ "my.event", "my.event=4:2800134:7" },
		{ "cpu/cpu-cycles/", "cpu/cpu-cycles/=4:99" },
		{ "dram_reads", "uncore/dram_reads/=9:f01" },
	};
	_cleanup_machine_ struct machine *m = machine_zhaoxin("CentaurHauls", 59, true, true);

	machine_write(
		m, "etc/perfkeep/events.d/site.json",
		"\xef\xbb\xbf[\r\n"
		"{\"EventName\": \"MY.EVENT\", \"EventCode\": \"0x34, 0x35\", \"UMask\": 1, "
		"\"Invert\": \"1\", \"CounterMask\": \"2\", \"AnyThread\": \"0\", \"MSRValue\": \"7\"},\r\n"
		"{\"EventName\": \"cpu-cycles\", \"EventCode\": \"0x99\"},\r\n"
		"{\"EventName\": \"dram_reads\", \"Unit\": \"uncore\", \"ConfigCode\": \"0xf01\"},\r\n"
		"{\"EventName\": \"other\", \"EventCode\": \"1\", \"Compat\": \"thunderx2\"}]");
	machine_write(m, "etc/perfkeep/events.d/site.json.dpkg-old", "not JSON");
	assert_cases(m, cases, ARRAY_SIZE(cases));
	assert_non_null(strstr(describe(m, "other"), "no event is named"));
}

TEST(test_broken_tables_are_named)
{
	static const char *const cases[][2] = {
		{ "[\n{\"a\" 1}]", "bad.json:2: object property name separator ':' expected" },
		{ "{}", "bad.json must hold one JSON array" },
		{ "[] []", "bad.json must hold one JSON array" },
		{ "[null]", "bad.json, entry 1: it has none of EventName" },
		{ "[{\"EventName\": \"a\"}]", "entry 1: an event needs an EventCode" },
		{ "[{\"EventName\": \"a\", \"EventCode\": \"c0\"}]",
		  "EventCode must be a number, not \"c0\"" },
		{ "[{\"Unit\": \"cpu\", \"Counters\": 99}]", "Counters is at most 16" },
		{ "[{\"Unit\": \"cpu\", \"EventCode\": 1}]", "an event needs an EventName" },
		{ "[{\"MetricName\": \"a\"}]", "a metric needs a MetricExpr" },
	};
	_cleanup_machine_ struct machine *m = machine_hybrid();

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		machine_write(m, "etc/perfkeep/events.d/bad.json", cases[i][0]);
		if (!strstr(describe(m, "cycles"), cases[i][1]))
			fail_msg("%s: %s", cases[i][0], describe(m, "cycles"));
	}
}

TEST(test_every_generic_name_finds_itself)
{
	struct generic_event listed, found;
	size_t count = 0;

	for (; generic_event_at(count, &listed); count++) {
		assert_true(generic_event_find(listed.name, &found));
		assert_true(found.type == listed.type && found.config == listed.config);
		assert_string_equal(found.name, listed.name);
	}
	assert_int_equal(count, 10 + 12 + 32);
}

/* Whatever the text, the list stays well-formed, and a failure has a column within the text. */
TEST(test_random_text)
{
	static const char *const pieces[] = {
		"cs",	"cycles", "imc/", "cpu_core/", "reads",	  "/",	    "/",    ",", ",",
		"{",	"}",	  ":",	  "u",	       "pp",	  "'",	    "=",    " ", "mem:",
		"0x10", "8",	  "rw",	  "sched:*",   "event=1", "name=x", "\xff",
	};
	_cleanup_machine_ struct machine *m = machine_sparc("ultra3");
	uint64_t seed = 7;
	size_t accepted = 0;

	for (int round = 0; round < 3000; round++) {
		_cleanup_(event_list_done) struct event_list list = {};
		char text[128] = "", *end = text;
		struct error err;

		for (uint64_t n = 1 + random_below(&seed, 6); n; n--)
			end = stpcpy(end, pieces[random_below(&seed, ARRAY_SIZE(pieces))]);
		if (event_list_parse_on(&list, m->host, text, &err) < 0) {
			assert_in_range(strtoul(text_after(err.message, "column "), NULL, 10), 1,
					strlen(text) + 1);
			assert_int_equal(list.count, 0);
		}
		accepted += list.count > 0;
		for (size_t i = 0; i < list.count; i++)
			assert_true(list.events[i].leader == i ||
				    list.events[i].leader == list.events[i - 1].leader);
	}
	assert_true(accepted > 50);
}

static int name_length(const char *name, double *ret, _unused_ void *context)
{
	*ret = strlen(name);
	return text_equal(name, "missing") ? -ENOENT : 0;
}

TEST(test_formulas)
{
	static const struct {
		const char *text;
		int result;
		double value;
	} cases[] = {
		{ "1 + 2 * 3 - 4 / 8", 0, 6.5 },
		{ "8 / 4 / 2 - 1 - 1", 0, -1 },
		{ "-(1e3 + abc) * -2", 0, 2006 },
		{ "cpu\\-cycles-msr@tsc@", 0, 2 },
		{ "1 / (a - a)", 0, NAN },
		{ "1 +", -EINVAL, 0 },
		{ "(1", -EINVAL, 0 },
		{ "1 2", -EINVAL, 0 },
		{ "min(a, b)", -EINVAL, 0 },
		{ "a + missing + a", -ENOENT, 0 },
		{ "a\\", 0, 2 },
	};
	char deep[100000] = "";
	double value;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		value = 0;
		assert_int_equal(formula_evaluate(cases[i].text, name_length, NULL, &value, NULL),
				 cases[i].result);
		if (value != cases[i].value && !(isnan(value) && isnan(cases[i].value)))
			fail_msg("%s is %g", cases[i].text, value);
	}
	memset(deep, '(', sizeof(deep) - 1);
	assert_int_equal(formula_evaluate(deep, name_length, NULL, &value, NULL), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_hybrid_cpus_and_instances),
		cmocka_unit_test(test_faults_have_a_position_and_a_way_out),
		cmocka_unit_test(test_sysfs_tells_scale_unit_and_cpus),
		cmocka_unit_test(test_a_software_event_reads_nothing),
		cmocka_unit_test(test_filters_go_to_the_latest_tracepoints),
		cmocka_unit_test(test_tables_from_etc),
		cmocka_unit_test(test_broken_tables_are_named),
		cmocka_unit_test(test_every_generic_name_finds_itself),
		cmocka_unit_test(test_random_text),
		cmocka_unit_test(test_formulas),
	};

	/* The suggestions must not depend on the CPU that runs the tests. */
	setenv("LIBPFM_FORCE_PMU", "perf", true);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
