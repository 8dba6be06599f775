/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* When a live segment is synced, on a clock that the test moves. */
#include <sys/stat.h>

#include "base/clock.h"
#include "capture/records.h"
#include "record/segmenter.h"
#include "scratch.h"
#include "testing.h"

struct rig {
	struct tally tally;
	struct segmenter segmenter;
};

/* Of the segment, as the writer's thread sees it. */
static struct {
	unsigned n_syncs;
	bool is_dirty;
	int sync_result;
} disk;

int __real_disk_io_run(struct disk_io *io, struct disk_step *steps, size_t n_steps);
int __wrap_disk_io_run(struct disk_io *io, struct disk_step *steps, size_t n_steps);

int __wrap_disk_io_run(struct disk_io *io, struct disk_step *steps, size_t n_steps)
{
	struct stat status;

	if (fstat(steps->fd, &status) == 0 && S_ISREG(status.st_mode)) {
		if (!steps->bytes && disk.sync_result < 0)
			return disk.sync_result;
		disk.is_dirty = steps->bytes;
		disk.n_syncs += !steps->bytes;
	}
	return __real_disk_io_run(io, steps, n_steps);
}

static void rig_init(struct rig *rig)
{
	static const struct segment_destination store = { SEGMENT_NAMING_SESSION, ".", "s" };
	static const struct stored_event event = { .name = "event",
						   .attr.sample_type = RECORD_SAMPLE_TYPE };
	struct segmenter_config config = {
		.tally = &rig->tally,
		.events = &event,
		.n_events = 1,
		.rotate_ns = NS_PER_HOUR,
		.rotate_bytes = GIB,
	};
	struct error err;

	memset(&disk, 0, sizeof(disk));
	rig->tally = (struct tally){};
	assert_ok(segment_writer_new(&store, DISK_IO_AUTO, -1, &config.writer, &err), err);
	assert_int_equal(segmenter_init(&rig->segmenter, &config), 0);
	segmenter_open(&rig->segmenter);
}

static void rig_done(struct rig *rig)
{
	segment_writer_free(rig->segmenter.config.writer);
	segmenter_done(&rig->segmenter);
}

static void pass_seconds(struct rig *rig, unsigned seconds, bool with_a_sample_each)
{
	struct segmenter *s = &rig->segmenter;

	while (seconds-- > 0) {
		const struct sample_head sample = { { PERF_RECORD_SAMPLE, 0, sizeof(sample) },
						    .id = 1,
						    .time_ns = s->time_ns };

		if (with_a_sample_each) {
			assert_true(segmenter_admit(s));
			memcpy(segmenter_next(s), &sample, sizeof(sample));
			segmenter_add_samples(s, 1, sizeof(sample), sample.time_ns);
			rig->tally.samples++;
		}
		segmenter_advance(s, s->time_ns + NS_PER_SEC);
		segmenter_tick(s);
		segment_writer_wait(s->config.writer);
	}
}

TEST(test_busy_segment_is_synced_every_30_seconds)
{
	struct rig rig;

	rig_init(&rig);
	for (unsigned n = 0; n < 3; n++) {
		pass_seconds(&rig, 29, true);
		assert_true(disk.n_syncs == n && disk.is_dirty);
		pass_seconds(&rig, 1, true);
		assert_true(disk.n_syncs == n + 1 && !disk.is_dirty);
	}
	rig_done(&rig);
}

/* Another CPU's samples of the same run are still to come, and must keep their times. */
TEST(test_rotation_leaves_the_time_alone)
{
	struct rig rig;
	uint64_t before_ns;

	rig_init(&rig);
	pass_seconds(&rig, 2, true);
	before_ns = rig.segmenter.time_ns;
	segmenter_add_samples(&rig.segmenter, 0, 0, before_ns + 100 * NS_PER_US);
	segmenter_rotate(&rig.segmenter);
	segmenter_rotate(&rig.segmenter);
	assert_int_equal(rig.segmenter.time_ns, before_ns);
	rig_done(&rig);
}

TEST(test_quiet_segment_is_synced_once)
{
	struct rig rig;

	rig_init(&rig);
	pass_seconds(&rig, 1, true);
	pass_seconds(&rig, 100, false);
	assert_true(disk.n_syncs == 1 && !disk.is_dirty);
	pass_seconds(&rig, 1, true);
	pass_seconds(&rig, 1, false);
	assert_true(disk.n_syncs == 2 && !disk.is_dirty);
	rig_done(&rig);
}

TEST(test_failed_sync_costs_what_came_since_the_last)
{
	struct rig rig;

	rig_init(&rig);
	pass_seconds(&rig, 30, true);
	disk.sync_result = -EIO;
	pass_seconds(&rig, 10, true);
	pass_seconds(&rig, 21, false);
	assert_true(rig.tally.samples == 30 && rig.tally.lost == 10);

	segmenter_close(&rig.segmenter, NULL);
	segmenter_finish(&rig.segmenter);
	assert_int_equal(rig.tally.unrecorded, 10);
	rig_done(&rig);
}

/* As while a sample waits for its file, just after others of its run were stored. */
TEST(test_no_record_is_two_rounds_late)
{
	const struct sample_head sample = { { PERF_RECORD_SAMPLE, 0, sizeof(sample) },
					    .id = 1,
					    .time_ns = 400 * NS_PER_US };
	struct rig rig;

	rig_init(&rig);
	memcpy(segmenter_next(&rig.segmenter), &sample, sizeof(sample));
	segmenter_add_samples(&rig.segmenter, 1, sizeof(sample), sample.time_ns);
	segmenter_tick(&rig.segmenter);
	segmenter_add_throttle(&rig.segmenter);
	segmenter_tick(&rig.segmenter);
	assert_int_equal(rig.segmenter.time_ns, sample.time_ns);
	rig_done(&rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_busy_segment_is_synced_every_30_seconds),
		scratch_test(test_no_record_is_two_rounds_late),
		scratch_test(test_rotation_leaves_the_time_alone),
		scratch_test(test_quiet_segment_is_synced_once),
		scratch_test(test_failed_sync_costs_what_came_since_the_last),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
