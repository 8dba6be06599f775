/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "event/metric.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "event/formula.h"
#include "event/host.h"
#include "event/table_entry.h"

struct json_object *metric_definitions(const struct event_host *host)
{
	struct json_object *definitions = json_object_new_object();

	for (size_t i = 0; i < json_length(host->entries); i++) {
		struct json_object *entry = json_object_array_get_idx(host->entries, i);
		const char *name = json_get_text(entry, "MetricName");

		if (name)
			json_set(definitions, name, json_object_get(entry));
	}
	return definitions;
}

struct operand_survey {
	struct event_host *host;
	struct json_object *operands;
	struct buffer group; /* "{a,b" */
	struct error *err;
};

static int note_operand(const char *name, double *ret, void *context)
{
	_cleanup_(event_list_done) struct event_list list = {};
	struct operand_survey *survey = context;
	struct json_object *names;
	int r;

	*ret = 1;
	if (text_equal(name, FORMULA_DURATION) || json_object_object_get(survey->operands, name))
		return 0;
	r = event_list_parse_on(&list, survey->host, name, survey->err);
	if (r < 0)
		return r;
	names = json_set(survey->operands, name, json_object_new_array());
	for (size_t i = 0; i < list.count; i++)
		if (!json_append(names, json_object_new_string(list.events[i].name)))
			return error_oom(survey->err);
	buffer_add(&survey->group, survey->group.size ? "," : "{", 1);
	buffer_add(&survey->group, name, strlen(name));
	return 0;
}

static int add_events(struct operand_survey *survey, struct json_object *definition,
		      struct event_list *events)
{
	const char *groups = json_get_text(definition, "CountGroups");
	double unused;
	int r = formula_evaluate(json_get_text(definition, "MetricExpr"), note_operand, survey,
				 &unused, survey->err);

	if (r < 0)
		return r;
	if (survey->group.size == 0)
		return error_say(survey->err, -EINVAL, "its formula names no event");
	buffer_add(&survey->group, "}", sizeof("}"));
	if (survey->group.failed)
		return error_oom(survey->err);
	/* A ratio is best taken of events that were on the counters together. */
	if (groups)
		r = event_list_parse_on(events, survey->host, groups, survey->err);
	return r < 0 ? r :
		       event_list_parse_on(events, survey->host, (char *)survey->group.data,
					   survey->err);
}

int metric_resolve(struct event_host *host, struct json_object *definition,
		   struct event_list *events, struct json_object **ret, struct error *err)
{
	_cleanup_json_ struct json_object *metric = json_object_new_object();
	struct event_measure measure = table_entry_measure(definition);
	struct operand_survey survey = { .host = host, .err = err };
	const char *name = json_get_text(definition, "MetricName");
	int r;

	json_set_text(metric, "name", name);
	json_set(metric, "formula",
		 json_object_get(json_object_object_get(definition, "MetricExpr")));
	json_set(metric, "scale", json_object_new_double(measure.scale));
	json_set_text(metric, "unit", measure.unit);
	survey.operands = json_set(metric, "operands", json_object_new_object());
	r = survey.operands ? add_events(&survey, definition, events) : error_oom(err);
	buffer_done(&survey.group);
	if (r < 0)
		error_prefix(err, "metric %s", name);
	else
		*ret = take_ptr(metric);
	return r;
}
