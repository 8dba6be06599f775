/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "record/backlog.h"

#include <errno.h>

#include "process/mapped_file.h"

#define KEPT_CAPACITY_BYTES (256 * KIB)

/* Returns the copy's size. */
static size_t copy_tightly(uint8_t *to, const struct perf_event_header *record,
			   const struct sample *sample)
{
	const uint8_t *from = (const uint8_t *)record;
	size_t stack_at, after_stack;
	uint64_t room;

	if (!sample || sample->stack_room == 0) {
		memcpy(to, from, record->size);
		return record->size;
	}
	stack_at = sample->stack - from;
	after_stack = stack_at + sample->stack_room;
	room = ALIGN_UP(MAX(sample->stack_size, 1), 8);
	memcpy(mempcpy(to, from, stack_at + room), from + after_stack, record->size - after_stack);
	memcpy(to + stack_at - sizeof(room), &room, sizeof(room));
	return record->size - (sample->stack_room - room);
}

int backlog_push(struct backlog *backlog, const struct perf_event_header *record,
		 const struct sample *sample, struct mapped_file *file)
{
	const size_t record_at = offsetof(struct backlog_entry, record);
	struct buffer *entries = &backlog->entries;
	struct backlog_entry *entry;
	size_t size;

	if (backlog->first > backlog_size_bytes(backlog)) {
		entries->size -= backlog->first;
		memmove(entries->data, entries->data + backlog->first, entries->size);
		backlog->first = 0;
	}
	entries->failed = false;
	entry = buffer_reserve(entries, record_at + record->size);
	if (!entry)
		return -ENOMEM;

	size = copy_tightly((uint8_t *)entry + record_at, record, sample);
	entry->record.size = size;
	entry->size = record_at + size;
	entry->file = file;
	entries->size += entry->size;
	return 0;
}

void backlog_pop(struct backlog *backlog)
{
	const struct backlog_entry *entry = backlog_first(backlog);

	mapped_file_put(entry->file);
	backlog->first += entry->size;
	if (backlog_size_bytes(backlog) > 0)
		return;
	backlog->first = backlog->entries.size = 0;
	if (backlog->entries.capacity > KEPT_CAPACITY_BYTES)
		buffer_done(&backlog->entries);
}

void backlog_done(struct backlog *backlog)
{
	while (backlog_first(backlog))
		backlog_pop(backlog);
	buffer_done(&backlog->entries);
}
