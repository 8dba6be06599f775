/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/flame_page.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "profile/flame_tree.h"

/* The build turns each file into a list of its bytes. */
static const unsigned char markup[] = {
#include "lib/profile/page/flame.html.inc"
	0
};
static const unsigned char style[] = {
#include "lib/profile/page/flame.css.inc"
	0
};
static const unsigned char script[] = {
#include "lib/profile/page/flame.js.inc"
	0
};

/* With no '<' in it, nothing in a name can end the element that holds the data. */
static void write_json(const char *text, FILE *out)
{
	for (const char *p = text; *p; p++)
		if (*p == '<')
			fputs("\\u003c", out);
		else
			putc(*p, out);
}

static void set_milliseconds(struct json_object *object, const char *key, uint64_t ns)
{
	json_set_u64(object, key, ns / NS_PER_MS);
}

static void describe_side(const struct coverage *coverage, struct json_object *side)
{
	struct json_object *flaws = json_set(side, "flaws", json_object_new_array());

	json_set_bool(side, "wallClock", !coverage->lacks_wall_clock);
	set_milliseconds(side, "start", coverage->span.start_ns);
	set_milliseconds(side, "end", coverage->span.end_ns);
	json_set_double(side, "seconds", (double)coverage->recorded_ns / NS_PER_SEC);
	json_set_u64(side, "lost", coverage->totals[FLAW_LOSS]);
	for (size_t i = 0; i < coverage->n_flaws; i++) {
		const struct flaw *flaw = &coverage->flaws[i];
		struct json_object *item = json_append(flaws, json_object_new_object());

		json_set_text(item, "kind", flaw_kind_name(flaw->kind));
		set_milliseconds(item, "start", flaw->time.start_ns);
		set_milliseconds(item, "end", flaw->time.end_ns);
		json_set_u64(item, "count", flaw->count);
		json_set_text(item, "cause", flaw->cause);
		json_set_text(item, "host", coverage_flaw_host(coverage, flaw));
	}
}

static struct json_object *summarize(const struct flame_page *page, const struct flame_tree *tree)
{
	struct json_object *root = json_object_new_object();
	struct json_object *sides = json_set(root, "sides", json_object_new_array());
	struct json_object *labels = json_set(root, "labels", json_object_new_array());
	const struct profile *profile = page->profiles[0];

	json_set_text(root, "title", page->title);
	json_set_text(root, "event", profile->event);
	json_set_bool(root, "isClock", profile->event_is_clock);
	json_set_bool(root, "hasWaits", profile->has_waits);
	json_set_bool(root, "thinned", tree->thinned);
	if (profile->slot_ns) {
		set_milliseconds(root, "slotLength", profile->slot_ns);
		set_milliseconds(root, "firstSlot",
				 profile->sampled.start_ns / profile->slot_ns * profile->slot_ns);
	}
	for (size_t i = 0; i < page->n_profiles; i++)
		describe_side(page->coverages[i], json_append(sides, json_object_new_object()));
	for (size_t i = 0; i < tree->labels.count; i++) {
		const struct flame_label *label = interned_key(tree->labels.items[i]);

		json_append(labels, json_new_text(label->name));
		json_append(labels, json_new_text(label->library));
		json_append(labels, json_object_new_int((int)label->kind));
	}
	return root;
}

/* The long lists are flat runs of numbers, printed without a json-c object for each. */
static void write_data(const char *summary, const struct flame_tree *tree, FILE *out)
{
	fputs("{\"summary\":", out);
	write_json(summary, out);
	fputs(",\n\"nodes\":[", out);
	for (size_t i = 0; i < tree->nodes.count; i++) {
		const struct flame_node *node = interned_key(tree->nodes.items[i]);

		/* How far back the parent is: mostly 1. */
		fprintf(out, "%s%zu,%u", i ? "," : "", i + 1 - node->parent, node->label);
	}
	fputs("],\n\"cells\":[", out);
	for (size_t i = 0; i < tree->n_cells; i++) {
		const struct flame_cell *cell = &tree->cells[i];

		fprintf(out, "%s%u,%u,%" PRIu64 ",%" PRIu64, i ? "," : "", cell->node, cell->column,
			cell->amount.samples, cell->amount.period);
	}
	fputs("]}", out);
}

/* Writes the markup up to a mark, and returns what follows the mark. */
static const char *write_up_to(const char *text, const char *mark, FILE *out)
{
	const char *found = strstr(text, mark);

	fwrite(text, 1, found - text, out);
	return found + strlen(mark);
}

int flame_page_write(const struct flame_page *page, FILE *out)
{
	_cleanup_(flame_tree_done) struct flame_tree tree = {};
	_cleanup_json_ struct json_object *described = NULL;
	const char *rest = (const char *)markup, *summary;
	int r = flame_tree_build(&tree, page->profiles, page->n_profiles);

	if (r < 0)
		return r;
	described = summarize(page, &tree);
	summary = page->title ? json_format(described) : NULL;
	if (!summary)
		return -ENOMEM;
	rest = write_up_to(rest, "@STYLE@", out);
	fputs((const char *)style, out);
	rest = write_up_to(rest, "@DATA@", out);
	write_data(summary, &tree, out);
	rest = write_up_to(rest, "@SCRIPT@", out);
	fputs((const char *)script, out);
	fputs(rest, out);
	return 0;
}
