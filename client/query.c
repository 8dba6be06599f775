/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "query.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/json.h"
#include "base/quantity.h"
#include "base/text.h"
#include "command.h"
#include "process/jit_names.h"
#include "profile/debuginfod.h"

#define DEFAULT_ROWS 25
#define MISSING_SHOWN 3

static const char common_help[] =
	"  --symbols DIR       another build-id cache, or a folder of debug files, to search\n"
	"\n" SELECTION_HELP;

static int take_rank_kind(struct query *query, const char *name, struct error *err)
{
	const char *nearest = rank_kinds[0].name;

	for (enum rank_by by = 0; by < RANK_BY_KINDS; by++) {
		if (strcasecmp(name, rank_kinds[by].name) == 0) {
			query->by = by;
			query->frames.search.lines |= by == RANK_BY_LINE;
			return 0;
		}
		if (text_distance(name, rank_kinds[by].name) < text_distance(name, nearest))
			nearest = rank_kinds[by].name;
	}
	return error_say(err, -EINVAL, "cannot rank by \"%.100s\"; the nearest is \"%s\"", name,
			 nearest);
}

/* Returns 1 for an option that is none of these. */
static int take_shared(struct query *query, int option, const char *value, struct error *err)
{
	switch (option) {
	case 'o':
		query->output = value;
		return 0;
	case OPTION_SYMBOLS:
		if (access(value, X_OK) < 0)
			return error_errno(err, "cannot open %s", value);
		symbol_search_add(&query->frames.search, value);
		return 0;
	case OPTION_DEBUGINFOD:
	case OPTION_INLINE:
		query->wants_debuginfod |= option == OPTION_DEBUGINFOD;
		query->frames.search.lines = true;
		return 0;
	case OPTION_JSON:
		query->json = true;
		return 0;
	case OPTION_BY:
		return take_rank_kind(query, value, err);
	case OPTION_SORT:
		query->by_total = text_equal(value, "total");
		if (!query->by_total && !text_equal(value, "self"))
			return error_say(err, -EINVAL, "--sort takes self or total");
		return 0;
	case 'n':
		query->has_limit = true;
		if (parse_count(value, &query->limit) < 0)
			return error_say(err, -EINVAL, "--limit takes a number");
		return 0;
	default:
		return 1;
	}
}

static int check_output(const struct query *query, char *const *files, size_t n_files,
			struct error *err)
{
	struct stat output, input;

	if (!query->output || stat(query->output, &output) < 0)
		return 0;
	for (size_t i = 0; i < n_files; i++)
		if (stat(files[i], &input) == 0 && input.st_dev == output.st_dev &&
		    input.st_ino == output.st_ino)
			return error_say(err, -EINVAL, "the output would overwrite %s", files[i]);
	return 0;
}

int query_parse(struct query *query, const struct query_syntax *syntax, void *context, int argc,
		char **argv)
{
	struct error err = {};
	char letters[32];
	int option, r = 0;

	/* diff comes here once for each side. */
	if (query->frames.frames.count == 0 && frame_table_init(&query->frames) < 0)
		return command_out_of_memory();
	snprintf(letters, sizeof(letters), ":h%s", syntax->letters);
	while (r >= 0 && (option = getopt_long(argc, argv, letters, syntax->options, NULL)) != -1) {
		if (option == '?' || option == ':')
			return command_bad_option(option, argv);
		if (option == 'h') {
			printf("%s%s", syntax->help, common_help);
			return EXIT_SUCCESS;
		}
		r = selection_options_take(&query->selected, option, optarg, &err);
		if (r == 0 && (r = take_shared(query, option, optarg, &err)) > 0)
			r = syntax->take(context, option, optarg, &err);
	}
	if (r < 0 || check_output(query, argv + optind, argc - optind, &err) < 0 ||
	    selection_options_finish(&query->selected, argv + optind, argc - optind, &err) < 0)
		return command_misused(argv[0], &err);

	symbol_search_add_usual(&query->frames.search, &query->selected.selection);
	if (query->wants_debuginfod && debuginfod_new(&query->frames.search.debuginfod, &err) < 0)
		return command_fail(&err);
	return QUERY_PARSED;
}

void query_done(struct query *query)
{
	frame_table_done(&query->frames);
}

size_t query_rows(const struct query *query, size_t n_rows)
{
	uint64_t limit = query->has_limit || query->json ? query->limit : DEFAULT_ROWS;

	return limit ? MIN(limit, n_rows) : n_rows;
}

static void add_heading(struct table *table, const char *name)
{
	char upper[16] = {};

	for (size_t i = 0; name[i] && i + 1 < sizeof(upper); i++)
		upper[i] = (char)toupper((unsigned char)name[i]);
	table_add(table, "%s", upper);
}

void add_name_headings(struct table *table, const struct rank_kind *kind, bool qualified)
{
	if (qualified)
		add_heading(table, kind->qualifier);
	add_heading(table, kind->name);
}

int print_rows(const struct table *table, size_t n_left_out)
{
	int status;

	putchar('\n');
	status = table_print(table, stdout);
	if (n_left_out > 0)
		printf("and %zu more; --limit 0 lists all\n", n_left_out);
	return status;
}

void report_missing_symbols(const struct frame_table *frames)
{
	size_t n_missing = 0;

	for (size_t i = 0; i < frames->binaries.count; i++) {
		const struct binary *binary = frame_table_binary_at(frames, i);

		/* Modules fall back on kallsyms, and a JIT need not name its code. */
		if (binary->searched_symbols && !binary->symbols && binary->id.size > 0 &&
		    binary->kind != BINARY_MODULE && !text_equal(binary->path, JIT_PATH) &&
		    n_missing++ < MISSING_SHOWN)
			command_warn("no symbols for %s, build %s", binary->path,
				     build_id_format(&binary->id).text);
	}
	if (n_missing > MISSING_SHOWN)
		command_warn("nor for %zu more binaries", n_missing - MISSING_SHOWN);
}

bool query_answer(struct query *query, const struct selection *selection, unsigned details,
		  struct answer *ret)
{
	struct error err = {};
	int r = scan_new(selection, &ret->scan, &err);

	ret->profile.frames = &query->frames;
	ret->profile.details = details;
	if (r == 0) {
		show_progress(ret->scan);
		r = profile_collect(&ret->profile, ret->scan, &err);
		ret->status = report_flaws(ret->scan);
	}
	if (r < 0) {
		ret->status = command_fail(&err);
		return false;
	}
	if (ret->profile.other_event && !selection->event)
		command_warn("this is %s; --event chooses another, such as %s", ret->profile.event,
			     ret->profile.other_event);
	return true;
}

bool query_rank(struct query *query, const struct selection *selection, unsigned details,
		struct answer *ret)
{
	ret->ranking.by = query->by;
	ret->profile.sink = ranking_sink(&ret->ranking);
	if (!query_answer(query, selection, details, ret))
		return false;
	if (ranking_finish(&ret->ranking, &ret->profile) == 0)
		return true;
	ret->status = command_out_of_memory();
	return false;
}

void answer_done(struct answer *answer)
{
	ranking_done(&answer->ranking);
	profile_done(&answer->profile);
	scan_free(answer->scan);
}

void answer_print_heading(const struct answer *answer, const char *prefix)
{
	const struct coverage *coverage = scan_coverage(answer->scan);
	_cleanup_free_ char *event = text_printable(answer->profile.event);
	struct formatted start = format_local_time(coverage->span.start_ns);
	struct formatted end = format_local_time(coverage->span.end_ns);
	size_t date_length = strcspn(end.text, " ") + 1;

	printf("%s%" PRIu64 " samples of %s", prefix, answer->profile.total.samples,
	       event ?: "(out of memory)");
	if (coverage->n_hosts > 1)
		printf(" on %zu hosts", coverage->n_hosts);
	if (!coverage->lacks_wall_clock)
		printf(", %s to %s", start.text,
		       end.text + (strncmp(start.text, end.text, date_length) ? 0 : date_length));
	printf(" (%s recorded)\n", format_duration(coverage->recorded_ns).text);
}

void answer_to_json(const struct answer *answer, struct json_object *object)
{
	const char *session = scan_sources(answer->scan)->session.text;

	json_set_text(object, "session", *session ? session : NULL);
	json_set_text(object, "event", answer->profile.event);
	json_set_u64(object, "samples", answer->profile.total.samples);
	json_set_u64(object, "period", answer->profile.total.period);
	coverage_to_json(scan_coverage(answer->scan), object);
}
