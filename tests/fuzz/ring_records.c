/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Records through the rings, the merge, the pipeline and the writer, into a file that must hold
 * what was counted. An input is a word of settings, then records. One of type 0 is a wake-up.
 */
#include "base/clock.h"
#include "capture/event_ids.h"
#include "capture/leader_sampling.h"
#include "event/event.h"
#include "fuzz.h"
#include "process/file_locator.h"
#include "record/pipeline.h"
#include "store/segment_audit.h"
#include "unwind/unwinder.h"

#define N_CPUS 2
#define RING_BYTES (64 * KIB)
#define OUTPUT "perf.data"
#define PATIENCE_NS (60 * NS_PER_SEC)
#define CHAINS (RECORD_SAMPLE_TYPE | PERF_SAMPLE_CGROUP | PERF_SAMPLE_CALLCHAIN)

struct settings {
	uint16_t ring_offset_words;
	uint8_t compresses, one_unit, one_event, unused[3];
};

/* Their ids count from 1. */
enum {
	EVENT_COPIES_STACKS,
	EVENT_TRACEPOINT,
	EVENT_WITHOUT_CHAIN,
	EVENT_READS_GROUP,
	N_EVENTS
};

struct rig {
	struct event events[N_EVENTS];
	struct stored_event stored[N_EVENTS];
	struct event_list list;
	struct event_ids ids;
	struct tally tally;
	struct segment_writer *writer;
	struct segmenter segmenter;
	struct pipeline *pipeline;
	struct leader_sampling *groups;
	struct ring rings[2 * N_CPUS];
	struct ring_merge *merge;
	uint64_t now_ns;
};

int __real_file_locator_find(const struct file_locator *where, struct file_stamp *ret_stamp);

/* A file with an odd inode is a copy of the vDSO, and any other is gone. */
WRAP(int, file_locator_find, const struct file_locator *where, struct file_stamp *ret_stamp)
{
	const struct file_locator vdso = { .path = VDSO_PATH };

	return where->inode % 2 ? __real_file_locator_find(&vdso, ret_stamp) : -ENOENT;
}

WRAP(int, file_locator_peek, void)
{
	return -ENOENT;
}

WRAP(int, file_locator_open_root, void)
{
	return open(".", O_PATH | O_CLOEXEC);
}

WRAP(ssize_t, stack_memory_read, void)
{
	return -ESRCH;
}

WRAP(int, tracepoint_foreach, void)
{
	return -EACCES;
}

WRAP(int, perf_map_attach, void)
{
	return -ESRCH;
}

WRAP(int, symbol_archive_add_kernel, void)
{
	return 0;
}

WRAP(bool, kernel_map_refresh_modules, void)
{
	return false;
}

WRAP(struct thread *, proc_scan_thread, struct process_table *table, uint32_t pid, uint32_t tid)
{
	return process_table_ensure(table, pid, tid);
}

WRAP(void, proc_scan_doubt, void)
{
}

/* For /sys/fs/cgroup. */
WRAP(DIR *, directory_open, void)
{
	errno = ENOENT;
	return NULL;
}

static void define_events(struct rig *rig, size_t count)
{
	static const uint64_t sample_types[] = {
		[EVENT_COPIES_STACKS] = CHAINS | PERF_SAMPLE_PERIOD,
		[EVENT_TRACEPOINT] = CHAINS | PERF_SAMPLE_RAW,
		[EVENT_WITHOUT_CHAIN] = CHAINS & ~PERF_SAMPLE_CALLCHAIN,
		[EVENT_READS_GROUP] = CHAINS | PERF_SAMPLE_PERIOD,
	};
	struct perf_event_attr *copier = &rig->events[EVENT_COPIES_STACKS].attr;

	for (size_t i = 0; i < count; i++) {
		const struct perf_event_attr attr = { PERF_TYPE_SOFTWARE, sizeof(attr),
						      .sample_period = 1,
						      .sample_type = sample_types[i],
						      .sample_id_all = true };

		rig->events[i] = (struct event){ "event", attr, .leader = i,
						 .sample_read = i == EVENT_READS_GROUP };
		rig->stored[i] = (struct stored_event){ .name = "event", .attr = attr };
		assert(event_ids_add(&rig->ids, i + 1, (int)i) == 0);
	}
	copier->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	copier->sample_regs_user = unwind_register_mask();
	rig->list = (struct event_list){ rig->events, .count = count };
}

static void open_output(struct rig *rig, int compression_level)
{
	static const struct segment_destination file = { SEGMENT_NAMING_FILE, ".", OUTPUT };
	struct segmenter_config config = {
		.tally = &rig->tally,
		.events = rig->stored,
		.n_events = rig->list.count,
		.compression_level = compression_level,
		.single_file = true,
	};

	assert(segment_writer_new(&file, DISK_IO_AIO, -1, &rig->writer, NULL) == 0);
	config.writer = rig->writer;
	assert(segmenter_init(&rig->segmenter, &config) == 0);
	segmenter_open(&rig->segmenter);
}

static void rig_init(struct rig *rig, const struct settings *settings)
{
	const struct pipeline_config config = {
		.segmenter = &rig->segmenter,
		.events = &rig->list,
		.ids = &rig->ids,
		.symbols_directory = "symbols",
		.unit = settings->one_unit % 2 ? "a.service" : NULL,
		.unwinds = true,
		.whole_host = true,
	};

	define_events(rig, settings->one_event % 2 ? 1 : N_EVENTS);
	open_output(rig, settings->compresses % 2);
	assert(pipeline_new(&config, &rig->pipeline, NULL) == 0);
	rig->groups =
		leader_sampling_new(&rig->list, &rig->ids, true, pipeline_sink(rig->pipeline));
	for (struct ring *ring = rig->rings; ring < rig->rings + 2 * N_CPUS; ring++) {
		assert(ring_allocate(ring, RING_BYTES) == 0);
		ring->control->data_head = settings->ring_offset_words * UINT64_C(8);
		ring_release(ring, ring_head(ring));
	}
	rig->merge = ring_merge_new(rig->rings, N_CPUS, N_CPUS);
}

static void rig_done(struct rig *rig)
{
	ring_merge_free(rig->merge);
	for (size_t i = 0; i < ARRAY_SIZE(rig->rings); i++)
		ring_done(&rig->rings[i]);
	leader_sampling_free(rig->groups);
	pipeline_free(rig->pipeline);
	segmenter_done(&rig->segmenter);
	segment_writer_free(rig->writer);
	event_ids_done(&rig->ids);
}

static void wake(struct rig *rig)
{
	struct pipeline *p = rig->pipeline;
	struct record_sink sink =
		rig->list.count > 1 ? leader_sampling_sink(rig->groups) : pipeline_sink(p);

	rig->now_ns += 4 * NS_PER_SEC;
	pipeline_wake(p, rig->now_ns);
	ring_merge_sweep(rig->merge, &sink);
	/* Files load between one wake-up and the next. */
	while (work_queue_pending(p->context.files.binaries.loaders)) {
		assert(work_queue_settle(p->context.files.binaries.loaders, PATIENCE_NS));
		pipeline_wake(p, rig->now_ns);
	}
	pipeline_advance(p, rig->now_ns);
	segmenter_tick(&rig->segmenter);
	pipeline_tidy(p);
}

static void feed(struct rig *rig, const uint64_t *words, size_t n_words)
{
	for (size_t at = 0, n = 0; at < n_words; n++) {
		const struct perf_event_header *record = (const void *)&words[at];
		bool is_sample = record->type == PERF_RECORD_SAMPLE;
		size_t ring = (is_sample || record->type == PERF_RECORD_LOST ? 0 : N_CPUS) +
			      n / 4 % N_CPUS;

		if (record->size == 0 || record->size % 8 || record->size / 8 > n_words - at)
			break;
		if (record->type == 0)
			wake(rig);
		else
			assert(ring_append(&rig->rings[ring], record));
		at += record->size / 8;
	}
	/* A sample may wait for a file, but not for good. */
	wake(rig);
	wake(rig);
}

static void check_output(const struct tally *tally)
{
	_cleanup_close_ int fd = open(OUTPUT, O_RDONLY | O_CLOEXEC);
	_cleanup_(segment_info_done) struct segment_info found = {};
	struct perfdata_input *input;

	assert(segment_audit_open(fd, &input, NULL) == 0);
	assert(segment_audit_records(input, UINT64_MAX, &found, NULL) == 0);
	assert(found.samples == tally->samples && found.lost == tally->lost);
	perfdata_input_free(input);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	_cleanup_free_ struct rig *rig = calloc(1, sizeof(*rig));
	_cleanup_free_ uint64_t *words = malloc(size);

	if (size < sizeof(struct settings) || size > RING_BYTES)
		return 0;
	memcpy(words, bytes, size);
	rig_init(rig, (const struct settings *)words);
	feed(rig, words + 1, size / 8 - 1);
	assert(!backlog_first(&rig->pipeline->backlog));
	segmenter_close(&rig->segmenter, NULL);
	segmenter_finish(&rig->segmenter);
	check_output(&rig->tally);
	rig_done(rig);
	return 0;
}
