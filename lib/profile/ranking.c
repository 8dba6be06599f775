/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/ranking.h"

#include <errno.h>
#include <math.h>

#include "base/array.h"
#include "profile/cgroup_path.h"

const struct rank_kind rank_kinds[RANK_BY_KINDS] = {
	[RANK_BY_FUNCTION] = { "function", "library", PROFILE_STACK },
	[RANK_BY_LINE] = { "line", "function", PROFILE_STACK },
	[RANK_BY_LIBRARY] = { "library", NULL, PROFILE_STACK },
	[RANK_BY_PROCESS] = { "process", "pid", PROFILE_PROCESS_NAME | PROFILE_PID | PROFILE_HOST },
	[RANK_BY_THREAD] = { "thread", "tid", PROFILE_THREAD_NAME | PROFILE_TID | PROFILE_HOST },
	[RANK_BY_COMM] = { "comm", NULL, PROFILE_THREAD_NAME },
	[RANK_BY_UNIT] = { "unit", NULL, PROFILE_CGROUP },
	[RANK_BY_CONTAINER] = { "container", NULL, PROFILE_CGROUP },
	[RANK_BY_CGROUP] = { "cgroup", NULL, PROFILE_CGROUP },
	[RANK_BY_CPU] = { "cpu", NULL, PROFILE_CPU },
	[RANK_BY_CONTEXT] = { "context", NULL, PROFILE_CONTEXT },
	[RANK_BY_HOST] = { "host", NULL, PROFILE_HOST },
};

struct counted_row {
	size_t last_entry; /* recursion must not count a sample twice */
	struct rank_row row;
};

static struct counted_row *find_row_on(struct ranking *ranking, const char *host, const char *name,
				       const char *qualifier)
{
	struct frame_table *frames = ranking->frames;
	const char *key[] = { frame_table_text(frames, name),
			      qualifier ? frame_table_text(frames, qualifier) : NULL, host };
	struct counted_row *counted =
		interned_value(interner_add(&ranking->counted_rows, key, sizeof(key)));

	if (!counted || frames->failed)
		return NULL;
	counted->row.name = key[0];
	counted->row.qualifier = key[1];
	counted->row.host = host;
	return counted;
}

static struct counted_row *find_row(struct ranking *ranking, const char *name,
				    const char *qualifier)
{
	return find_row_on(ranking, NULL, name, qualifier);
}

static struct counted_row *row_of_frame(struct ranking *ranking, const struct frame *frame)
{
	char line[NAME_MAX + 16];

	if (ranking->by == RANK_BY_FUNCTION)
		return find_row(ranking, frame->function, frame_library(frame));
	if (ranking->by == RANK_BY_LIBRARY)
		return find_row(ranking, frame_library(frame), NULL);
	if (frame->file)
		snprintf(line, sizeof(line), "%.255s:%u", basename(frame->file), frame->line);
	return find_row(ranking, frame->file ? line : "[unknown]", frame->function);
}

static struct counted_row *row_of_cgroup(struct ranking *ranking, const char *path)
{
	struct cgroup_part part;

	if (!path || ranking->by == RANK_BY_CGROUP)
		return find_row(ranking, path ?: "[unknown]", NULL);
	part = (ranking->by == RANK_BY_UNIT ? cgroup_unit : cgroup_container)(path);
	return find_row(ranking, part.text[0] ? part.text : "[none]", NULL);
}

static struct counted_row *row_of_key(struct ranking *ranking, const struct profile_key *key,
				      unsigned details)
{
	const char *name = key->process ?: key->thread;
	char number[16];

	switch (ranking->by) {
	case RANK_BY_PROCESS:
	case RANK_BY_THREAD:
		snprintf(number, sizeof(number), "%d", key->process ? key->pid : key->tid);
		/* Ids change between the sides of a comparison, whose profiles leave them out. */
		if (details & (PROFILE_PID | PROFILE_TID))
			return find_row_on(ranking, key->host, name, number);
		return find_row(ranking, name, NULL);
	case RANK_BY_HOST:
		return find_row(ranking, key->host, NULL);
	case RANK_BY_COMM:
		return find_row(ranking, name, NULL);
	case RANK_BY_CPU:
		snprintf(number, sizeof(number), "%d", key->cpu);
		return find_row(ranking, key->cpu < 0 ? "[unknown]" : number, NULL);
	case RANK_BY_CONTEXT:
		return find_row(ranking, context_name(key->context), NULL);
	default:
		return row_of_cgroup(ranking, key->cgroup);
	}
}

static int count_entry(struct ranking *ranking, const struct profile *profile, size_t entry)
{
	const struct profile_key *key = profile_key(profile, entry);
	struct amount amount = profile_amount(profile, entry);
	struct stack stack = profile_stack(key);

	ranking->n_entries++;
	for (size_t i = 0; i < MAX(stack.depth, 1); i++) {
		struct counted_row *counted = stack.depth ?
						      ranking->frame_rows[stack.frames[i]] :
						      row_of_key(ranking, key, profile->details);

		if (!counted && stack.depth)
			counted = ranking->frame_rows[stack.frames[i]] = row_of_frame(
				ranking, frame_table_get(ranking->frames, stack.frames[i]));
		if (!counted)
			return -ENOMEM;
		if (i == 0)
			amount_add(&counted->row.self, amount);
		if (counted->last_entry != ranking->n_entries)
			amount_add(&counted->row.total, amount);
		counted->last_entry = ranking->n_entries;
	}
	return 0;
}

static int compare_totals(const void *left, const void *right)
{
	const struct rank_row *a = left, *b = right;

	return COMPARE(b->total.period, a->total.period) ?:
		       strcmp(a->name, b->name)		 ?:
		       strcmp(a->qualifier ?: "", b->qualifier ?: "") ?:
		       strcmp(a->host ?: "", b->host ?: "");
}

static int compare_selves(const void *left, const void *right)
{
	const struct rank_row *a = left, *b = right;

	return COMPARE(b->self.period, a->self.period) ?: compare_totals(a, b);
}

static int count_entries(void *context, const struct profile *profile)
{
	struct ranking *ranking = context;
	size_t n_frames = profile->frames->frames.count;
	int r = array_reserve(ranking->frame_rows, ranking->frame_rows_capacity, n_frames);

	ranking->frames = profile->frames;
	ranking->counted_rows.value_size = sizeof(struct counted_row);
	while (r == 0 && ranking->n_frame_rows < n_frames)
		ranking->frame_rows[ranking->n_frame_rows++] = NULL;
	for (size_t i = 0; r == 0 && i < profile_count(profile); i++)
		r = count_entry(ranking, profile, i);
	return r;
}

struct profile_sink ranking_sink(struct ranking *ranking)
{
	return (struct profile_sink){ count_entries, ranking };
}

int ranking_finish(struct ranking *ranking, const struct profile *profile)
{
	const struct interner *counted_rows = &ranking->counted_rows;

	if (count_entries(ranking, profile) == 0)
		ranking->rows = calloc(counted_rows->count + 1, sizeof(*ranking->rows));
	if (!ranking->rows)
		return -ENOMEM;
	for (; ranking->count < counted_rows->count; ranking->count++) {
		struct counted_row *counted = interned_value(counted_rows->items[ranking->count]);

		ranking->rows[ranking->count] = counted->row;
	}
	qsort(ranking->rows, ranking->count, sizeof(*ranking->rows), compare_selves);
	return 0;
}

void ranking_sort_by_total(struct ranking *ranking)
{
	qsort(ranking->rows, ranking->count, sizeof(*ranking->rows), compare_totals);
}

void ranking_done(struct ranking *ranking)
{
	interner_done(&ranking->counted_rows);
	free(ranking->frame_rows);
	free(ranking->rows);
}

static int compare_changes(const void *left, const void *right, void *by_total)
{
	const struct rank_change *a = left, *b = right;
	int self = COMPARE(fabs(b->self[1] - b->self[0]), fabs(a->self[1] - a->self[0]));
	int total = COMPARE(fabs(b->total[1] - b->total[0]), fabs(a->total[1] - a->total[0]));

	return (*(bool *)by_total ? total ?: self : self ?: total) ?: strcmp(a->name, b->name);
}

int ranking_compare(const struct ranking rankings[2], const double seconds[2], bool by_total,
		    struct rank_change **ret, size_t *ret_count)
{
	_cleanup_(interner_done) struct interner names = {};
	_cleanup_free_ struct rank_change *changes =
		calloc(rankings[0].count + rankings[1].count + 1, sizeof(*changes));

	if (!changes)
		return -ENOMEM;
	for (int side = 0; side < 2; side++)
		for (size_t i = 0; i < rankings[side].count; i++) {
			const struct rank_row *row = &rankings[side].rows[i];
			const char *key[] = { row->name, row->qualifier };
			struct interned *item = interner_add(&names, key, sizeof(key));

			if (!item)
				return -ENOMEM;
			changes[item->index].name = row->name;
			changes[item->index].qualifier = row->qualifier;
			changes[item->index].self[side] = row->self.period / seconds[side];
			changes[item->index].total[side] = row->total.period / seconds[side];
		}
	qsort_r(changes, names.count, sizeof(*changes), compare_changes, &by_total);
	*ret_count = names.count;
	*ret = take_ptr(changes);
	return 0;
}
