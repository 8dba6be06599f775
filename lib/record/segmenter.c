/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "record/segmenter.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/identity.h"
#include "base/text.h"
#include "capture/perf_clock.h"
#include "capture/records.h"

#define CHECK_INTERVAL_BYTES (256 * KIB)
#define BATCH_BYTES (384 * KIB)
/* Minutes of a fast recording; hours of an ordinary one. */
#define MAX_QUEUED_BYTES (16 * MIB)
/* Bounds what a power loss takes from the live segment. */
#define SYNC_INTERVAL_NS (30 * NS_PER_SEC)
#define CLOCK_STEP_NS (250 * NS_PER_MS)

int segmenter_init(struct segmenter *s, const struct segmenter_config *config)
{
	char boot_id[BOOT_ID_SIZE] = "";

	*s = (struct segmenter){ .config = *config, .wall_offset_ns = perf_clock_wall_offset_ns() };
	boot_id_read(boot_id);
	memcpy(s->info.boot_id, boot_id, sizeof(s->info.boot_id) - 1);
	feature_set_host(&s->features);
	/* These are made once, so no later segment would fare better. */
	for (size_t i = 0; i < ARRAY_SIZE(s->features.bodies); i++)
		if (s->features.bodies[i].failed)
			return -ENOMEM;
	return file_encoder_init(&s->encoder, config->compression_level);
}

void segmenter_done(struct segmenter *s)
{
	file_encoder_done(&s->encoder);
	feature_set_done(&s->features);
	segment_info_done(&s->info);
	segment_info_done(&s->unwritten);
}

static uint64_t wall_time_ns(const struct segmenter *s)
{
	return s->time_ns + s->wall_offset_ns;
}

static void set_state(struct segmenter *s, enum segmenter_state state)
{
	s->state = state;
	s->check_at_bytes = 0;
}

void segmenter_add_gap(struct segmenter *s, const struct segment_gap *gap)
{
	segment_info_add_gap(&s->unwritten, gap);
}

static void end_gap(struct segmenter *s)
{
	if (!s->gap.cause[0])
		return;
	s->gap.end_ns = MAX(s->gap.start_ns, wall_time_ns(s));
	segmenter_add_gap(s, &s->gap);
	s->gap.cause[0] = '\0';
}

static void begin_gap(struct segmenter *s, uint64_t start_ns, const char *cause)
{
	end_gap(s);
	s->gap.start_ns = start_ns;
	snprintf(s->gap.cause, sizeof(s->gap.cause), "%.127s", cause);
}

void segmenter_add_record(struct segmenter *s, uint32_t type, uint16_t misc, const void *body,
			  size_t body_size, const char *text)
{
	const struct record_trailer trailer = { .time_ns = s->time_ns, .id = 1 };
	size_t length = text ? strnlen(text, PATH_MAX - 1) : 0;
	size_t text_size = text ? ALIGN_UP(length + 1, 8) : 0;
	struct perf_event_header *header = segmenter_next(s);
	char *next = mempcpy(header + 1, body, body_size);

	if (text)
		memset(mempcpy(next, text, length), 0, text_size - length);
	memcpy(next + text_size, &trailer, sizeof(trailer));
	*header = (struct perf_event_header){
		.type = type,
		.misc = misc,
		.size = sizeof(*header) + body_size + text_size + sizeof(trailer),
	};
	segmenter_add(s, header->size);
}

static void write_lost(struct segmenter *s)
{
	const struct lost_body lost = { .id = 1, .count = s->unwritten_lost };

	if (lost.count == 0)
		return;
	segmenter_add_record(s, PERF_RECORD_LOST, 0, &lost, sizeof(lost), NULL);
	s->info.lost += lost.count;
	s->unwritten_lost = 0;
}

void segmenter_add_lost(struct segmenter *s, uint64_t count)
{
	s->config.tally->lost += count;
	s->unwritten_lost += count;
	if (s->state == SEGMENTER_OPEN)
		write_lost(s);
}

void segmenter_add_throttle(struct segmenter *s)
{
	const struct {
		uint64_t time_ns, id, stream_id;
	} throttle = { s->time_ns, 1, 1 };

	s->config.tally->throttled++;
	if (s->state == SEGMENTER_OPEN)
		segmenter_add_record(s, PERF_RECORD_THROTTLE, 0, &throttle, sizeof(throttle), NULL);
}

/* What was taken for stored, and did not reach the disk after all. */
static void write_off(struct segmenter *s, uint64_t samples, uint64_t lost)
{
	s->config.tally->samples -= samples;
	s->config.tally->lost += samples;
	s->unwritten_lost += samples + lost;
}

/* Without the store's path, which could crowd out the reason. */
static struct segment_gap failure_gap(uint64_t start_ns, uint64_t end_ns, int cause)
{
	struct segment_gap gap = { start_ns, end_ns, SEGMENT_DELETED };

	if (cause != -ESTALE)
		snprintf(gap.cause, sizeof(gap.cause), "cannot write: %s", error_text(cause));
	return gap;
}

/* The segment stays as the writer leaves it. */
static void abandon(struct segmenter *s, int cause)
{
	write_off(s, s->info.samples - s->committed.samples, s->info.lost - s->committed.lost);
	end_gap(s);
	s->gap = failure_gap(s->committed.end_ns, 0, cause);
	set_state(s, SEGMENTER_FAILED);
}

static void list_unwritten_gaps(struct segmenter *s)
{
	for (size_t i = 0; i < s->unwritten.n_gaps; i++)
		segment_info_add_gap(&s->info, &s->unwritten.gaps[i]);
}

/* A segment's first batch and its last hold the gaps. If one fails, its gaps come back. */
static void hand_over_gaps(struct segmenter *s, struct segment_batch *batch)
{
	if (s->unwritten.n_gaps == 0 || (batch->file.offset > 0 && batch->ending != SEGMENT_SEAL))
		return;
	buffer_add(&batch->contents.gaps, s->unwritten.gaps,
		   s->unwritten.n_gaps * sizeof(struct segment_gap));
	s->unwritten.n_gaps = 0;
}

/*
 * A commit ends a round, and perf takes nothing that is older than the round before it. The time
 * can lag behind that round's samples for as long as one of their run waits for its file. The
 * rounds of one file do not bind the next.
 */
static void end_round(struct segmenter *s, enum segment_ending ending)
{
	bool binds = ending != SEGMENT_SEAL && s->info.samples > 0;

	if (binds)
		segmenter_advance(s, s->committed_sample_ns);
	s->committed_sample_ns = binds ? s->newest_sample_ns : 0;
}

static void submit(struct segmenter *s, enum segment_ending ending)
{
	struct segment_batch *batch = malloc(sizeof(*batch));
	uint64_t end_ns = wall_time_ns(s);
	struct file_batch file;

	s->info.end_ns = MAX(s->time_ns, s->newest_sample_ns) + s->wall_offset_ns;
	if (!batch || (ending == SEGMENT_SEAL ? file_encoder_seal(&s->encoder, &s->info, &file) :
						file_encoder_commit(&s->encoder, &file)) < 0) {
		free(batch);
		abandon(s, -ENOMEM);
		segment_writer_note_no_memory(s->config.writer);
		return;
	}
	*batch = (struct segment_batch){
		.file = file,
		.ending = ending,
		.contents.serial = s->serial,
		.contents.start_ns = s->committed.end_ns,
		.contents.end_ns = end_ns,
		.contents.samples = s->info.samples - s->committed.samples,
		.contents.lost = s->info.lost - s->committed.lost,
	};
	hand_over_gaps(s, batch);
	end_round(s, ending);
	s->config.tally->raw_bytes += s->info.raw_bytes - s->committed.raw_bytes;
	s->committed = (struct segment_progress){ end_ns, s->info.samples, s->info.lost,
						  s->info.raw_bytes };
	s->unsynced = ending == SEGMENT_COMMIT;
	if (!s->unsynced)
		s->sync_at_ns = s->time_ns + SYNC_INTERVAL_NS;
	segment_writer_take_spare(s->config.writer, &s->encoder.batch);
	segment_writer_submit(s->config.writer, batch);
}

static bool clock_has_moved(const struct segmenter *s, uint64_t offset_ns, uint64_t by_ns)
{
	return (uint64_t)llabs((int64_t)(offset_ns - s->wall_offset_ns)) > by_ns;
}

/* A step forward, or a suspend, leaves a stretch of the wall clock without samples. */
static void follow_wall_clock(struct segmenter *s)
{
	uint64_t offset_ns = perf_clock_wall_offset_ns();
	const struct segment_gap skipped = {
		wall_time_ns(s), s->time_ns + offset_ns,
		"the clock stepped forward, or the host was suspended"
	};

	end_gap(s);
	if (clock_has_moved(s, offset_ns, CLOCK_STEP_NS) && skipped.end_ns > skipped.start_ns)
		segmenter_add_gap(s, &skipped);
	/* Less is the error of reading two clocks, and would part gaps that belong together. */
	if (clock_has_moved(s, offset_ns, NS_PER_MS))
		s->wall_offset_ns = offset_ns;
}

static void begin_segment(struct segmenter *s)
{
	struct segment_info *info = &s->info;

	s->serial++;
	follow_wall_clock(s);
	s->rotate_at_ns = s->config.single_file ? UINT64_MAX : s->time_ns + s->config.rotate_ns;
	s->sync_at_ns = s->time_ns + SYNC_INTERVAL_NS;
	info->n_gaps = 0;
	list_unwritten_gaps(s);
	info->start_ns = wall_time_ns(s);
	info->sealed = false;
	info->samples = info->lost = info->raw_bytes = info->n_build_ids = 0;
	s->committed = (struct segment_progress){ .end_ns = info->start_ns };

	feature_set_clock(&s->features, info->start_ns, s->time_ns);
	file_encoder_begin(&s->encoder, s->config.events, s->config.n_events, &s->features, info);
	set_state(s, SEGMENTER_OPEN);
	write_lost(s);
}

void segmenter_open(struct segmenter *s)
{
	if (segmenter_is_open(s))
		return;
	begin_segment(s);
	submit(s, SEGMENT_COMMIT);
}

/* They are older than any gap that has not been written yet. */
static void take_back_gaps(struct segmenter *s, const struct segment_casualties *casualties)
{
	const struct segment_contents *failed = &casualties->contents;
	const struct segment_gap *gaps = (const void *)failed->gaps.data;
	struct segment_gap own = failure_gap(failed->start_ns, failed->end_ns, casualties->cause);
	struct segment_info newer = s->unwritten;

	s->unwritten = (struct segment_info){};
	for (size_t i = 0; i < failed->gaps.size / sizeof(*gaps); i++)
		segmenter_add_gap(s, &gaps[i]);
	segmenter_add_gap(s, &own);
	for (size_t i = 0; i < newer.n_gaps; i++)
		segmenter_add_gap(s, &newer.gaps[i]);
	segment_info_done(&newer);
}

/* Returns whether there were any. */
static bool count_casualties(struct segmenter *s)
{
	struct segment_casualties casualties;

	if (!segment_writer_take_casualties(s->config.writer, &casualties))
		return false;
	write_off(s, casualties.contents.samples, casualties.contents.lost);
	take_back_gaps(s, &casualties);
	buffer_done(&casualties.contents.gaps);
	if (segmenter_is_open(s) && casualties.contents.serial == s->serial)
		abandon(s, casualties.cause);
	return true;
}

void segmenter_close(struct segmenter *s, const char *gap_cause)
{
	count_casualties(s);
	/* One more try, so that the gap and the loss are on record if the disk has recovered. */
	if (s->state == SEGMENTER_FAILED && !s->config.single_file)
		segmenter_open(s);
	if (segmenter_is_open(s)) {
		end_gap(s);
		list_unwritten_gaps(s);
		write_lost(s);
		s->info.paused = text_equal(gap_cause, GAP_CAUSE_PAUSED);
		submit(s, SEGMENT_SEAL);
	}
	set_state(s, SEGMENTER_CLOSED);
	if (gap_cause)
		begin_gap(s, wall_time_ns(s), gap_cause);
}

void segmenter_finish(struct segmenter *s)
{
	segment_writer_wait(s->config.writer);
	if ((count_casualties(s) || s->unwritten_lost > 0) && !s->config.single_file) {
		segmenter_open(s);
		segmenter_close(s, NULL);
		segment_writer_wait(s->config.writer);
		count_casualties(s);
	}
	s->config.tally->unrecorded = s->unwritten_lost;
}

void segmenter_rotate(struct segmenter *s)
{
	segmenter_close(s, NULL);
	segmenter_open(s);
}

static void watch_disk(struct segmenter *s)
{
	struct segment_writer_status disk;

	count_casualties(s);
	segment_writer_status(s->config.writer, &disk);
	if (s->state == SEGMENTER_OPEN && disk.queued_bytes > MAX_QUEUED_BYTES) {
		begin_gap(s, wall_time_ns(s), "the disk was too slow");
		set_state(s, SEGMENTER_CONGESTED);
	} else if (s->state == SEGMENTER_CONGESTED && disk.queued_bytes < MAX_QUEUED_BYTES / 2) {
		end_gap(s);
		set_state(s, SEGMENTER_OPEN);
		write_lost(s);
	}
}

bool segmenter_make_room(struct segmenter *s)
{
	bool rotates = !s->config.single_file && !s->config.owner_rotates;
	uint64_t limit = rotates ? s->config.rotate_bytes : UINT64_MAX;

	if (s->state != SEGMENTER_OPEN)
		return false;
	if (s->info.raw_bytes >= limit && s->info.samples > 0)
		segmenter_rotate(s);
	else if (s->encoder.batch.size >= BATCH_BYTES)
		submit(s, SEGMENT_COMMIT);
	watch_disk(s);
	if (s->state != SEGMENTER_OPEN)
		return false;
	s->check_at_bytes = MIN(s->info.raw_bytes + CHECK_INTERVAL_BYTES, limit);
	return true;
}

/* A segment has one offset to the wall clock, so a step, or a suspend, needs a new one. */
bool segmenter_wants_rotation(const struct segmenter *s, uint64_t now_ns)
{
	return s->state == SEGMENTER_OPEN && !s->config.single_file &&
	       (now_ns >= s->rotate_at_ns ||
		(s->info.raw_bytes >= s->config.rotate_bytes && s->info.samples > 0) ||
		clock_has_moved(s, perf_clock_wall_offset_ns(), CLOCK_STEP_NS));
}

void segmenter_tick(struct segmenter *s)
{
	watch_disk(s);
	if (s->state == SEGMENTER_FAILED && !s->config.single_file)
		segmenter_open(s);
	else if (s->state != SEGMENTER_OPEN)
		return;
	else if (!s->config.owner_rotates && segmenter_wants_rotation(s, s->time_ns))
		segmenter_rotate(s);
	else if (s->unsynced && s->time_ns >= s->sync_at_ns)
		submit(s, SEGMENT_SYNC);
	else if (s->info.raw_bytes != s->committed.raw_bytes)
		submit(s, SEGMENT_COMMIT);
}
