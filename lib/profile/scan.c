/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/scan.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

#define UNKNOWN_CAUSE "the store holds nothing of this time"
#define UNKNOWN_HOST "[unknown]"
#define RECORDS_PER_PROGRESS 16384
/* Shorter holes are the seams between segments. */
#define HOLE_MIN_NS (250 * NS_PER_MS)
/* A live segment of an idle host can go this long without a commit. */
#define LIVE_LAG_NS NS_PER_MIN

struct open_file {
	int fd;
	struct perfdata_input *input;
	struct perfdata_summary *summary;
	struct perfdata_reader *reader; /* NULL once it has ended */
	struct time_range sampled;
	bool lacks_event;
	uint64_t lost; /* by LOST records, in the range or not */
	uint64_t lost_by_perf; /* by the totals that perf adds at the end */
};

struct scan {
	const struct selection *selection;
	struct source_list list;
	size_t n_opened;
	struct open_file file;
	struct coverage coverage;
	bool trims_waits;
	struct interner hosts; /* by the origin of their sources, or else by name */
	struct interner host_names;
	struct scanned_host *host; /* of the latest file */
	bool ends_paused; /* only a store is sure to have whatever came after */

	scan_progress *progress;
	void *progress_context;
	uint64_t total_bytes, done_bytes, n_records;
};

static void open_file_done(struct open_file *file)
{
	perfdata_reader_free(file->reader);
	perfdata_input_free(file->input);
	closep(&file->fd);
	*file = (struct open_file){ .fd = -1 };
}

static int open_file_init(struct open_file *file, const char *path, struct error *err)
{
	int r;

	file->fd = text_equal(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) :
					   open(path, O_RDONLY | O_CLOEXEC);
	if (file->fd < 0)
		return error_errno(err, "cannot open it");
	r = perfdata_input_new(file->fd, &file->input, err);
	if (r < 0)
		return r;
	file->summary = perfdata_input_summary(file->input);
	return perfdata_reader_new(file->input, &file->reader, err);
}

const struct source *scan_source(const struct scan *scan)
{
	return &scan->list.sources[scan->n_opened - 1];
}

static bool reads_store(const struct scan *scan)
{
	return scan_source(scan)->is_in_series && !scan_source(scan)->origin;
}

static int add_flaw(struct scan *scan, enum flaw_kind kind, struct time_range time, uint64_t count,
		    const char *cause, struct error *err)
{
	const char *host = kind == FLAW_DAMAGE ? NULL : scan->host->name;
	int r = coverage_add_flaw(&scan->coverage, host, kind, time, count, cause);

	return r < 0 ? error_oom(err) : 0;
}

static int note_damage(struct scan *scan, struct error *damage, struct error *err)
{
	if (damage->code == -ENOMEM)
		return error_oom(err);
	error_prefix(damage, "%s", scan_path(scan));
	return add_flaw(scan, FLAW_DAMAGE, (struct time_range){}, 0, damage->message, err);
}

/* Calls the time up to ns a gap, if nothing else has accounted for it. */
static int explain_up_to(struct scan *scan, uint64_t ns, uint64_t tolerance_ns, const char *cause,
			 struct error *err)
{
	struct time_range hole = time_range_intersect(
		(struct time_range){ scan->host->explained_ns, ns }, scan->selection->range);
	bool reported = scan->host->is_in_series && scan->host->explained_ns > 0;

	scan->host->explained_ns = MAX(scan->host->explained_ns, ns);
	if (!reported || time_range_length(hole) < tolerance_ns)
		return 0;
	return add_flaw(scan, FLAW_GAP, hole, 0, cause, err);
}

/* Notes the gaps that a file lists. Takes those that lie within its own time off that time. */
static int note_gaps(struct scan *scan, const struct segment_info *info, struct time_range own,
		     struct error *err)
{
	uint64_t left_ns = time_range_length(own);
	int r = 0;

	for (size_t i = 0; r == 0 && i < info->n_gaps; i++) {
		const struct segment_gap *known = &info->gaps[i];
		struct time_range gap =
			time_range_intersect((struct time_range){ known->start_ns, known->end_ns },
					     scan->selection->range);
		struct time_range idle = time_range_intersect(gap, own);

		if (time_range_length(gap) == 0)
			continue;
		if (gap.start_ns < info->start_ns) {
			r = explain_up_to(scan, gap.start_ns, HOLE_MIN_NS, UNKNOWN_CAUSE, err);
			scan->host->explained_ns = MAX(scan->host->explained_ns, gap.end_ns);
		}
		idle.end_ns = idle.start_ns + MIN(time_range_length(idle), left_ns);
		left_ns -= time_range_length(idle);
		if (coverage_remove_time(&scan->coverage, idle) < 0)
			return error_oom(err);
		r = r ?: add_flaw(scan, FLAW_GAP, gap, 0, known->cause, err);
	}
	return r;
}

static struct time_range recorded_time(const struct scan *scan, bool damaged)
{
	const struct perfdata_summary *summary = scan->file.summary;
	struct time_range time = scan->file.sampled;

	if (!summary->has_info)
		return time;
	time.start_ns = MIN(time.end_ns ? time.start_ns : UINT64_MAX, summary->info.start_ns);
	if (!damaged && summary->info.sealed)
		time.end_ns = MAX(time.end_ns, summary->info.end_ns);
	else if (!damaged && reads_store(scan))
		time.end_ns = MAX(time.end_ns, scan_source(scan)->modified_ns);
	return time;
}

static int finish_file(struct scan *scan, bool damaged, struct error *err)
{
	struct open_file *file = &scan->file;
	struct time_range whole = recorded_time(scan, damaged);
	struct time_range time = time_range_intersect(whole, scan->selection->range);
	struct time_range counted = file->lacks_event ? (struct time_range){} : time;
	int r;

	perfdata_reader_free(take_ptr(file->reader));
	scan->coverage.n_files++;
	scan->host->ends_live = !file->summary->info.sealed;
	if (coverage_add_time(&scan->coverage, counted) < 0)
		return error_oom(err);
	if (counted.end_ns > counted.start_ns)
		time_range_extend(&scan->host->span, counted);
	r = note_gaps(scan, &file->summary->info, counted, err);
	r = r ?: explain_up_to(scan, whole.start_ns, HOLE_MIN_NS, UNKNOWN_CAUSE, err);
	scan->host->explained_ns = MAX(scan->host->explained_ns, whole.end_ns);
	if (r == 0 && file->lacks_event && file->summary->has_wall_clock &&
	    time_range_length(time) > 0)
		r = add_flaw(scan, FLAW_GAP, time, 0, "only other events were recorded", err);
	if (r == 0 && file->lost_by_perf > file->lost)
		r = add_flaw(scan, FLAW_LOSS, (struct time_range){},
			     file->lost_by_perf - file->lost, NULL, err);
	return r;
}

/* Accounts for the part of the range that lies after the host's last file. */
static int finish_host(struct scan *scan, struct error *err)
{
	_cleanup_(open_file_done) struct open_file following = { .fd = -1 };
	uint64_t end_ns = MIN(scan->selection->range.end_ns, clock_now_ns(CLOCK_REALTIME));
	bool live = scan->host->ends_live && !scan->list.following;
	bool paused = scan->ends_paused && !scan->list.following;
	int r = 0;

	if (time_range_is_all(scan->selection->range) || scan->host->explained_ns >= end_ns)
		return 0;
	if (scan->list.following && open_file_init(&following, scan->list.following, NULL) == 0)
		r = note_gaps(scan, &following.summary->info, (struct time_range){}, err);
	return r     ?:
		       explain_up_to(scan, end_ns, live ? LIVE_LAG_NS : HOLE_MIN_NS,
				     paused ? GAP_CAUSE_PAUSED : UNKNOWN_CAUSE, err);
}

static int enter_host(struct scan *scan, const char *origin, const char *name, bool is_in_series,
		      struct error *err)
{
	struct scanned_host *host =
		interned_value(interner_add(&scan->hosts, origin, strlen(origin)));

	if (host && !host->name)
		*host = (struct scanned_host){
			.name = interner_add_text(&scan->host_names, name),
			.explained_ns = scan->selection->range.start_ns,
			.is_in_series = is_in_series,
		};
	if (!host || !host->name)
		return error_oom(err);
	scan->coverage.n_hosts = scan->host_names.count;
	scan->host = host;
	return 0;
}

static int finish_range(struct scan *scan, struct error *err)
{
	/* A range within a store's gap has no file, and still a cause. */
	bool is_all_gap = !scan->host && !scan->selection->host &&
			  (scan->list.count == 0 || reads_store(scan));
	int r = is_all_gap ? enter_host(scan, "", UNKNOWN_HOST, true, err) : 0;

	for (size_t i = 0; r == 0 && i < scan->hosts.count; i++) {
		scan->host = interned_value(scan->hosts.items[i]);
		r = finish_host(scan, err);
	}
	coverage_finish(&scan->coverage);
	return r;
}

/* Returns 1 if the file is of a selected host. A store is of one host, whatever its names were. */
static int check_host(struct scan *scan, struct error *err)
{
	_cleanup_(buffer_done) struct buffer feature = {};
	const struct source *source = scan_source(scan);
	const char *name =
		source->host ?:
			perfdata_input_text(scan->file.input, PERFDATA_FEATURE_HOSTNAME, &feature) ?:
			UNKNOWN_HOST;

	if (!selection_has_host(scan->selection, name))
		return 0;
	return enter_host(scan, reads_store(scan) ? "" : source->origin ?: name, name,
			  source->is_in_series, err) ?: 1;
}

static void report_progress(const struct scan *scan, uint64_t file_offset)
{
	if (scan->progress && scan->total_bytes > 0)
		scan->progress(
			MIN(1.0, (double)(scan->done_bytes + file_offset) / scan->total_bytes),
			scan->progress_context);
}

static int check_clock(struct scan *scan, struct error *err)
{
	if (scan->file.summary->has_wall_clock)
		return 0;
	scan->coverage.lacks_wall_clock = true;
	if (time_range_is_all(scan->selection->range))
		return 0;
	error_say(err, -EINVAL, "%s does not tell the time of day", scan_path(scan));
	error_remedy(err, "leave out --since and --until, or record with \"perf record -k mono\"");
	return -EINVAL;
}

/* Returns 1 if the next file is open, 0 if it is to be passed over. */
static int open_next(struct scan *scan, struct error *err)
{
	const struct segment_info *info;
	struct error damage = {};
	int r;

	if (scan->n_opened++ > 0)
		scan->done_bytes += scan->list.sources[scan->n_opened - 2].size_bytes;
	report_progress(scan, 0);

	if (open_file_init(&scan->file, scan_source(scan)->path, &damage) < 0) {
		if (damage.code == -ENOENT && scan_source(scan)->is_in_series)
			return 0; /* retention was quicker; it shows as a gap */
		if (scan->list.count > 1 && damage.code != -EACCES)
			return note_damage(scan, &damage, err);
		return error_say(err, damage.code, "%s: %s", scan_path(scan), damage.message);
	}
	info = &scan->file.summary->info;
	scan->ends_paused = info->paused && reads_store(scan);
	if (info->sealed && info->end_ns < scan->selection->range.start_ns)
		return 0;
	r = check_host(scan, err);
	return r <= 0 ? r : check_clock(scan, err) ?: 1;
}

int scan_next_file(struct scan *scan, struct perfdata_input **ret, struct error *err)
{
	int r = scan->file.reader ? finish_file(scan, false, err) : 0;

	while (r == 0) {
		open_file_done(&scan->file);
		if (scan->n_opened == scan->list.count)
			return finish_range(scan, err);
		r = open_next(scan, err);
	}
	if (r > 0)
		*ret = scan->file.input;
	return r;
}

/* Returns whether the record is to be passed on. */
static int note_shortfall(struct scan *scan, const struct decoded_record *record, uint64_t time_ns,
			  struct error *err)
{
	struct cursor body = record_body(record->header);
	uint32_t type = record->header->type;
	enum flaw_kind kind = type == PERF_RECORD_THROTTLE ? FLAW_THROTTLE : FLAW_LOSS;
	uint64_t count;

	if (type == PERF_RECORD_LOST)
		cursor_u64(&body); /* the id */
	count = type == PERF_RECORD_THROTTLE ? 1 : cursor_u64(&body);
	if (type == PERF_RECORD_LOST_SAMPLES && record->time_ns == 0) {
		scan->file.lost_by_perf += count;
		return 0;
	}
	if (type == PERF_RECORD_LOST)
		scan->file.lost += count;
	if (count == 0 || !time_range_has(scan->selection->range, time_ns))
		return 0;
	return add_flaw(scan, kind, (struct time_range){ time_ns, time_ns }, count, NULL, err) ?: 1;
}

static bool trim_wait(const struct scan *scan, struct decoded_record *wait, uint64_t *time_ns)
{
	/* A wait holds the moment of its sample, as a range holds its start. */
	struct time_range overlap = time_range_intersect(
		(struct time_range){ scan_sample_start_ns(wait, *time_ns) + 1, *time_ns + 1 },
		scan->selection->range);

	wait->period = time_range_length(overlap);
	*time_ns = overlap.end_ns - 1;
	return wait->period > 0;
}

static int admit(struct scan *scan, struct decoded_record *record, uint64_t *time_ns,
		 struct error *err)
{
	switch (record->header->type) {
	case PERF_RECORD_SAMPLE:
		time_range_extend(&scan->file.sampled,
				  (struct time_range){ *time_ns, *time_ns + 1 });
		if (unlikely(scan->trims_waits && recorded_event_is_off_cpu(record->event)))
			return trim_wait(scan, record, time_ns);
		return time_range_has(scan->selection->range, *time_ns);
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
	case PERF_RECORD_THROTTLE:
		return note_shortfall(scan, record, *time_ns, err);
	default:
		return 1;
	}
}

int scan_next_record(struct scan *scan, struct decoded_record *ret, uint64_t *ret_time_ns,
		     struct error *err)
{
	struct open_file *file = &scan->file;
	struct error damage;
	int r = 0;

	while (r == 0 && file->reader) {
		r = perfdata_reader_next(file->reader, ret, &damage);
		if (r < 0)
			return note_damage(scan, &damage, err) ?: finish_file(scan, true, err);
		if (r == 0)
			return finish_file(scan, false, err);
		if (++scan->n_records % RECORDS_PER_PROGRESS == 0)
			report_progress(scan, perfdata_input_offset(file->input));
		*ret_time_ns = ret->time_ns + file->summary->wall_offset_ns;
		r = admit(scan, ret, ret_time_ns, err);
	}
	return r;
}

int scan_new(const struct selection *selection, struct scan **ret, struct error *err)
{
	_cleanup_(scan_freep) struct scan *scan = malloc(sizeof(*scan));
	int r;

	if (!scan)
		return error_oom(err);
	*scan = (struct scan){
		.selection = selection,
		.file.fd = -1,
		.hosts.value_size = sizeof(struct scanned_host),
	};
	r = source_list_init(selection, &scan->list, err);
	if (r < 0)
		return r;
	for (size_t i = 0; i < scan->list.count; i++)
		scan->total_bytes += scan->list.sources[i].size_bytes;
	*ret = take_ptr(scan);
	return 0;
}

void scan_free(struct scan *scan)
{
	if (!scan)
		return;
	open_file_done(&scan->file);
	source_list_done(&scan->list);
	coverage_done(&scan->coverage);
	interner_done(&scan->hosts);
	interner_done(&scan->host_names);
	free(scan);
}

void scan_watch(struct scan *scan, scan_progress *progress, void *context)
{
	scan->progress = progress;
	scan->progress_context = context;
}

void scan_trim_waits(struct scan *scan)
{
	scan->trims_waits = !time_range_is_all(scan->selection->range);
}

void scan_note_missing_event(struct scan *scan)
{
	scan->file.lacks_event = true;
}

const char *scan_path(const struct scan *scan)
{
	const char *path = scan_source(scan)->path;

	return text_equal(path, "-") ? "standard input" : path;
}

const struct scanned_host *scan_host(const struct scan *scan)
{
	return scan->host;
}

size_t scan_n_opened(const struct scan *scan)
{
	return scan->n_opened;
}

const struct selection *scan_selection(const struct scan *scan)
{
	return scan->selection;
}

const struct source_list *scan_sources(const struct scan *scan)
{
	return &scan->list;
}

const struct coverage *scan_coverage(const struct scan *scan)
{
	return &scan->coverage;
}
