/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fnmatch.h>
#include <math.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/quantity.h"
#include "base/text.h"
#include "commands.h"
#include "profile/counter_series.h"
#include "selection_options.h"

#define HOST_WIDTH 24

static const char help[] =
	"Usage: perfkeep counters [OPTION...] [FILE...]\n"
	"Prints what --count and --metric recorded, for each interval and socket.\n\n"
	"  --event PATTERN     only events and metrics of this name\n"
	"  --by PLACE          socket (the default), cpu or host\n"
	"  --total             add all intervals up\n"
	"  --csv, --json       instead of a table\n\n" RANGE_HELP "\n"
	"Examples:\n"
	"  perfkeep counters --since 10m --event 'memory_*'\n"
	"  perfkeep counters --total --by host perf.data\n";

static const char *const place_names[] = {
	[COUNTER_BY_SOCKET] = "socket",
	[COUNTER_BY_CPU] = "cpu",
	[COUNTER_BY_HOST] = "host",
};

struct printer {
	void (*print)(const struct printer *p, const struct counter_row *row, const char *name,
		      const char *unit);
	const char *place; /* the column's name */
	const char *pattern;
	bool several_hosts;
	const char *host; /* of the row being printed, if there are several */
	uint64_t n_rows;
};

/* Counts are whole, and other values keep the digits that mean something. */
static struct formatted format_value(double value, const char *if_missing)
{
	struct formatted result;
	bool whole = value == floor(value) && fabs(value) < 1e20;

	if (!isfinite(value))
		snprintf(result.text, sizeof(result.text), "%s", if_missing);
	else if (whole || (fabs(value) >= 1e6 && fabs(value) < 1e20))
		snprintf(result.text, sizeof(result.text), "%.0f", value);
	else
		snprintf(result.text, sizeof(result.text), "%.6g", value);
	return result;
}

static struct formatted format_place(int place, const char *if_all)
{
	return format_value(place < 0 ? NAN : (double)place, if_all);
}

/* The widths are fixed, so that days of history need no memory. */
static void print_table_row(const struct printer *p, const struct counter_row *row,
			    const char *name, const char *unit)
{
	if (p->n_rows == 0 && p->host)
		printf("%-*s  ", HOST_WIDTH, "HOST");
	if (p->n_rows == 0)
		printf("%-23s  %6s  %16s  %-9s  %14s  %7s  %s\n", "TIME",
		       text_equal(p->place, "cpu") ? "CPU" : "SOCKET", "VALUE", "UNIT",
		       "PER SECOND", "COUNTED", "NAME");
	if (p->host)
		printf("%-*s  ", HOST_WIDTH, p->host);
	printf("%s.%03u  %6s  %16s  %-9s  %14s  %6.1f%%  %s\n",
	       format_local_time(row->time_ns).text,
	       (unsigned)(row->time_ns % NS_PER_SEC / NS_PER_MS),
	       format_place(row->place, "all").text, format_value(row->value, "-").text, unit,
	       format_value(row->per_second, "").text, 100 * row->counted, name);
}

/* A spreadsheet runs a cell that starts like a formula. */
static void print_csv_text(const char *text)
{
	fputs(*text && strchr("=+-@", *text) ? "\"'" : "\"", stdout);
	for (; *text; text++)
		fputs(*text == '"' ? "\"\"" : (char[]){ *text, '\0' }, stdout);
	fputs("\",", stdout);
}

static void print_csv_row(const struct printer *p, const struct counter_row *row, const char *name,
			  const char *unit)
{
	if (p->n_rows == 0)
		printf("%stime,seconds,%s,kind,name,value,unit,per_second,counted\n",
		       p->host ? "host," : "", p->place);
	if (p->host)
		print_csv_text(p->host);
	printf("%s,%.6f,%s,%s,", format_iso_time(row->time_ns).text,
	       (double)row->interval_ns / NS_PER_SEC, format_place(row->place, "").text,
	       row->is_metric ? "metric" : "event");
	print_csv_text(name);
	printf("%s,", format_value(row->value, "").text);
	print_csv_text(unit);
	printf("%s,%.4f\n", format_value(row->per_second, "").text, row->counted);
}

static void json_set_value(struct json_object *object, const char *key, double value)
{
	json_set(object, key,
		 isfinite(value) ? json_object_new_double_s(value, format_value(value, "").text) :
				   NULL);
}

static void print_json_row(const struct printer *p, const struct counter_row *row, const char *name,
			   const char *unit)
{
	_cleanup_json_ struct json_object *object = json_object_new_object();

	if (p->host)
		json_set_text(object, "host", row->host);
	json_set_text(object, "time", format_iso_time(row->time_ns).text);
	json_set_value(object, "seconds", (double)row->interval_ns / NS_PER_SEC);
	json_set(object, p->place, row->place < 0 ? NULL : json_object_new_int(row->place));
	json_set_text(object, "kind", row->is_metric ? "metric" : "event");
	json_set_text(object, "name", name);
	json_set_value(object, "value", row->value);
	json_set_text(object, "unit", unit);
	json_set_value(object, "per_second", row->per_second);
	json_set_double(object, "counted", row->counted);
	printf("%s\n  ", p->n_rows ? "," : "[");
	fputs(json_format(object) ?: "{\"error\":\"out of memory\"}", stdout);
}

/* What was asked for as "read_txns" is stored as "uncore_dmc_0/read_txns/". */
static bool name_matches(const char *pattern, const char *name)
{
	const char *slash = strchr(name, '/');

	if (fnmatch(pattern, name, FNM_CASEFOLD) == 0)
		return true;
	return slash && fnmatch(pattern, slash + 1, FNM_CASEFOLD | FNM_LEADING_DIR) == 0;
}

static void take_row(const struct counter_row *row, void *context)
{
	struct printer *p = context;
	_cleanup_free_ char *name = NULL, *unit = NULL, *host = NULL;

	if (p->pattern && !name_matches(p->pattern, row->name))
		return;
	name = text_printable(row->name);
	unit = text_printable(row->unit);
	host = text_printable(row->host);
	p->host = p->several_hosts ? host ?: "?" : NULL;
	p->print(p, row, name ?: "?", unit ?: "?");
	p->n_rows++;
}

static int print_series(const struct selection *selection, const struct counter_query *query)
{
	_cleanup_(scan_freep) struct scan *scan = NULL;
	struct printer *p = query->context;
	const struct source_list *sources;
	struct error err;
	int r = scan_new(selection, &scan, &err), status;

	if (r < 0)
		return command_fail(&err);
	sources = scan_sources(scan);
	p->place = place_names[query->by == COUNTER_BY_CPU ? COUNTER_BY_CPU : COUNTER_BY_SOCKET];
	for (size_t i = 1; i < sources->count; i++)
		p->several_hosts |= sources->sources[i].origin != sources->sources[0].origin;
	r = counter_series_scan(scan, query, &err);
	if (p->n_rows && p->print == print_json_row)
		puts("\n]");
	status = report_flaws(scan);
	if (r == 0 && p->n_rows == 0)
		r = error_say(&err, -ENOENT, "no recorded event or metric matches \"%s\"",
			      p->pattern);
	return r < 0 ? command_fail(&err) : status;
}

static int parse_place(const char *text, enum counter_place *ret, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(place_names); i++) {
		if (strcasecmp(text, place_names[i]) == 0) {
			*ret = i;
			return 0;
		}
	}
	return error_say(err, -EINVAL, "--by takes socket, cpu or host, not \"%s\"", text);
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		RANGE_OPTIONS,
		{ "event", required_argument, NULL, 'e' },
		{ "by", required_argument, NULL, 'b' },
		{ "total", no_argument, NULL, 't' },
		{ "csv", no_argument, NULL, 'c' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	struct selection_options selection = SELECTION_OPTIONS_INIT;
	struct printer printer = { .print = print_table_row };
	struct counter_query query = { .take = take_row, .context = &printer };
	struct error err;
	int option, r = 0;

	while (r >= 0 && (option = getopt_long(argc, argv, ":e:h", options, NULL)) != -1) {
		if (option == 'h')
			return fputs(help, stdout) < 0;
		if (option == 'e')
			printer.pattern = optarg;
		else if (option == 'b')
			r = parse_place(optarg, &query.by, &err);
		else if (option == 't')
			query.total = true;
		else if (option == 'c' || option == 'j')
			printer.print = option == 'c' ? print_csv_row : print_json_row;
		else if ((r = selection_options_take(&selection, option, optarg, &err)) == 0)
			return command_bad_option(option, argv);
	}
	if (r < 0 || selection_options_finish(&selection, argv + optind, argc - optind, &err) < 0)
		return command_misused(argv[0], &err);
	return print_series(&selection.selection, &query);
}

const struct command counters_command = {
	.name = "counters",
	.summary = "print recorded counts and metrics over time",
	.run = run,
};
