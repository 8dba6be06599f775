/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <inttypes.h>

#include "base/clock.h"
#include "base/json.h"
#include "command.h"
#include "query.h"
#include "table.h"

#define FOLLOW_WINDOW "30s"
#define FOLLOW_INTERVAL_S 2

static const char help[] =
	"Usage: perfkeep top [OPTION...] [SELECTION] [FILE...]\n"
	"\n"
	"Lists where the samples fell, the hottest first.\n"
	"\n"
	"  perfkeep top --since 14:02 --until 14:05\n"
	"  perfkeep top --since 1h --by unit\n"
	"\n"
	"Options:\n" TABLE_HELP "  -f, --follow        show the last " FOLLOW_WINDOW
	", or --since, anew every 2s\n" DEBUG_HELP;

static const struct option options[] = {
	QUERY_OPTIONS, TABLE_OPTIONS, DEBUG_OPTIONS, { "follow", no_argument, NULL, 'f' }, {},
};

static int take_follow(void *follow, _unused_ int option, _unused_ const char *value,
		       _unused_ struct error *err)
{
	*(bool *)follow = true;
	return 0;
}

static double percent(const struct answer *answer, struct amount amount)
{
	return 100.0 * amount.period / MAX(answer->profile.total.period, 1);
}

static bool shows_hosts(const struct answer *answer, const struct ranking *ranking)
{
	return scan_coverage(answer->scan)->n_hosts > 1 && ranking->rows[0].host;
}

static int print_json(const struct query *query, const struct answer *answer,
		      const struct ranking *ranking, bool on_one_line)
{
	_cleanup_json_ struct json_object *root = json_object_new_object();
	const struct rank_kind *kind = &rank_kinds[query->by];
	struct json_object *rows;

	answer_to_json(answer, root);
	json_set_text(root, "by", kind->name);
	rows = json_set(root, "rows", json_object_new_array());
	for (size_t i = 0; i < query_rows(query, ranking->count); i++) {
		struct json_object *item = json_append(rows, json_object_new_object());
		const struct rank_row *row = &ranking->rows[i];

		json_set_text(item, "name", row->name);
		if (kind->details & (PROFILE_PID | PROFILE_TID))
			json_set(item, kind->qualifier,
				 json_object_new_int64(strtol(row->qualifier, NULL, 10)));
		else if (kind->qualifier)
			json_set_text(item, kind->qualifier, row->qualifier);
		if (shows_hosts(answer, ranking))
			json_set_text(item, "host", row->host);
		json_set_u64(item, "self", row->self.samples);
		json_set_u64(item, "total", row->total.samples);
		json_set_u64(item, "self_period", row->self.period);
		json_set_u64(item, "total_period", row->total.period);
		json_set_double(item, "self_percent", percent(answer, row->self));
		json_set_double(item, "total_percent", percent(answer, row->total));
	}
	return on_one_line ? command_print_formatted(json_format(root)) : command_print_json(root);
}

/* The name comes last, since it can be of any length. */
static int print_table(const struct query *query, const struct answer *answer,
		       const struct ranking *ranking)
{
	const struct rank_kind *kind = &rank_kinds[query->by];
	bool has_total = kind->details & PROFILE_STACK, is_time = profile_is_time(&answer->profile);
	uint64_t recorded_ns = MAX(scan_coverage(answer->scan)->recorded_ns, 1);
	size_t n_rows = query_rows(query, ranking->count);
	bool has_host = shows_hosts(answer, ranking);
	char align[8];
	_cleanup_(table_done) struct table table = { .align = align };

	snprintf(align, sizeof(align), "rr%s%s%s%sl", has_total ? "r" : "", is_time ? "r" : "",
		 has_host ? "l" : "", kind->qualifier ? "l" : "");
	table_add(&table, has_total ? "SELF" : "SHARE");
	if (has_total)
		table_add(&table, "TOTAL");
	table_add(&table, "SAMPLES");
	if (is_time)
		table_add(&table, answer->profile.has_waits ? "THREADS" : "CPUS");
	if (has_host)
		table_add(&table, "HOST");
	add_name_headings(&table, kind, kind->qualifier);

	for (const struct rank_row *row = ranking->rows; row < ranking->rows + n_rows; row++) {
		table_add(&table, "%.2f%%", percent(answer, row->self));
		if (has_total)
			table_add(&table, "%.2f%%", percent(answer, row->total));
		table_add(&table, "%" PRIu64, row->self.samples);
		if (is_time)
			table_add(&table, "%.3f", (double)row->self.period / recorded_ns);
		if (has_host)
			table_add(&table, "%s", row->host);
		if (kind->qualifier)
			table_add(&table, "%s", row->qualifier);
		table_add(&table, "%s", row->name);
	}
	answer_print_heading(answer, "");
	return print_rows(&table, ranking->count - n_rows);
}

static int show(struct query *query, bool follows)
{
	_cleanup_(answer_done) struct answer answer = {};

	if (!query_rank(query, &query->selected.selection, rank_kinds[query->by].details, &answer))
		return answer.status;
	report_missing_symbols(&query->frames);
	if (query->by_total)
		ranking_sort_by_total(&answer.ranking);
	if (query->json)
		return print_json(query, &answer, &answer.ranking, follows) ?: answer.status;
	return print_table(query, &answer, &answer.ranking) ?: answer.status;
}

/* An empty or unreadable store may not stay so, so it goes on until it is interrupted. */
static int follow(struct query *query)
{
	struct selection_options *selected = &query->selected;
	bool redraws = isatty(STDOUT_FILENO) && !query->json;
	struct error err = {};

	if (selected->selection.n_files == 0 && !selected->since)
		selected->since = FOLLOW_WINDOW;
	while (selection_options_finish(selected, selected->selection.files,
					selected->selection.n_files, &err) == 0) {
		if (redraws)
			fputs("\033[H\033[J", stdout);
		if (fflush(stdout) != 0)
			return EXIT_FAILURE;
		show(query, true);
		if (!query->json)
			putchar('\n');
		fflush(stdout);
		sleep(FOLLOW_INTERVAL_S);
	}
	return command_fail(&err);
}

static int run(int argc, char **argv)
{
	static const struct query_syntax syntax = { help, "fn:", options, take_follow };
	_cleanup_(query_done) struct query query = QUERY_INIT;
	bool follows = false;
	int status = query_parse(&query, &syntax, &follows, argc, argv);

	if (status != QUERY_PARSED)
		return status;
	return follows ? follow(&query) : show(&query, false);
}

const struct command top_command = { "top", "list the hottest functions, processes or units", run };
