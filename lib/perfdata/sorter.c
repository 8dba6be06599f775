/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "perfdata/sorter.h"

#include <errno.h>

#include "base/array.h"
#include "base/macros.h"

struct sorter_entry {
	uint64_t time_ns;
	size_t offset; /* in records; it also orders records of the same time */
};

static int compare_entries(const void *left, const void *right)
{
	const struct sorter_entry *a = left, *b = right;

	return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->offset, b->offset);
}

static void sort_waiting(struct sorter *sorter)
{
	if (sorter->count > sorter->n_released)
		qsort(sorter->entries + sorter->n_released, sorter->count - sorter->n_released,
		      sizeof(*sorter->entries), compare_entries);
}

static const struct perf_event_header *record_at(const struct sorter *sorter, size_t index)
{
	return (const void *)(sorter->records.data + sorter->entries[index].offset);
}

static void append_record(struct buffer *records, const struct perf_event_header *record)
{
	buffer_add(records, record, record->size);
	if (record->size % sizeof(uint64_t) != 0)
		buffer_align(records, sizeof(uint64_t));
}

static void drop_taken(struct sorter *sorter)
{
	struct buffer kept = sorter->spare;

	kept.size = 0;
	for (size_t i = sorter->n_taken; i < sorter->count; i++) {
		const struct sorter_entry entry = { sorter->entries[i].time_ns, kept.size };

		append_record(&kept, record_at(sorter, i));
		sorter->entries[i - sorter->n_taken] = entry;
	}
	sorter->count = kept.failed ? 0 : sorter->count - sorter->n_taken;
	sorter->n_taken = sorter->n_released = 0;
	sorter->spare = sorter->records;
	sorter->records = kept;
}

int sorter_add(struct sorter *sorter, const struct perf_event_header *record, uint64_t time_ns)
{
	size_t offset;

	if (sorter->n_taken > 0)
		drop_taken(sorter);
	offset = sorter->records.size;
	append_record(&sorter->records, record);
	if (sorter->records.failed ||
	    array_reserve(sorter->entries, sorter->capacity, sorter->count + 1) < 0)
		return -ENOMEM;
	sorter->entries[sorter->count++] = (struct sorter_entry){ time_ns, offset };
	sorter->newest_ns = MAX(sorter->newest_ns, time_ns);

	if (sorter->records.size + sorter->count * sizeof(*sorter->entries) > SORTER_MAX_BYTES) {
		sort_waiting(sorter);
		sorter->n_released = (sorter->count + 1) / 2;
	}
	return 0;
}

void sorter_end_round(struct sorter *sorter)
{
	sort_waiting(sorter);
	while (sorter->n_released < sorter->count &&
	       sorter->entries[sorter->n_released].time_ns <= sorter->round_newest_ns)
		sorter->n_released++;
	sorter->round_newest_ns = sorter->newest_ns;
}

void sorter_release_all(struct sorter *sorter)
{
	sort_waiting(sorter);
	sorter->n_released = sorter->count;
}

const struct perf_event_header *sorter_take(struct sorter *sorter)
{
	return sorter->n_taken < sorter->n_released ? record_at(sorter, sorter->n_taken++) : NULL;
}

void sorter_done(struct sorter *sorter)
{
	buffer_done(&sorter->records);
	buffer_done(&sorter->spare);
	free(sorter->entries);
	*sorter = (struct sorter){};
}
