/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "symbols/jit_index.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/macros.h"

#define MAX_RECENT 1024
/* How long a line outlives the one that replaced it, for the samples still on their way. */
#define HISTORY_NS (10 * NS_PER_SEC)
#define MAX_STEPS 4096

static uint64_t end_of(const struct jit_line *line)
{
	return line->function.start + line->function.size;
}

static bool is_newer(const struct jit_line *a, const struct jit_line *b)
{
	return a->function.name_offset > b->function.name_offset;
}

static int compare_lines(const void *first, const void *second)
{
	const struct jit_function *a = &((const struct jit_line *)first)->function;
	const struct jit_function *b = &((const struct jit_line *)second)->function;

	return COMPARE(a->start, b->start) ?: COMPARE(a->name_offset, b->name_offset);
}

static void measure_reach(struct jit_lines *lines)
{
	uint64_t furthest = 0;

	for (size_t i = 0; i < lines->count; i++) {
		furthest = MAX(furthest, end_of(&lines->items[i]));
		lines->items[i].reach = furthest - lines->items[i].function.start;
	}
}

static int merge(struct jit_lines *lines, const struct jit_line *sorted, size_t count)
{
	size_t old = lines->count;

	if (array_reserve(lines->items, lines->capacity, old + count) < 0)
		return -ENOMEM;
	lines->count += count;
	while (count > 0) {
		struct jit_line *to = &lines->items[old + count - 1];

		if (old > 0 && compare_lines(&lines->items[old - 1], &sorted[count - 1]) > 0)
			*to = lines->items[--old];
		else
			*to = sorted[--count];
	}
	return 0;
}

static bool replaces(const struct jit_line *a, const struct jit_line *b, uint64_t before_ns)
{
	return a->function.start < end_of(b) && b->function.start < end_of(a) && is_newer(a, b) &&
	       a->latest_ns <= before_ns;
}

static void drop_replaced(struct jit_lines *lines, uint64_t before_ns)
{
	size_t kept = 0;

	for (size_t i = 0; i < lines->count; i++) {
		struct jit_line line = lines->items[i];

		while (kept > 0 && replaces(&line, &lines->items[kept - 1], before_ns))
			kept--;
		if (kept == 0 || !replaces(&lines->items[kept - 1], &line, before_ns))
			lines->items[kept++] = line;
	}
	lines->count = kept;
}

/* Lines that the caller has marked are in use, and are the last to go. */
static int compare_worth(const void *first, const void *second)
{
	const struct jit_line *a = first, *b = second;

	return COMPARE(b->plane > 0, a->plane > 0) ?:
		       COMPARE(b->function.name_offset, a->function.name_offset);
}

static void make_room(struct jit_index *index, size_t limit)
{
	struct jit_lines *lines = &index->settled;
	size_t keep = limit / 4 * 3;

	drop_replaced(lines, UINT64_MAX);
	if (lines->count <= keep)
		return;
	qsort(lines->items, lines->count, sizeof(struct jit_line), compare_worth);
	index->dropped += lines->count - keep;
	lines->count = keep;
	qsort(lines->items, lines->count, sizeof(struct jit_line), compare_lines);
}

static int add_sorted(struct jit_index *index, const struct jit_line *lines, size_t count,
		      size_t limit)
{
	struct jit_lines *recent = &index->recent, *settled = &index->settled;
	uint64_t now_ns;

	if (count == 0)
		return 0;
	now_ns = lines[0].latest_ns;
	if (recent->count + count <= MAX_RECENT &&
	    settled->count + recent->count + count <= limit) {
		if (merge(recent, lines, count) < 0)
			return -ENOMEM;
		measure_reach(recent);
		return 0;
	}

	if (array_reserve(settled->items, settled->capacity,
			  settled->count + recent->count + count) < 0)
		return -ENOMEM;
	merge(settled, recent->items, recent->count);
	recent->count = 0;
	merge(settled, lines, count);
	drop_replaced(settled, now_ns - MIN(now_ns, HISTORY_NS));
	if (settled->count > limit)
		make_room(index, limit);
	measure_reach(settled);
	return 0;
}

int jit_index_add(struct jit_index *index, struct jit_line *lines, size_t count, size_t limit)
{
	qsort(lines, count, sizeof(*lines), compare_lines);
	return add_sorted(index, lines, count, limit);
}

int jit_index_absorb(struct jit_index *index, struct jit_index *other, size_t limit)
{
	int r = add_sorted(index, other->settled.items, other->settled.count, limit) ?:
			add_sorted(index, other->recent.items, other->recent.count, limit);

	index->dropped += other->dropped;
	jit_index_done(other);
	return r;
}

void jit_index_done(struct jit_index *index)
{
	free(index->settled.items);
	free(index->recent.items);
	*index = (struct jit_index){};
}

struct search {
	uint64_t address, from_ns, to_ns;
	struct jit_line *before; /* the newest line that was there all the while */
	struct jit_line *during; /* one that may have appeared meanwhile */
	struct jit_line *after; /* the oldest of the rest */
	bool ambiguous;
};

static void consider(struct search *search, struct jit_line *line)
{
	if (line->latest_ns <= search->from_ns) {
		if (!search->before || is_newer(line, search->before))
			search->before = line;
	} else if (line->earliest_ns <= search->to_ns) {
		if (search->during &&
		    !jit_function_equal(&line->function, &search->during->function))
			search->ambiguous = true;
		search->during = line;
	} else if (!search->after || is_newer(search->after, line)) {
		search->after = line;
	}
}

static void search_lines(struct search *search, struct jit_lines *lines)
{
	size_t low = array_count_up_to(lines->items, lines->count, function.start, search->address);

	for (size_t back = 1; back <= low; back++) {
		struct jit_line *line = &lines->items[low - back];
		uint64_t distance = search->address - line->function.start;

		if (distance >= line->reach)
			return;
		if (back > MAX_STEPS) {
			search->ambiguous = true;
			return;
		}
		if (distance < line->function.size)
			consider(search, line);
	}
}

enum jit_lookup jit_index_find(struct jit_index *index, uint64_t address, uint64_t from_ns,
			       uint64_t to_ns, struct jit_line **ret)
{
	struct search search = { .address = address, .from_ns = from_ns, .to_ns = to_ns };
	struct jit_line *line;

	search_lines(&search, &index->settled);
	search_lines(&search, &index->recent);
	if (search.ambiguous ||
	    (search.before && search.during &&
	     !jit_function_equal(&search.before->function, &search.during->function)))
		return JIT_AMBIGUOUS;
	line = search.before ?: search.during ?: search.after;
	if (!line)
		return JIT_UNKNOWN;
	*ret = line;
	return JIT_FOUND;
}
