/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/extract.h"

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "perfdata/file_encoder.h"
#include "profile/extract_plan.h"
#include "store/cache_layout.h"
#include "symbols/kallsyms.h"

/* perf sorts two of these at a time. */
#define ROUND_BYTES (2 * MIB)

struct extractor {
	struct extract *extract;
	struct scan *scan;
	struct sample_picker *picker;
	struct frame_table *frames;

	struct extract_plan plan;
	size_t planned_sources; /* the plan holds for the scan's sources before this one */
	struct file_encoder encoder;
	struct extracted_file file; /* being written, if it has a descriptor */
	const struct scanned_host *host; /* of that file */
	uint64_t round_bytes;

	uint64_t *ids; /* in the merged file, of the events of the file being read */
	size_t n_ids, ids_capacity;
};

const char *temporary_directory(void)
{
	const char *directory = getenv("TMPDIR");

	return directory && *directory ? directory : "/var/tmp";
}

static int open_temporary(struct error *err)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/perfkeep-XXXXXX", temporary_directory());
	fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0)
		return error_errno(err, "cannot create a file in %s", temporary_directory());
	unlink(path);
	return fd;
}

static int write_batch(struct extractor *x, bool is_last, struct error *err)
{
	struct file_batch batch;
	int r = is_last ? file_encoder_seal(&x->encoder, &x->plan.info, &batch) :
			  file_encoder_commit(&x->encoder, &batch);

	if (r < 0)
		return error_oom(err);
	r = file_write_all(x->file.fd, batch.bytes.data, batch.bytes.size);
	x->file.size_bytes += batch.bytes.size;
	x->round_bytes = 0;
	buffer_done(&batch.bytes);
	if (r == 0 && is_last &&
	    pwrite(x->file.fd, &batch.data_size, sizeof(batch.data_size), FILE_DATA_SIZE_OFFSET) <
		    0)
		r = negative_errno();
	if (r < 0) {
		error_set(err, r, "cannot write a file in %s", temporary_directory());
		error_remedy(err, "$TMPDIR chooses another place");
	}
	return r;
}

/* A source that cannot be read is left to the scan, which reports it. */
static int plan_source(struct extractor *x, const struct source *source, struct error *err)
{
	_cleanup_(perfdata_input_freep) struct perfdata_input *input = NULL;
	_cleanup_close_ int fd = -1;
	const char *origin = scan_source(x->scan)->origin;

	/* Containers share their machine's boot, but not its symbols. */
	if (source->origin && origin && source->origin != origin)
		return 0;
	/* A pipe cannot be read twice. */
	if (source->size_bytes == 0 || text_equal(source->path, "-"))
		return x->plan.from_perfkeep && source->is_in_series;
	fd = open(source->path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || perfdata_input_new(fd, &input, NULL) < 0)
		return 1;
	return extract_plan_add(&x->plan, input, err);
}

/* The header lists all events, so it takes a look at the files to come. */
static int begin_output(struct extractor *x, struct perfdata_input *input, struct error *err)
{
	const struct source_list *list = scan_sources(x->scan);
	_cleanup_free_ struct stored_event *events = NULL;
	int r = extract_plan_add(&x->plan, input, err);

	x->planned_sources = scan_n_opened(x->scan);
	while (r > 0 && x->planned_sources < list->count &&
	       (r = plan_source(x, &list->sources[x->planned_sources], err)) > 0)
		x->planned_sources++;
	if (r < 0)
		return r;

	events = calloc(x->plan.events.count, sizeof(*events));
	if (!events)
		return error_oom(err);
	for (size_t i = 0; i < x->plan.events.count; i++)
		events[i] = (struct stored_event){ .name = x->plan.events.events[i]->name,
						   .attr = x->plan.events.events[i]->attr };
	x->plan.info.start_ns = perfdata_input_summary(input)->info.start_ns;
	file_encoder_begin(&x->encoder, events, x->plan.events.count, &x->plan.features,
			   &x->plan.info);
	x->host = scan_host(x->scan);
	x->file = (struct extracted_file){
		.fd = open_temporary(err),
		.host = frame_table_text(x->frames, x->host->name),
	};
	return MIN(x->file.fd, 0);
}

static int describe_time(struct extractor *x)
{
	const struct coverage *coverage = scan_coverage(x->scan);
	struct segment_info *info = &x->plan.info;
	int r = 0;

	info->start_ns = MAX(info->start_ns, x->host->span.start_ns);
	info->end_ns = x->host->span.end_ns;
	x->file.span = (struct time_range){ info->start_ns, info->end_ns };
	for (size_t i = 0; r == 0 && i < coverage->n_flaws; i++) {
		const struct flaw *flaw = &coverage->flaws[i];
		struct time_range time = time_range_intersect(flaw->time, x->file.span);
		struct segment_gap gap = { .start_ns = time.start_ns, .end_ns = time.end_ns };

		if (flaw->kind != FLAW_GAP || flaw->host != x->host->name ||
		    time_range_length(time) == 0)
			continue;
		snprintf(gap.cause, sizeof(gap.cause), "%s", flaw->cause);
		r = segment_info_add_gap(info, &gap);
	}
	return r;
}

static int finish_output(struct extractor *x, struct error *err)
{
	struct extract *extract = x->extract;

	if (x->file.fd >= 0 && x->file.samples > 0) {
		int r = array_reserve(extract->files, extract->capacity, extract->count + 1);

		r = r ?: describe_time(x);
		r = r < 0 ? error_oom(err) : write_batch(x, true, err);
		if (r < 0)
			return r;
		extract->files[extract->count++] = x->file;
		x->file.fd = -1;
	}
	closep(&x->file.fd);
	extract_plan_done(&x->plan);
	return 0;
}

static int begin_input(struct extractor *x, struct perfdata_input *input, struct error *err)
{
	const struct event_table *events = &perfdata_input_summary(input)->events;
	int r = 0;

	if (scan_n_opened(x->scan) > x->planned_sources)
		r = finish_output(x, err) ?: begin_output(x, input, err);
	else if (!x->plan.from_perfkeep)
		/* perf acts at once on the timeless records to come. Two rounds empty its queue. */
		for (int i = 0; r == 0 && i < 2; i++)
			r = write_batch(x, false, err);
	if (r < 0)
		return r;

	if (array_reserve(x->ids, x->ids_capacity, events->count) < 0)
		return error_oom(err);
	for (x->n_ids = 0; x->n_ids < events->count; x->n_ids++)
		x->ids[x->n_ids] = extract_plan_event_id(&x->plan, events->events[x->n_ids]);
	return sample_picker_begin_file(x->picker, input, err);
}

static int copy_record(struct extractor *x, const struct decoded_record *record, struct error *err)
{
	size_t size = record->header->size;
	char *copy = compressor_next(&x->encoder.records);
	uint64_t id = 1;

	if (record->event)
		id = record->event->index < x->n_ids ? x->ids[record->event->index] : 0;
	if (id == 0 || size % sizeof(uint64_t) != 0)
		return error_say(err, -EBADMSG, "a record of type %u is damaged",
				 record->header->type);
	memcpy(copy, record->header, size);
	if (record->id_offset)
		memcpy(copy + record->id_offset, &id, sizeof(id));
	if (record->header->type == PERF_RECORD_LOST) {
		struct cursor body = record_body(record->header);

		cursor_u64(&body);
		x->plan.info.lost += cursor_u64(&body);
		memcpy(copy + sizeof(*record->header), &id, sizeof(id));
	}
	compressor_add(&x->encoder.records, size);
	x->plan.info.raw_bytes += size;
	x->round_bytes += size;
	return x->round_bytes >= ROUND_BYTES ? write_batch(x, false, err) : 0;
}

static int copy_sample(struct extractor *x, const struct decoded_record *record, struct error *err)
{
	const struct recorded_host *host = sample_picker_host(x->picker);
	struct stack stack;

	if (x->extract->find_symbols &&
	    stack_namer_name(sample_picker_namer(x->picker), record, false, &stack) < 0)
		return error_oom(err);
	if (host->kernel && (host->kernel->symbols || !x->file.kernel)) {
		x->file.kernel = host->kernel;
		x->file.kernel_id = host->kernel_id;
	}
	x->file.archive = x->file.archive ?: host->archive;
	x->file.samples++;
	x->plan.info.samples += !recorded_event_is_counter(record->event);
	return copy_record(x, record, err);
}

/* What precedes the range stays, since it tells who runs what. */
static bool describes_range(const struct extractor *x, const struct decoded_record *record,
			    uint64_t time_ns)
{
	uint32_t type = record->header->type;

	if (type >= PERFDATA_RECORD_ATTR)
		return type == PERFDATA_RECORD_BUILD_ID;
	return type != PERF_RECORD_SAMPLE &&
	       (record->time_ns == 0 || time_ns < scan_selection(x->scan)->range.end_ns);
}

static int copy_input(struct extractor *x, struct error *err)
{
	struct decoded_record record;
	struct sample sample;
	uint64_t time_ns;
	int r = 0;

	while (r == 0 && (r = scan_next_record(x->scan, &record, &time_ns, err)) > 0) {
		r = sample_picker_feed(x->picker, &record, time_ns, &sample, err);
		if (r > 0)
			r = copy_sample(x, &record, err);
		else if (r == 0 && describes_range(x, &record, time_ns))
			r = copy_record(x, &record, err);
	}
	return r;
}

static void extractor_done(struct extractor *x)
{
	sample_picker_free(x->picker);
	extract_plan_done(&x->plan);
	file_encoder_done(&x->encoder);
	closep(&x->file.fd);
	free(x->ids);
}

int extract_run(struct extract *extract, struct scan *scan, struct frame_table *frames,
		struct error *err)
{
	_cleanup_(extractor_done) struct extractor x = { extract, scan, .frames = frames,
							 .file.fd = -1 };
	struct perfdata_input *input;
	int r = file_encoder_init(&x.encoder, extract->compress ? COMPRESSOR_LEVEL_DEFAULT :
								  COMPRESSOR_LEVEL_NONE);

	r = r < 0 ? error_oom(err) : sample_picker_new(scan, frames, ALL_EVENTS, &x.picker, err);
	while (r == 0 && (r = scan_next_file(scan, &input, err)) > 0) {
		r = begin_input(&x, input, err) ?: copy_input(&x, err);
		if (r < 0)
			error_prefix(err, "%s", scan_path(scan));
	}
	return r ?: finish_output(&x, err) ?: sample_picker_check(x.picker, err);
}

void extract_done(struct extract *extract)
{
	for (size_t i = 0; i < extract->count; i++)
		closep(&extract->files[i].fd);
	free(take_ptr(extract->files));
	extract->count = extract->capacity = 0;
}

bool extracted_file_kallsyms(const struct extracted_file *file, char ret[static PATH_MAX])
{
	const struct binary *kernel = file->kernel;

	if (!kernel || !kernel->symbols)
		return false;
	if (!kernel->archive)
		return snprintf(ret, PATH_MAX, KALLSYMS_PATH) > 0;
	return cache_entry_path(kernel->archive, &kernel->id, CACHE_KALLSYMS, ret) == 0 &&
	       access(ret, R_OK) == 0;
}
