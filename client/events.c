/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <getopt.h>

#include "base/json.h"
#include "base/text.h"
#include "capture/perf_opener.h"
#include "commands.h"
#include "event/catalog.h"
#include "event/host.h"
#include "event/table.h"
#include "table.h"

static const char help[] =
	"Usage: perfkeep events [OPTION...] [PATTERN]\n"
	"Lists the events and metrics that this host offers. PATTERN is a glob, or a part of the\n"
	"name of an event or a PMU. Tracepoints are listed only with one.\n\n"
	"  --cpu MODEL   list the table of another CPU\n"
	"  --models      list the CPUs that have tables\n"
	"  --metrics     list only the metrics, with their formulas\n"
	"  --json        print an array; of events, unless --metrics or --models is given\n\n"
	"Examples:\n"
	"  perfkeep events 'sched:*'\n"
	"  perfkeep events --cpu thunderx2 uncore\n";

struct request {
	const char *model;
	struct catalog_query query;
	bool json, only_metrics, only_models;
};

static bool kernel_has(const struct event *event)
{
	struct perf_open_request request = { .attr = event->attr, .cpu = -1, .group_fd = -1 };
	_cleanup_close_ int fd = -1;

	request.attr.disabled = request.attr.exclude_kernel = request.attr.exclude_hv = true;
	fd = perf_opener_direct.open(&perf_opener_direct, &request);
	/* Where no one may ask, a PMU is taken to have it. */
	return fd >= 0 || (event->pmu_type && (fd == -EACCES || fd == -EPERM));
}

static const char *text_of(struct json_object *item, const char *key)
{
	return json_get_text(item, key) ?: "";
}

/* Columns that are a heading and the member that goes under it. */
static int print_items(struct json_object *items, const char *const columns[][2], size_t n_columns)
{
	_cleanup_(table_done) struct table table = { .align = &"llll"[4 - n_columns] };

	for (size_t i = 0; i < n_columns; i++)
		table_add(&table, "%s", columns[i][0]);
	for (size_t i = 0; i < json_length(items) * n_columns; i++)
		table_add(&table, "%s",
			  text_of(json_object_array_get_idx(items, i / n_columns),
				  columns[i % n_columns][1]));
	return table_print(&table, stdout);
}

/* Puts what JSON has as structure into the description. */
static void spell_out(struct json_object *event)
{
	struct json_object *fields = json_get(event, "fields", json_type_object);
	const char *description = text_of(event, "description"),
		   *lead = *description ? "; fields: " : "Fields: ";
	_cleanup_free_ char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return;
	fprintf(out, "%s%s", json_get_bool(event, "available") ? "" : "[unavailable] ",
		description);
	if (fields) {
		json_object_object_foreach(fields, name, format) {
			fprintf(out, "%s%s (%s)", lead, name, json_object_get_string(format));
			lead = ", ";
		}
	}
	if (fclose(out) == 0)
		json_set_text(event, "description", text);
}

static int print_events(struct json_object *events)
{
	static const char *const columns[][2] = { { "EVENT", "name" },
						  { "PMU", "pmu" },
						  { "CODE", "config" },
						  { "DESCRIPTION", "description" } };
	const char *told = NULL;
	int status;

	for (size_t i = 0; i < json_length(events); i++)
		spell_out(json_object_array_get_idx(events, i));
	status = print_items(events, columns, ARRAY_SIZE(columns));
	fflush(stdout);
	for (size_t i = 0; i < json_length(events); i++) {
		struct json_object *event = json_object_array_get_idx(events, i);
		const char *why = json_get_text(event, "why_unavailable");

		if (why && !text_equal(why, told))
			command_warn("%s is unavailable: %s", text_of(event, "pmu"), told = why);
	}
	return status;
}

static int print_metrics(struct json_object *metrics, bool with_formulas)
{
	static const char *const columns[][2] = { { "METRIC", "name" },
						  { "UNIT", "unit" },
						  { "DESCRIPTION", "description" },
						  { "FORMULA", "formula" } };

	return print_items(metrics, columns, ARRAY_SIZE(columns) - !with_formulas);
}

static int list_models(const struct event_host *host, const struct request *request)
{
	static const char *const columns[][2] = { { "MODEL", "Model" },
						  { "CPU", "BriefDescription" } };
	_cleanup_json_ struct json_object *models = NULL;
	struct error err;

	if (tables_list_models(host->root_fd, &models, &err) < 0)
		return command_fail(&err);
	return request->json ? command_print_json(models) :
			       print_items(models, columns, ARRAY_SIZE(columns));
}

static int list(struct event_host *host, const struct request *request)
{
	_cleanup_json_ struct json_object *events = NULL, *metrics = NULL;
	struct error err;
	int r = catalog_metrics(host, &request->query, &metrics, &err), status = EXIT_SUCCESS;

	if (r == -ENOENT && request->model)
		return command_misused("events", &err);
	if (r == 0 && !request->only_metrics)
		r = catalog_events(host, &request->query, &events, &err);
	if (r < 0 && json_length(metrics) == 0)
		return command_fail(&err);
	if (request->json)
		return r < 0 ? command_fail(&err) : command_print_json(events ?: metrics);
	if (json_length(events) + json_length(metrics) == 0) {
		command_warn("no %s matches", request->only_metrics ? "metric" : "event or metric");
		return EXIT_FAILURE;
	}
	if (json_length(events))
		status = print_events(events);
	if (json_length(events) && json_length(metrics))
		putchar('\n');
	return json_length(metrics) ? print_metrics(metrics, request->only_metrics) ?: status :
				      status;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "cpu", required_argument, NULL, 'c' }, { "models", no_argument, NULL, 'M' },
		{ "metrics", no_argument, NULL, 'm' },	 { "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },	 {},
	};
	_cleanup_(event_host_freep) struct event_host *host = NULL;
	struct request request = {};
	struct error err;
	int option;

	while ((option = getopt_long(argc, argv, ":h", options, NULL)) != -1) {
		if (option == 'h')
			return fputs(help, stdout) < 0;
		if (option == '?' || option == ':')
			return command_bad_option(option, argv);
		request.model = option == 'c' ? optarg : request.model;
		request.only_models |= option == 'M';
		request.only_metrics |= option == 'm';
		request.json |= option == 'j';
	}
	if (argc - optind > 1)
		return command_refuse(argv[0], "give one pattern, in quotes if it has wildcards");
	request.query = (struct catalog_query){ argv[optind], request.model ? NULL : kernel_has };
	if (event_host_new("/", request.model, &host, &err) < 0)
		return command_fail(&err);
	return request.only_models ? list_models(host, &request) : list(host, &request);
}

const struct command events_command = {
	.name = "events",
	.summary = "list the events and metrics that can be recorded",
	.run = run,
};
