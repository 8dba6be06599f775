/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A modelled ThunderX2's counts, through the writer, the reader and the formulas. With an argument
 * it only writes that file, for a reader on another machine.
 */
#include <math.h>

#include "base/clock.h"
#include "machine_model.h"
#include "profile/counter_series.h"
#include "profile/scan.h"
#include "record/counting.h"
#include "record/plan.h"
#include "record/recording.h"
#include "record/segmenter.h"
#include "record/target.h"
#include "scratch.h"

#define SECOND NS_PER_SEC

/* What each socket's groups read after one second and after two: see machine_feed(). */
static const uint64_t readings[2][4][5] = {
	{
		{ 2, SECOND, SECOND, 8000000, 2000000 }, /* reads, writes */
		{ 2, SECOND, SECOND / 2, 1000000, 0 },
		{ 2, SECOND, SECOND, 90, 100 }, /* hits, requests */
		{ 2, SECOND, SECOND, 0, 0 },
	},
	{
		{ 2, 2 * SECOND, 2 * SECOND, 9000000, 2000000 },
		{ 2, 2 * SECOND, SECOND / 2, 1000000, 0 },
		{ 2, 2 * SECOND, 2 * SECOND, 100, 400 },
		{ 2, 2 * SECOND, 2 * SECOND, 100, 100 },
	},
};

static void record(const struct recording_setup *setup, struct machine *m, struct plan *plan)
{
	struct tally tally = {};
	struct segmenter_config config = {
		.tally = &tally,
		.events = plan->stored,
		.n_events = plan->counters.events.count,
		.compression_level = COMPRESSOR_LEVEL_DEFAULT,
		.single_file = true,
	};
	_cleanup_(counting_done) struct counting counting = {};
	_cleanup_(segmenter_done) struct segmenter segmenter = {};
	struct error err;

	assert_ok(segment_writer_new(&setup->destination, DISK_IO_AIO, -1, &config.writer, &err),
		  err);
	assert_int_equal(segmenter_init(&segmenter, &config), 0);
	assert_ok(counting_open(&counting, setup, plan, &(struct target){}, &segmenter, &err), err);
	segmenter_advance(&segmenter, SECOND);
	segmenter_open(&segmenter);
	counting_enable(&counting, true);
	for (size_t round = 0; round < ARRAY_SIZE(readings); round++) {
		for (size_t group = 0; group < ARRAY_SIZE(readings[0]); group++)
			machine_feed(m, 2 * group, readings[round][group],
				     ARRAY_SIZE(readings[0][0]));
		segmenter_advance(&segmenter, (2 + round) * SECOND);
		counting_store(&counting);
	}
	segmenter_close(&segmenter, NULL);
	segment_writer_free(config.writer);
}

static void write_file(const char *name)
{
	_cleanup_machine_ struct machine *m = machine_thunderx2(true);
	_cleanup_(plan_done) struct plan plan = {};
	const struct recording_setup setup = {
		.options = &(struct recording_options){ .interval_ns = SECOND },
		.opener = &m->opener,
		.destination = { SEGMENT_NAMING_FILE, ".", name },
	};
	struct error err;

	assert_ok(counter_plan_add_metrics(&plan.counters, m->host,
					   "memory_bandwidth,l3_read_hit_rate", &err),
		  err);
	plan.stored = calloc(plan.counters.events.count, sizeof(*plan.stored));
	assert_non_null(plan.stored);
	for (size_t i = 0; i < plan.counters.events.count; i++)
		plan.stored[i] = counting_stored_event(&plan.counters.events.events[i]);
	record(&setup, m, &plan);
}

static void note_metric(const struct counter_row *row, void *context)
{
	char *log = context;

	if (row->is_metric)
		sprintf(log + strlen(log), "%d: %.0f %s over %.0f%%; ", row->place,
			fabs(row->value), row->unit, 100 * row->counted);
}

static void assert_metrics(enum counter_place by, bool total, const char *expected)
{
	_cleanup_(scan_freep) struct scan *scan = NULL;
	struct selection selection = SELECTION_ALL;
	char log[1024] = "", *file = (char[]){ "counts" };
	struct error err;

	selection.files = &file;
	selection.n_files = 1;
	assert_ok(scan_new(&selection, &scan, &err), err);
	assert_ok(counter_series_scan(scan, &(struct counter_query){ by, total, note_metric, log },
				      &err),
		  err);
	assert_string_equal(log, expected);
}

TEST(test_each_interval)
{
	write_file("counts");
	/* No request is no rate, and no turn on the counters is no bandwidth. */
	assert_metrics(COUNTER_BY_CPU, false,
		       "0: 640 MB/s over 100%; 0: 90 % over 100%; "
		       "128: 128 MB/s over 50%; 128: nan % over 100%; "
		       "0: 64 MB/s over 100%; 0: 3 % over 100%; "
		       "128: nan MB/s over 0%; 128: 100 % over 100%; ");
}

TEST(test_counts_are_added_up_before_they_are_divided)
{
	write_file("counts");
	/* 704 MB on one socket, and on the other twice the 128 MB of its one counted interval. */
	assert_metrics(COUNTER_BY_HOST, true, "-1: 480 MB/s over 25%; -1: 40 % over 100%; ");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_each_interval),
		scratch_test(test_counts_are_added_up_before_they_are_divided),
	};

	if (argc > 1) {
		write_file(argv[1]);
		return EXIT_SUCCESS;
	}
	return cmocka_run_group_tests(tests, NULL, NULL);
}
