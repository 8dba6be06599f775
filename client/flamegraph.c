/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "flamegraph.h"

#include "command.h"
#include "output.h"
#include "profile/flame_page.h"

#define DEFAULT_OUTPUT "flamegraph.html"

static const char help[] =
	"Usage: perfkeep flamegraph [OPTION...] [SELECTION] [FILE...]\n"
	"\n"
	"Writes a flame graph with a timeline, as one HTML page that works off line.\n"
	"\n"
	"  perfkeep flamegraph --since 14:00 --until 14:10 -o incident.html\n"
	"\n"
	"Options:\n"
	"  -o, --output FILE   default: standard output, or " DEFAULT_OUTPUT
	" at a terminal\n" DEBUG_HELP;

static const struct option options[] = { QUERY_OPTIONS, OUTPUT_OPTION, DEBUG_OPTIONS, {} };

/* The caller frees it. NULL when out of memory. */
static char *make_title(const struct answer *answer, bool compares)
{
	const struct selection *selection = scan_selection(answer->scan);
	const char *const filters[][2] = {
		{ "host", selection->host },
		{ "comm", selection->comm },
		{ "unit", selection->unit },
		{ "cgroup", selection->cgroup },
		{ "context", selection->context ? context_name(selection->context) : NULL },
	};
	char *title = NULL;
	size_t size;
	FILE *out = open_memstream(&title, &size);

	if (!out)
		return NULL;
	if (compares)
		fprintf(out, "Change in %s", answer->profile.event);
	else if (selection->n_files == 0)
		fprintf(out, "Session %s", scan_sources(answer->scan)->session.text);
	else
		fprintf(out, "%s%s", basename(selection->files[0]),
			selection->n_files > 1 ? " and others" : "");
	for (size_t i = 0; i < ARRAY_SIZE(filters); i++)
		if (filters[i][1])
			fprintf(out, ", %s %s", filters[i][0], filters[i][1]);
	for (size_t i = 0; i < selection->n_pids; i++)
		fprintf(out, "%s%d", i ? " " : ", pid ", selection->pids[i]);
	fclose(out);
	return title;
}

static int write_page(void *page, FILE *out)
{
	return flame_page_write(page, out);
}

int write_flame_page(const struct query *query, const struct answer *answers, size_t n_answers)
{
	_cleanup_free_ char *title = make_title(&answers[0], n_answers > 1);
	struct flame_page page = { .title = title, .n_profiles = n_answers };
	bool uses_default = !query->output && isatty(STDOUT_FILENO);
	int status;

	for (size_t i = 0; i < n_answers; i++) {
		page.profiles[i] = &answers[i].profile;
		page.coverages[i] = scan_coverage(answers[i].scan);
	}
	status = output_write(uses_default ? DEFAULT_OUTPUT : query->output, write_page, &page);
	if (status == EXIT_SUCCESS && uses_default)
		command_warn("wrote " DEFAULT_OUTPUT);
	return status;
}

static int run(int argc, char **argv)
{
	static const struct query_syntax syntax = { help, "o:", options, NULL };
	_cleanup_(query_done) struct query query = QUERY_INIT;
	_cleanup_(answer_done) struct answer answer = {};
	int status = query_parse(&query, &syntax, NULL, argc, argv);

	if (status != QUERY_PARSED)
		return status;
	if (!query_answer(&query, &query.selected.selection, FLAME_PAGE_DETAILS | PROFILE_TIME,
			  &answer))
		return answer.status;
	report_missing_symbols(&query.frames);
	return write_flame_page(&query, &answer, 1) ?: answer.status;
}

const struct command flamegraph_command = { "flamegraph", "write an interactive flame graph", run };
