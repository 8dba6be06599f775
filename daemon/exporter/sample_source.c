/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "sample_source.h"

/* Unless the fault is the host's, it is the file's, and trying again is of no use. */
static int blame(struct error *err)
{
	static const int passing[] = { -ENOENT, -ENOMEM, -EMFILE, -ENFILE, -EACCES, -EIO };

	for (size_t i = 0; i < ARRAY_SIZE(passing); i++)
		if (err->code == passing[i])
			return err->code;
	return err->code = -EBADMSG;
}

static int step(struct sample_source *source, struct error *err)
{
	uint64_t time_ns;
	int r;

	while ((r = scan_next_record(source->scan, &source->record, &time_ns, err)) > 0) {
		source->n_records++;
		r = sample_picker_feed(source->picker, &source->record, time_ns, &source->sample,
				       err);
		if (r < 0 || (r > 0 && !recorded_event_is_counter(source->record.event)))
			break;
	}
	source->at_end = r == 0;
	return r < 0 ? blame(err) : 0;
}

static int open_segment(struct sample_source *source, struct frame_table *frames, struct error *err)
{
	const struct segment_info *info;
	struct perfdata_input *input = NULL;
	int r = scan_new(&source->selection, &source->scan, err);

	r = r ?: sample_picker_new(source->scan, frames, ALL_EVENTS, &source->picker, err);
	r = r ?: scan_next_file(source->scan, &input, err);
	if (r <= 0)
		return r ?: error_say(err, -EBADMSG, "%s is empty", source->selection.files[0]);
	info = &perfdata_input_summary(input)->info;
	source->time = (struct time_range){ info->start_ns ?: UINT64_MAX, info->end_ns };
	return sample_picker_begin_file(source->picker, input, err);
}

int sample_source_init(struct sample_source *source, const struct parcel *parcel, const char *event,
		       uint64_t position, struct frame_table *frames, struct error *err)
{
	int r = 0;

	source->selection = SELECTION_ALL;
	source->selection.files = &parcel->path;
	source->selection.n_files = 1;
	source->selection.event = text_equal(event, "all") ? NULL : event;
	source->at_start = position == 0;
	if (open_segment(source, frames, err) < 0)
		return blame(err);
	while (r == 0 && source->n_records <= position && !source->at_end)
		r = step(source, err);
	return r;
}

void sample_source_done(struct sample_source *source)
{
	sample_picker_free(source->picker);
	scan_free(source->scan);
}

int sample_source_fill(struct sample_source *source, struct batch *batch, uint64_t max_bytes,
		       uint64_t series_bytes, struct error *err)
{
	while (!source->at_end) {
		int r = batch_add(batch, &source->sample, sample_picker_namer(source->picker),
				  max_bytes, series_bytes);

		if (r == 0)
			break;
		r = r < 0 ? error_oom(err) : step(source, err);
		if (r < 0)
			return r;
	}
	/* The time in which nothing ran belongs to the profile too. */
	if (source->at_start)
		batch->time.start_ns = MIN(batch->time.start_ns, source->time.start_ns);
	if (source->at_end)
		batch->time.end_ns = MAX(batch->time.end_ns, source->time.end_ns);
	source->at_start = false;
	return 0;
}

int sample_source_check(const struct sample_source *source, struct error *err)
{
	const struct coverage *coverage = scan_coverage(source->scan);

	for (size_t i = 0; i < coverage->n_flaws; i++)
		if (coverage->flaws[i].kind == FLAW_DAMAGE)
			return error_say(err, -EBADMSG, "%s", coverage->flaws[i].cause);
	return 0;
}
