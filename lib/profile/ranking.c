/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/ranking.h"

#include <errno.h>
#include <math.h>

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
	size_t last_entry; /* plus one: recursion must not count a sample twice */
	struct rank_row row;
};

struct ranker {
	const struct profile *profile;
	enum rank_by by;
	struct interner rows;
	struct counted_row **frame_rows; /* by frame */
};

static struct counted_row *find_row_on(struct ranker *ranker, const char *host, const char *name,
				       const char *qualifier)
{
	struct frame_table *frames = ranker->profile->frames;
	const char *key[] = { frame_table_text(frames, name),
			      qualifier ? frame_table_text(frames, qualifier) : NULL, host };
	struct counted_row *counted = interned_value(interner_add(&ranker->rows, key, sizeof(key)));

	if (!counted || frames->failed)
		return NULL;
	counted->row.name = key[0];
	counted->row.qualifier = key[1];
	counted->row.host = host;
	return counted;
}

static struct counted_row *find_row(struct ranker *ranker, const char *name, const char *qualifier)
{
	return find_row_on(ranker, NULL, name, qualifier);
}

static struct counted_row *row_of_frame(struct ranker *ranker, const struct frame *frame)
{
	char line[NAME_MAX + 16];

	if (ranker->by == RANK_BY_FUNCTION)
		return find_row(ranker, frame->function, frame_library(frame));
	if (ranker->by == RANK_BY_LIBRARY)
		return find_row(ranker, frame_library(frame), NULL);
	if (frame->file)
		snprintf(line, sizeof(line), "%.255s:%u", basename(frame->file), frame->line);
	return find_row(ranker, frame->file ? line : "[unknown]", frame->function);
}

static struct counted_row *row_of_cgroup(struct ranker *ranker, const char *path)
{
	struct cgroup_part part;

	if (!path || ranker->by == RANK_BY_CGROUP)
		return find_row(ranker, path ?: "[unknown]", NULL);
	part = (ranker->by == RANK_BY_UNIT ? cgroup_unit : cgroup_container)(path);
	return find_row(ranker, part.text[0] ? part.text : "[none]", NULL);
}

static struct counted_row *row_of_key(struct ranker *ranker, const struct profile_key *key)
{
	const char *name = key->process ?: key->thread;
	char number[16];

	switch (ranker->by) {
	case RANK_BY_PROCESS:
	case RANK_BY_THREAD:
		snprintf(number, sizeof(number), "%d", key->process ? key->pid : key->tid);
		/* Ids change between the sides of a comparison, whose profiles leave them out. */
		if (ranker->profile->details & (PROFILE_PID | PROFILE_TID))
			return find_row_on(ranker, key->host, name, number);
		return find_row(ranker, name, NULL);
	case RANK_BY_HOST:
		return find_row(ranker, key->host, NULL);
	case RANK_BY_COMM:
		return find_row(ranker, name, NULL);
	case RANK_BY_CPU:
		snprintf(number, sizeof(number), "%d", key->cpu);
		return find_row(ranker, key->cpu < 0 ? "[unknown]" : number, NULL);
	case RANK_BY_CONTEXT:
		return find_row(ranker, context_name(key->context), NULL);
	default:
		return row_of_cgroup(ranker, key->cgroup);
	}
}

static int count_entry(struct ranker *ranker, size_t entry)
{
	const struct profile_key *key = profile_key(ranker->profile, entry);
	struct amount amount = profile_amount(ranker->profile, entry);
	struct stack stack = profile_stack(key);

	for (size_t i = 0; i < MAX(stack.depth, 1); i++) {
		struct counted_row *counted =
			stack.depth ? ranker->frame_rows[stack.frames[i]] : row_of_key(ranker, key);

		if (!counted && stack.depth)
			counted = ranker->frame_rows[stack.frames[i]] = row_of_frame(
				ranker, frame_table_get(ranker->profile->frames, stack.frames[i]));
		if (!counted)
			return -ENOMEM;
		if (i == 0)
			amount_add(&counted->row.self, amount);
		if (counted->last_entry != entry + 1)
			amount_add(&counted->row.total, amount);
		counted->last_entry = entry + 1;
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

static void ranker_done(struct ranker *ranker)
{
	interner_done(&ranker->rows);
	free(ranker->frame_rows);
}

int ranking_init(const struct profile *profile, enum rank_by by, struct ranking *ret)
{
	_cleanup_(ranker_done) struct ranker ranker = {
		.profile = profile,
		.by = by,
		.rows.value_size = sizeof(struct counted_row),
		.frame_rows = calloc(profile->frames->frames.count, sizeof(*ranker.frame_rows)),
	};
	struct ranking ranking = {};
	int r = ranker.frame_rows ? 0 : -ENOMEM;

	for (size_t i = 0; r == 0 && i < profile_count(profile); i++)
		r = count_entry(&ranker, i);
	ranking.rows = r < 0 ? NULL : calloc(ranker.rows.count + 1, sizeof(*ranking.rows));
	if (!ranking.rows)
		return -ENOMEM;
	for (; ranking.count < ranker.rows.count; ranking.count++) {
		struct counted_row *counted = interned_value(ranker.rows.items[ranking.count]);

		ranking.rows[ranking.count] = counted->row;
	}
	qsort(ranking.rows, ranking.count, sizeof(*ranking.rows), compare_selves);
	*ret = ranking;
	return 0;
}

void ranking_sort_by_total(struct ranking *ranking)
{
	qsort(ranking->rows, ranking->count, sizeof(*ranking->rows), compare_totals);
}

void ranking_done(struct ranking *ranking)
{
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
