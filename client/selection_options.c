/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "selection_options.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/quantity.h"
#include "command.h"

#define PROGRESS_DELAY_NS (500 * NS_PER_MS)
#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)
#define FLAWS_SHOWN 10

static int take_pids(struct selection *selection, const char *list, struct error *err)
{
	const char *next = list;

	do {
		char *end;
		long pid = strtol(next, &end, 10);

		if (end == next || pid < 0 || pid > INT32_MAX || !strchr(", \t\n", *end))
			return error_say(err, -EINVAL, "--pid takes numbers, not \"%.100s\"", list);
		if (selection->n_pids == SELECTION_MAX_PIDS)
			return error_say(err, -E2BIG, "--pid takes at most %d processes",
					 SELECTION_MAX_PIDS);
		selection->pids[selection->n_pids++] = (int32_t)pid;
		next = end + strspn(end, ", \t\n");
	} while (*next);
	return 1;
}

static int take_once(struct selection_options *options, int option, const char *name,
		     struct error *err)
{
	unsigned bit = 1U << (option - OPTION_STATE_DIR);

	if (options->filters_given & bit)
		return error_say(err, -EINVAL, "--%s can be given only once", name);
	options->filters_given |= bit;
	return 1;
}

int selection_options_take(struct selection_options *options, int option, const char *value,
			   struct error *err)
{
	struct selection *selection = &options->selection;
	const struct {
		int option;
		const char *filter; /* its name, if a second one would look like an addition */
		const char **value;
	} texts[] = {
		{ OPTION_STATE_DIR, NULL, &selection->state_dir },
		{ OPTION_HOST, "host", &selection->host },
		{ OPTION_SESSION, "session", &selection->session },
		{ OPTION_SINCE, NULL, &options->since },
		{ OPTION_UNTIL, NULL, &options->until },
		{ OPTION_EVENT, "event or --wall", &selection->event },
		{ OPTION_COMM, "comm", &selection->comm },
		{ OPTION_UNIT, "unit", &selection->unit },
		{ OPTION_CGROUP, "cgroup", &selection->cgroup },
	};

	if (option == OPTION_WALL) {
		option = OPTION_EVENT;
		value = SELECTION_WALL_TIME;
	}
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (option == texts[i].option) {
			*texts[i].value = value;
			if (!texts[i].filter)
				return 1;
			return take_once(options, option, texts[i].filter, err);
		}
	if (option == OPTION_PID)
		return take_pids(selection, value, err);
	if (option != OPTION_CONTEXT)
		return 0;
	if (context_parse(value, &selection->context) < 0)
		return error_say(err, -EINVAL,
				 "--context takes task, softirq, hardirq, nmi or unknown");
	return take_once(options, option, "context", err);
}

int selection_options_finish(struct selection_options *options, char *const *files, size_t n_files,
			     struct error *err)
{
	struct selection *selection = &options->selection;

	for (size_t i = 0; selection->session && i < n_files; i++)
		if (!path_is_directory(files[i]))
			return error_say(err, -EINVAL,
					 "give either --session or files, such as \"%s\"",
					 files[i]);
	selection->files = files;
	selection->n_files = n_files;
	return time_range_parse(options->since, options->until, clock_now_ns(CLOCK_REALTIME),
				&selection->range, err);
}

/* There is one terminal, so one progress line. */
static struct progress_line {
	uint64_t due_ns;
	bool shown;
} progress_line;

static void draw_progress(double fraction, void *context)
{
	struct progress_line *line = context;
	uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (now_ns < line->due_ns)
		return;
	*line = (struct progress_line){ now_ns + PROGRESS_INTERVAL_NS, true };
	fprintf(stderr, "reading: %3.0f%%\r", 100 * fraction);
}

void show_progress(struct scan *scan)
{
	progress_line.due_ns = clock_now_ns(CLOCK_MONOTONIC) + PROGRESS_DELAY_NS;
	if (isatty(STDERR_FILENO))
		scan_watch(scan, draw_progress, &progress_line);
}

static void report_listed(const struct coverage *coverage, enum flaw_kind kind)
{
	uint64_t shown = 0;

	for (size_t i = 0; i < coverage->n_flaws && shown < FLAWS_SHOWN; i++) {
		const struct flaw *flaw = &coverage->flaws[i];
		const char *host = coverage_flaw_host(coverage, flaw);

		if (flaw->kind != kind)
			continue;
		shown++;
		if (kind == FLAW_DAMAGE)
			command_warn("damaged: %s", flaw->cause);
		else
			command_warn("gap of %s%s%s from %s: %s",
				     format_duration(time_range_length(flaw->time)).text,
				     host ? " on " : "", host ?: "",
				     format_local_time(flaw->time.start_ns).text, flaw->cause);
	}
	if (coverage->totals[kind] > shown)
		command_warn("and %" PRIu64 " more %s", coverage->totals[kind] - shown,
			     kind == FLAW_DAMAGE ? "damaged files" : "gaps");
}

int report_flaws(const struct scan *scan)
{
	const struct coverage *coverage = scan_coverage(scan);
	const struct source_list *sources = scan_sources(scan);
	bool all_named = sources->count > 0 && !sources->sources[sources->count - 1].is_in_series;

	if (progress_line.shown)
		fputs("\033[K", stderr);
	progress_line.shown = false;

	if (sources->other_sessions)
		command_warn("this is session %s; --session chooses another",
			     sources->session.text);
	report_listed(coverage, FLAW_GAP);
	if (coverage->totals[FLAW_LOSS] > 0)
		command_warn("%" PRIu64 " samples were lost while recording",
			     coverage->totals[FLAW_LOSS]);
	if (coverage->totals[FLAW_THROTTLE] > 0)
		command_warn("the kernel throttled sampling %" PRIu64 " times",
			     coverage->totals[FLAW_THROTTLE]);
	report_listed(coverage, FLAW_DAMAGE);
	return all_named && coverage->totals[FLAW_DAMAGE] >= sources->count ? EXIT_FAILURE :
									      EXIT_SUCCESS;
}
