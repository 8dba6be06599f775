/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Any bytes as a perf.data, through every query. */
#include "fuzz.h"
#include "profile/counter_series.h"
#include "profile/extract.h"
#include "profile/flame_page.h"
#include "profile/folded.h"
#include "profile/pprof.h"
#include "profile/ranking.h"
#include "store/recovery.h"

WRAP(int, untrusted_file_open, void)
{
	return -ENOENT;
}

WRAP(int, symbol_table_load_kallsyms, void)
{
	return -ENOENT;
}

static struct scan *scan_descriptor(int fd)
{
	static char *const files[] = { "-" };
	static struct selection selection;
	struct scan *scan = NULL;

	selection = SELECTION_ALL;
	selection.files = files;
	selection.n_files = 1;
	dup2(fd, STDIN_FILENO);
	scan_new(&selection, &scan, NULL);
	return scan;
}

static void write_every_format(const struct profile *profile, const struct coverage *coverage)
{
	_cleanup_(fclosep) FILE *out = fopen("/dev/null", "we");
	_cleanup_(buffer_done) struct buffer pprof = {};

	folded_write(profile, true, out);
	pprof_encode(profile, coverage->span, &pprof);
	flame_page_write(&(struct flame_page){ "", 1, { profile }, { coverage } }, out);
}

static void check_ranking(const struct profile *profile)
{
	_cleanup_(ranking_done) struct ranking ranking = { .by = RANK_BY_FUNCTION };
	uint64_t samples = 0;

	assert(ranking_finish(&ranking, profile) == 0);
	for (size_t i = 0; i < ranking.count; i++)
		samples += ranking.rows[i].self.samples;
	assert(samples == profile->total.samples);
}

/* Returns the number of samples. */
static uint64_t run_queries(int fd, struct frame_table *frames)
{
	_cleanup_(scan_freep) struct scan *scan = scan_descriptor(fd);
	_cleanup_(profile_done) struct profile profile = { .frames = frames, .details = ~0U };
	struct error err;

	if (!succeeds(profile_collect(&profile, scan, &err)))
		return 0;
	check_ranking(&profile);
	write_every_format(&profile, scan_coverage(scan));
	return profile.total.samples;
}

static void run_extract(int fd, struct frame_table *frames, bool compress)
{
	_cleanup_(scan_freep) struct scan *scan = scan_descriptor(fd);
	_cleanup_(extract_done) struct extract extract = { .compress = compress };

	if (extract_run(&extract, scan, frames, NULL) == 0)
		assert(run_queries(extract.files[0].fd, frames) <= extract.files[0].samples);
}

static void take_counter_row(const struct counter_row *row, _unused_ void *context)
{
	assert(row->name);
}

static void run_counters(int fd, enum counter_place by)
{
	_cleanup_(scan_freep) struct scan *scan = scan_descriptor(fd);
	const struct counter_query query = { .by = by, .take = take_counter_row };
	struct error err;

	succeeds(counter_series_scan(scan, &query, &err));
}

/* As if a crash had left the file. What has been sealed once needs nothing more. */
static void run_recovery(const uint8_t *bytes, size_t size)
{
	struct error err;

	unlink("segment");
	fuzz_write_file("segment", bytes, size);
	if (succeeds(recovery_seal(AT_FDCWD, "segment", &err)) && access("segment", F_OK) == 0)
		assert(recovery_seal(AT_FDCWD, "segment", &err) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	_cleanup_close_ int fd = fuzz_memory_file(bytes, size);
	_cleanup_(frame_table_done) struct frame_table frames = {};

	assert(frame_table_init(&frames) == 0);
	if (run_queries(fd, &frames) > 0)
		run_extract(fd, &frames, size % 2);
	run_counters(fd, size % 3);
	run_recovery(bytes, size);
	return 0;
}
