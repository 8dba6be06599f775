/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/quantity.h"
#include "base/text.h"
#include "command.h"
#include "flamegraph.h"
#include "profile/flame_page.h"
#include "table.h"

#define DEFAULT_WINDOW_NS (10 * NS_PER_MIN)

enum {
	OPTION_AT = OPTION_OWN,
	OPTION_FLAMEGRAPH,
};

enum {
	BEFORE,
	AFTER
};

static const char help[] =
	"Usage: perfkeep diff [OPTION...] --at TIME [SELECTION]\n"
	"       perfkeep diff [OPTION...] SELECTION --vs SELECTION\n"
	"       perfkeep diff [OPTION...] BEFORE.data AFTER.data\n"
	"\n"
	"Compares two selections by name, for each second that was recorded.\n"
	"\n"
	"  perfkeep diff --at 14:03 --unit nginx\n"
	"  perfkeep diff --since 'yesterday 9:00' --until 10:00 --vs --since 1h -o diff.html\n"
	"\n"
	"Options:\n"
	"  --at TIME           split the selection there (default: 10 minutes on each side)\n"
	"  --vs                what follows selects the second side; it keeps the first's\n"
	"                      filters and range unless it gives its own\n"
	"  --flamegraph        write a differential flame graph instead of a table\n"
	"  -o, --output FILE   write that flame graph to FILE\n" TABLE_HELP DEBUG_HELP;

static const struct option options[] = {
	QUERY_OPTIONS,
	OUTPUT_OPTION,
	TABLE_OPTIONS,
	DEBUG_OPTIONS,
	{ "at", required_argument, NULL, OPTION_AT },
	{ "flamegraph", no_argument, NULL, OPTION_FLAMEGRAPH },
	{},
};

struct diff {
	struct query query;
	const char *at;
	bool flamegraph;
	struct selection selections[2];
	struct answer answers[2];
	struct rank_change *changes;
	size_t n_changes;
};

static void diff_done(struct diff *diff)
{
	for (int side = BEFORE; side <= AFTER; side++)
		answer_done(&diff->answers[side]);
	free(diff->changes);
	query_done(&diff->query);
}

static int take_option(void *context, int option, const char *value, _unused_ struct error *err)
{
	struct diff *diff = context;

	if (option == OPTION_AT)
		diff->at = value;
	else
		diff->flamegraph = true;
	return 0;
}

static const struct query_syntax syntax = { help, "o:n:", options, take_option };

static int split_at_time(struct diff *diff, const char *name)
{
	const struct selection_options *selected = &diff->query.selected;
	struct time_range *before = &diff->selections[BEFORE].range;
	struct time_range *after = &diff->selections[AFTER].range;
	struct error err = {};
	uint64_t now_ns = clock_now_ns(CLOCK_REALTIME), at_ns;

	if (wall_time_parse(diff->at, selected->since, now_ns, &at_ns, &err) < 0)
		return command_misused(name, &err);
	if (!time_range_has(*before, at_ns))
		return command_refuse(name, "--at must lie between --since and --until");
	before->end_ns = after->start_ns = at_ns;
	if (!selected->since)
		before->start_ns = at_ns - MIN(at_ns, DEFAULT_WINDOW_NS);
	if (!selected->until)
		after->end_ns = at_ns + DEFAULT_WINDOW_NS;
	return QUERY_PARSED;
}

/* They have sessions to choose from, as the store has. */
static bool names_directories(const struct selection *selection)
{
	return selection->n_files > 0 && path_is_directory(selection->files[0]);
}

/* argv[0] is the word --vs. */
static int parse_second_side(struct diff *diff, char *name, int argc, char **argv)
{
	struct selection_options *selected = &diff->query.selected;
	const struct selection *first = &diff->selections[BEFORE];
	struct selection *second = &diff->selections[AFTER];
	int status;

	selected->since = selected->until = selected->selection.session = NULL;
	selected->selection.n_pids = 0;
	selected->filters_given = 0;
	argv[0] = name;
	optind = 0;
	status = query_parse(&diff->query, &syntax, diff, argc, argv);
	*second = selected->selection;
	if (second->n_pids == 0)
		second->n_pids = first->n_pids;
	if (second->n_files == 0 && !selected->since && !selected->until)
		second->range = first->range;
	if (second->n_files == 0 && (!second->session || names_directories(first))) {
		second->session = second->session ?: first->session;
		second->files = first->files;
		second->n_files = first->n_files;
	}
	return status == QUERY_PARSED && diff->at ?
		       command_refuse(name, "give either --at or --vs") :
		       status;
}

static int parse(struct diff *diff, int argc, char **argv)
{
	int split = 1, status;

	while (split < argc && !text_equal(argv[split], "--vs"))
		split++;
	status = query_parse(&diff->query, &syntax, diff, split, argv);
	if (status != QUERY_PARSED)
		return status;
	diff->selections[BEFORE] = diff->selections[AFTER] = diff->query.selected.selection;
	if (split < argc)
		return parse_second_side(diff, argv[0], argc - split, argv + split);
	if (diff->at)
		return split_at_time(diff, argv[0]);
	if (diff->selections[BEFORE].n_files != 2)
		return command_refuse(argv[0], "give --at TIME, --vs SELECTION, or two files");
	diff->selections[BEFORE].n_files = diff->selections[AFTER].n_files = 1;
	diff->selections[AFTER].files++;
	return QUERY_PARSED;
}

static bool collect(struct diff *diff, typeof(query_answer) *answer_side, unsigned details)
{
	const struct profile *before = &diff->answers[BEFORE].profile;
	const struct profile *after = &diff->answers[AFTER].profile;

	for (int side = BEFORE; side <= AFTER; side++)
		if (!answer_side(&diff->query, &diff->selections[side], details,
				 &diff->answers[side])) {
			command_warn("that was the side %s", side == BEFORE ? "before" : "after");
			return false;
		}
	report_missing_symbols(&diff->query.frames);
	if (before->event_is_clock ? after->event_is_clock :
				     event_names_agree(before->event, after->event))
		return true;
	command_warn("cannot compare %s with %s; choose one with --event", before->event,
		     after->event);
	return false;
}

struct unit {
	const char *name, *meaning;
	double periods_per_second;
};

static struct unit unit_of(const struct diff *diff)
{
	const struct profile *profile = &diff->answers[BEFORE].profile;

	if (profile->has_waits)
		return (struct unit){ "threads", "threads on average", NS_PER_SEC };
	return profile->event_is_clock ? (struct unit){ "cpus", "CPUs kept busy", NS_PER_SEC } :
					 (struct unit){ "events_per_second", "events a second", 1 };
}

static double in_units(const struct diff *diff, double periods_per_second)
{
	return periods_per_second / unit_of(diff).periods_per_second;
}

static int print_json(const struct diff *diff)
{
	_cleanup_json_ struct json_object *root = json_object_new_object();
	const struct rank_kind *kind = &rank_kinds[diff->query.by];
	static const char *const sides[] = { "before", "after" };
	struct json_object *rows;

	for (int side = BEFORE; side <= AFTER; side++)
		answer_to_json(&diff->answers[side],
			       json_set(root, sides[side], json_object_new_object()));
	json_set_text(root, "by", kind->name);
	json_set_text(root, "unit", unit_of(diff).name);
	rows = json_set(root, "rows", json_object_new_array());
	for (size_t i = 0; i < query_rows(&diff->query, diff->n_changes); i++) {
		struct json_object *row = json_append(rows, json_object_new_object());
		const struct rank_change *change = &diff->changes[i];

		json_set_text(row, "name", change->name);
		if (change->qualifier)
			json_set_text(row, kind->qualifier, change->qualifier);
		for (int side = BEFORE; side <= AFTER; side++) {
			struct json_object *rates =
				json_set(row, sides[side], json_object_new_object());

			json_set_double(rates, "self", in_units(diff, change->self[side]));
			json_set_double(rates, "total", in_units(diff, change->total[side]));
		}
	}
	return command_print_json(root);
}

static void add_row(const struct diff *diff, const struct rank_change *change, struct table *table)
{
	const double *rates = diff->query.by_total ? change->total : change->self;
	double before = in_units(diff, rates[BEFORE]), after = in_units(diff, rates[AFTER]);

	table_add(table, "%.3f", before);
	table_add(table, "%.3f", after);
	table_add(table, "%+.3f", after - before);
	if (before > 0 && after > 0)
		table_add(table, "%+.0f%%", 100 * (after - before) / before);
	else
		table_add(table, "%s", after > 0 ? "new" : before > 0 ? "gone" : "");
	if (change->qualifier)
		table_add(table, "%s", change->qualifier);
	table_add(table, "%s", change->name);
}

static int print_table(const struct diff *diff)
{
	bool qualified = diff->changes[0].qualifier;
	_cleanup_(table_done) struct table table = { .align = qualified ? "rrrrll" : "rrrrl" };
	size_t n_rows = query_rows(&diff->query, diff->n_changes);

	table_add(&table, "BEFORE");
	table_add(&table, "AFTER");
	table_add(&table, "CHANGE");
	table_add(&table, "RELATIVE");
	add_name_headings(&table, &rank_kinds[diff->query.by], qualified);
	for (size_t i = 0; i < n_rows; i++)
		add_row(diff, &diff->changes[i], &table);

	answer_print_heading(&diff->answers[BEFORE], "Before: ");
	answer_print_heading(&diff->answers[AFTER], "After:  ");
	printf("Figures are %s, %s.\n", unit_of(diff).meaning,
	       diff->query.by_total ? "with all that is called" : "without what is called");
	return print_rows(&table, diff->n_changes - n_rows);
}

static int compare(struct diff *diff)
{
	struct ranking rankings[2];
	double seconds[2];

	for (int side = BEFORE; side <= AFTER; side++) {
		const struct answer *answer = &diff->answers[side];

		seconds[side] =
			(double)MAX(scan_coverage(answer->scan)->recorded_ns, 1) / NS_PER_SEC;
		rankings[side] = answer->ranking;
	}
	if (ranking_compare(rankings, seconds, diff->query.by_total, &diff->changes,
			    &diff->n_changes) < 0)
		return command_out_of_memory();
	return diff->query.json ? print_json(diff) : print_table(diff);
}

static int run(int argc, char **argv)
{
	_cleanup_(diff_done) struct diff diff = { .query = QUERY_INIT };
	int status = parse(&diff, argc, argv);
	bool draws = diff.flamegraph || diff.query.output;

	if (status != QUERY_PARSED)
		return status;
	if (draws && diff.query.json)
		return command_refuse(argv[0],
				      "--json is for the table, which goes to standard output");
	/* Processes and threads are matched by name, like the rest. */
	if (draws ? !collect(&diff, query_answer, FLAME_PAGE_DETAILS) :
		    !collect(&diff, query_rank,
			     rank_kinds[diff.query.by].details & ~(PROFILE_PID | PROFILE_TID)))
		return EXIT_FAILURE;
	status = draws ? write_flame_page(&diff.query, diff.answers, 2) : compare(&diff);
	return status ?: diff.answers[BEFORE].status ?: diff.answers[AFTER].status;
}

const struct command diff_command = { "diff", "compare two times, such as around a deploy", run };
