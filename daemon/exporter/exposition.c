/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "exposition.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"

/* NaN if there is nothing to show. */
static double value_of(struct json_object *item, const struct exposed_member *exposed)
{
	struct json_object *member = json_object_object_get(item, exposed->member);
	double number = member ? json_object_get_double(member) : NAN;

	switch (exposed->as) {
	case EXPOSED_PRESENCE:
		return member != NULL;
	case EXPOSED_STATE:
		return member ? 1 : NAN;
	case EXPOSED_MOMENT:
		return number > 0 ? number / NS_PER_SEC : NAN;
	case EXPOSED_SECONDS:
		return number / NS_PER_SEC;
	default:
		return number;
	}
}

/* An empty label is the same as none. */
static void print_label(FILE *out, const char *name, struct json_object *value, char *separator)
{
	const char *text = json_object_get_string(value);

	if (!text || !*text)
		return;
	fprintf(out, "%c%s=\"", *separator, name);
	for (; *text; text++) {
		if (strchr("\\\"\n", *text))
			fputc('\\', out);
		fputc(*text == '\n' ? 'n' : *text, out);
	}
	fputc('"', out);
	*separator = ',';
}

static void print_sample(FILE *out, struct json_object *item, const struct exposed_member *exposed,
			 const struct exposed_label *labels, double value)
{
	char separator = '{';

	fputs(exposed->name, out);
	for (const struct exposed_label *label = labels; label && label->name; label++)
		print_label(out, label->name, json_object_object_get(item, label->member),
			    &separator);
	if (exposed->as == EXPOSED_STATE)
		print_label(out, "state", json_object_object_get(item, exposed->member),
			    &separator);
	if (exposed->fixed_label) {
		fprintf(out, "%c%s", separator, exposed->fixed_label);
		separator = ',';
	}
	fprintf(out, "%s %.15g\n", separator == ',' ? "}" : "", value);
}

void exposition_print(FILE *out, struct json_object *items, const struct exposed_member *members,
		      const struct exposed_label *labels)
{
	bool is_array = json_object_is_type(items, json_type_array);
	size_t count = is_array ? json_length(items) : items != NULL;
	const char *help = NULL; /* until it is printed */

	for (const struct exposed_member *exposed = members; exposed->name; exposed++) {
		help = exposed->help ?: help;
		for (size_t i = 0; i < count; i++) {
			struct json_object *item =
				is_array ? json_object_array_get_idx(items, i) : items;
			double value = value_of(item, exposed);

			if (!isfinite(value))
				continue;
			if (help)
				fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", exposed->name,
					take_ptr(help), exposed->name,
					text_ends_with(exposed->name, "_total") ? "counter" :
										  "gauge");
			print_sample(out, item, exposed, labels, value);
		}
	}
}
