/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/samples.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/error.h"
#include "base/quantity.h"
#include "base/text.h"
#include "profile/cgroup_path.h"

#define THREAD_NAME_MAX 15 /* the kernel cuts longer ones */

struct sample_picker {
	struct scan *scan;
	const struct selection *selection;
	enum default_events default_events;
	struct recorded_host host;
	struct stack_namer *namer;
	const char *unknown, *host_name;

	struct interner tallies; /* by the event's name */
	struct event_tally **file_tallies; /* by the event's index in the file */
	size_t n_file_tallies, file_tallies_capacity;
	const char *first_event;
	bool wants_wall_time;
	const struct recorded_event *wall_clock; /* the file's, if it has off-CPU time too */

	uint64_t n_selected, n_of_event, n_with_cgroup;
};

int sample_picker_new(struct scan *scan, struct frame_table *frames, enum default_events events,
		      struct sample_picker **ret, struct error *err)
{
	_cleanup_(sample_picker_freep) struct sample_picker *picker = malloc(sizeof(*picker));

	if (!picker)
		return error_oom(err);
	*picker = (struct sample_picker){
		.scan = scan,
		.selection = scan_selection(scan),
		.default_events = events,
		.wants_wall_time = text_equal(scan_selection(scan)->event, SELECTION_WALL_TIME),
		.host.frames = frames,
		.unknown = frame_table_get(frames, FRAME_UNKNOWN)->function,
		.tallies.value_size = sizeof(struct event_tally),
	};
	picker->namer = stack_namer_new(&picker->host);
	if (!picker->namer)
		return error_oom(err);
	*ret = take_ptr(picker);
	return 0;
}

void sample_picker_free(struct sample_picker *picker)
{
	if (!picker)
		return;
	stack_namer_free(picker->namer);
	recorded_host_done(&picker->host);
	interner_done(&picker->tallies);
	free(picker->file_tallies);
	free(picker);
}

struct stack_namer *sample_picker_namer(struct sample_picker *picker)
{
	return picker->namer;
}

const struct recorded_host *sample_picker_host(const struct sample_picker *picker)
{
	return &picker->host;
}

/* "cycles" stands for "cycles:ppp" and "cycles/period=9/", but "sched" not for "sched:wakeup". */
static bool event_matches(const char *name, const char *wanted)
{
	const char *rest = text_after(name, wanted);

	return rest && (*rest == '\0' || (*rest == '/' && strchr(rest, '=')) ||
			(*rest == ':' && rest[1 + strspn(rest + 1, "ukhIGHpPSDWeb")] == '\0'));
}

bool event_names_agree(const char *a, const char *b)
{
	return event_matches(a, b) || event_matches(b, a);
}

static bool passes_over(const struct sample_picker *picker, const struct recorded_event *event)
{
	return picker->default_events != ALL_EVENTS && recorded_event_is_counter(event);
}

static bool wants_event(const struct sample_picker *picker, const struct recorded_event *event)
{
	const char *wanted = picker->selection->event;

	if (picker->wants_wall_time)
		return picker->wall_clock &&
		       (event == picker->wall_clock || recorded_event_is_off_cpu(event));
	if (picker->default_events == ALL_EVENTS)
		return !wanted || event_matches(event->name, wanted);
	return wanted ? event_matches(event->name, wanted) :
			text_equal(event->name, picker->first_event);
}

static bool has_wanted_event(const struct sample_picker *picker, const struct event_table *events)
{
	for (size_t i = 0; i < events->count; i++)
		if (!passes_over(picker, events->events[i]) &&
		    wants_event(picker, events->events[i]))
			return true;
	return false;
}

static const struct recorded_event *find_wall_clock(const struct event_table *events)
{
	const struct recorded_event *clock = NULL;
	bool has_off_cpu = false;

	for (size_t i = 0; i < events->count; i++) {
		const struct recorded_event *event = events->events[i];

		if (!clock && recorded_event_is_clock(event) && !recorded_event_is_counter(event))
			clock = event;
		has_off_cpu |= recorded_event_is_off_cpu(event);
	}
	return has_off_cpu ? clock : NULL;
}

int sample_picker_begin_file(struct sample_picker *picker, struct perfdata_input *input,
			     struct error *err)
{
	const struct event_table *events = &perfdata_input_summary(input)->events;

	picker->n_file_tallies = 0;
	picker->wall_clock = find_wall_clock(events);
	for (size_t i = 0; !picker->first_event && i < events->count; i++) {
		const struct recorded_event *event = events->events[i];
		bool is_dummy = event->attr.type == PERF_TYPE_SOFTWARE &&
				event->attr.config == PERF_COUNT_SW_DUMMY;

		if (!is_dummy && !recorded_event_is_counter(event))
			picker->first_event = frame_table_text(picker->host.frames, event->name);
	}
	if (!has_wanted_event(picker, events))
		scan_note_missing_event(picker->scan);
	picker->host_name = frame_table_text(picker->host.frames, scan_host(picker->scan)->name);
	return recorded_host_begin(&picker->host, input, scan_source(picker->scan)->symbols, err);
}

/* Returns NULL when out of memory. */
static struct event_tally *tally_of(struct sample_picker *picker,
				    const struct recorded_event *event)
{
	struct event_tally *tally;

	if (likely(event->index < picker->n_file_tallies && picker->file_tallies[event->index]))
		return picker->file_tallies[event->index];

	tally = interned_value(interner_add(&picker->tallies, event->name, strlen(event->name)));
	if (!tally || array_reserve(picker->file_tallies, picker->file_tallies_capacity,
				    event->index + 1) < 0)
		return NULL;
	tally->name = frame_table_text(picker->host.frames, event->name);
	tally->selected = wants_event(picker, event);
	while (picker->n_file_tallies <= event->index)
		picker->file_tallies[picker->n_file_tallies++] = NULL;
	return picker->file_tallies[event->index] = tally;
}

static bool name_matches(const char *name, const char *pattern)
{
	return text_equal(name, pattern) || fnmatch(pattern, name, 0) == 0 ||
	       (strlen(name) == THREAD_NAME_MAX && text_after(pattern, name));
}

static bool owner_matches(const struct selection *selection, const struct sample *sample)
{
	bool pid_matches = selection->n_pids == 0;

	for (size_t i = 0; i < selection->n_pids; i++)
		pid_matches |= selection->pids[i] == sample->record->pid;
	if (!pid_matches || ((selection->unit || selection->cgroup) && !sample->cgroup))
		return false;
	return (!selection->comm || name_matches(sample->thread, selection->comm) ||
		name_matches(sample->process, selection->comm)) &&
	       (!selection->unit || cgroup_in_unit(sample->cgroup, selection->unit)) &&
	       (!selection->cgroup || cgroup_is_within(sample->cgroup, selection->cgroup));
}

static void find_owner(const struct sample_picker *picker, struct sample *sample)
{
	const struct decoded_record *record = sample->record;
	const struct recorded_thread *thread = recorded_host_thread(&picker->host, record->tid);
	const struct recorded_thread *leader =
		record->pid == record->tid ? thread :
					     recorded_host_thread(&picker->host, record->pid);

	sample->thread = thread && thread->name ? thread->name : picker->unknown;
	sample->process = leader && leader->name ? leader->name : sample->thread;
	sample->cgroup =
		record->cgroup_id ? recorded_host_cgroup(&picker->host, record->cgroup_id) : NULL;
}

int sample_picker_feed(struct sample_picker *picker, const struct decoded_record *record,
		       uint64_t time_ns, struct sample *ret, struct error *err)
{
	enum context wanted = picker->selection->context;
	struct event_tally *tally;
	int context;

	if (record->header->type != PERF_RECORD_SAMPLE)
		return recorded_host_apply(&picker->host, record->header, err);
	if (passes_over(picker, record->event))
		return 0;
	tally = tally_of(picker, record->event);
	if (!tally)
		return error_oom(err);
	tally->samples++;
	if (!tally->selected)
		return 0;

	*ret = (struct sample){ .record = record, .time_ns = time_ns, .host = picker->host_name };
	ret->is_wall_time = picker->wants_wall_time;
	find_owner(picker, ret);
	picker->n_of_event++;
	picker->n_with_cgroup += ret->cgroup != NULL;
	if (!owner_matches(picker->selection, ret))
		return 0;
	context = wanted == CONTEXT_ANY ? CONTEXT_ANY : stack_namer_context(picker->namer, record);
	if (context < 0)
		return error_oom(err);
	picker->n_selected += context == (int)wanted;
	return context == (int)wanted;
}

const struct event_tally *sample_picker_tally(const struct sample_picker *picker, size_t index)
{
	return index < picker->tallies.count ? interned_value(picker->tallies.items[index]) : NULL;
}

static void describe_tallies(const struct sample_picker *picker, struct error *err)
{
	const struct event_tally *tally;
	char text[sizeof(err->remedy)];
	size_t length = 0;

	for (size_t i = 0; length < sizeof(text) && (tally = sample_picker_tally(picker, i)); i++)
		length += snprintf(text + length, sizeof(text) - length,
				   "%s%" PRIu64 " samples of %s", i ? ", " : "", tally->samples,
				   tally->name);
	error_remedy(err, "that time holds %s%s", text,
		     picker->n_of_event ? "; \"top --by process\" shows whose they are" :
					  "; choose with --event");
}

int sample_picker_check(const struct sample_picker *picker, struct error *err)
{
	const struct selection *selection = picker->selection;

	if (picker->n_selected > 0)
		return 0;
	error_say(err, -ENODATA, "the selection has no samples");
	if (picker->n_of_event > 0 && picker->n_with_cgroup == 0 &&
	    (selection->unit || selection->cgroup))
		error_remedy(err, "the recording does not tell cgroups; perf needs --all-cgroups");
	else if (picker->n_of_event == 0 && picker->tallies.count > 0 && picker->wants_wall_time)
		error_remedy(err, "--wall needs a recording of cpu-clock with --off-cpu");
	else if (picker->tallies.count > 0)
		describe_tallies(picker, err);
	else if (selection->host && !scan_host(picker->scan))
		error_remedy(err, "none is of that host; \"top --by host\" shows whose they are");
	else if (selection->n_files == 0)
		store_describe_history(selection->state_dir, err);
	else if (!time_range_is_all(selection->range))
		error_remedy(err,
			     "without --since and --until, top shows the time that files span");
	return -ENODATA;
}
