/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "batch.h"

#include <ctype.h>
#include <errno.h>

#include "base/text.h"
#include "origin.h"
#include "process/jit_names.h"

#define MAX_ENTRIES 16000 /* Pyroscope's limit for a profile */
#define COUNTED_BITS 15

/* The most that the numbers and tags around each thing's texts can take. */
#define SERIES_BYTES 320
#define ENTRY_BYTES 48
#define STACK_FRAME_BYTES 3
#define FRAME_BYTES 56
#define MAPPING_BYTES 100

struct owner {
	struct series *series;
	const char *process;
};

/* NULL when out of memory. */
static const char *intern_printable(struct frame_table *frames, const char *text)
{
	_cleanup_free_ char *printable = text_printable(text);

	return printable ? frame_table_text(frames, printable) : NULL;
}

/* Pyroscope joins a type with others by ":", and refuses "-". */
static const char *type_of_event(struct frame_table *frames, const char *event)
{
	char type[128];
	size_t length = snprintf(type, sizeof(type), "%s%.100s",
				 isalpha((unsigned char)*event) ? "" : "event_", event);

	for (size_t i = 0; i < length; i++)
		if (!isalnum((unsigned char)type[i]))
			type[i] = '_';
	while (type[length - 1] == '_')
		type[--length] = '\0';
	return frame_table_text(frames, type);
}

static enum series_kind kind_of(const struct sample *sample)
{
	if (sample->is_wall_time)
		return SERIES_WALL;
	if (recorded_event_is_clock(sample->record->event))
		return SERIES_CPU;
	return recorded_event_is_off_cpu(sample->record->event) ? SERIES_OFF_CPU : SERIES_EVENTS;
}

static struct series *find_series(struct batch *batch, const struct sample *sample,
				  uint64_t period_ns)
{
	static const char *const types[SERIES_EVENTS + 1] = {
		[SERIES_CPU] = "cpu",
		[SERIES_OFF_CPU] = "off_cpu",
		[SERIES_WALL] = "wall",
	};
	struct origin origin = origin_of(sample->cgroup, sample->process);
	struct frame_table *frames = batch->frames;
	struct series_key key = {
		.service = intern_printable(frames, origin.service.text),
		.container = intern_printable(frames, origin.container.text),
		.pod = frame_table_text(frames, origin.pod.text),
		.period_ns = period_ns,
		.kind = kind_of(sample),
	};
	struct interned *item;
	struct series *series;

	key.type = type_of_event(frames, types[key.kind] ?: sample->record->event->name);
	batch->series.value_size = sizeof(*series);
	item = key.service && key.container ? interner_add(&batch->series, &key, sizeof(key)) :
					      NULL;
	series = interned_value(item);
	if (series) {
		series->key = key;
		series->index = item->index;
	}
	return series;
}

static const struct owner *find_owner(struct batch *batch, const struct sample *sample)
{
	const struct decoded_record *record = sample->record;
	uint64_t period_ns = kind_of(sample) == SERIES_CPU ? record->period : 0;
	const uint64_t key[] = { record->event->index, (uintptr_t)sample->cgroup,
				 (uintptr_t)sample->process, period_ns };
	struct owner *owner;

	batch->owners.value_size = sizeof(*owner);
	owner = interned_value(interner_add(&batch->owners, key, sizeof(key)));
	if (owner && !owner->series) {
		owner->series = find_series(batch, sample, period_ns);
		owner->process =
			frame_table_text(batch->frames, process_family(sample->process).text);
	}
	return owner && owner->series ? owner : NULL;
}

/* thing is an address, or odd. The cache forgets, so it may count twice, but never not at all. */
static bool count_once(struct batch *batch, const struct series *series, uint64_t thing)
{
	uint64_t key = thing ^ ((uint64_t)series->index + 1) << 48;
	uint64_t *slot = &batch->counted[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - COUNTED_BITS)];
	bool is_new = *slot != key;

	*slot = key;
	return is_new;
}

/* What is not printable is sent as "\xNN". */
static uint64_t text_bytes(const char *text)
{
	uint64_t bytes = 0;

	for (; *text; text++)
		bytes += *text >= ' ' && *text <= '~' ? 1 : 4;
	return bytes;
}

static enum late_names late_names_of(const struct frame *frame)
{
	const struct binary *binary = frame->binary;

	if (frame->named || !binary || binary->id.size == 0)
		return LATE_NONE;
	if (!binary->symbols)
		return LATE_BINARY;
	return text_equal(binary->path, JIT_PATH) ? LATE_JIT : LATE_NONE;
}

/* As for pprof, where each series spells out its own names. */
static uint64_t cost_of(struct batch *batch, const struct batch_entry *entry)
{
	const struct series *series = entry->series;
	struct stack stack = batch_entry_stack(entry);
	uint64_t bytes = ENTRY_BYTES + STACK_FRAME_BYTES * stack.depth;

	if (count_once(batch, series, (uintptr_t)entry->process))
		bytes += FRAME_BYTES + text_bytes(entry->process);
	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame;

		if (!count_once(batch, series, (uint64_t)stack.frames[i] << 1 | 1))
			continue;
		frame = frame_table_get(batch->frames, stack.frames[i]);
		bytes += FRAME_BYTES + text_bytes(frame->function);
		if (count_once(batch, series, (uintptr_t)frame->binary))
			bytes += MAPPING_BYTES +
				 text_bytes(frame->binary ? frame->binary->path : "");
		batch->late_names = MAX(batch->late_names, late_names_of(frame));
	}
	return bytes;
}

static struct batch_entry *find_entry(struct batch *batch, const struct owner *owner,
				      struct stack stack)
{
	struct batch_entry key = { .series = owner->series, .process = owner->process }, *entry;

	key.stack = interner_add(&batch->stacks, stack.frames, stack.depth * sizeof(*stack.frames));
	batch->entries.value_size = sizeof(*entry);
	entry = interned_value(
		interner_add(&batch->entries, &key, offsetof(struct batch_entry, amount)));
	if (entry && !entry->series)
		*entry = key;
	return key.stack ? entry : NULL;
}

static uint64_t cost_of_series(const struct series_key *key)
{
	return SERIES_BYTES + 2 * strlen(key->type) + strlen(key->service) +
	       strlen(key->container) + strlen(key->pod);
}

int batch_add(struct batch *batch, const struct sample *sample, struct stack_namer *namer,
	      uint64_t max_bytes, uint64_t series_bytes)
{
	const struct amount amount = { 1, sample->record->period };
	const struct owner *owner = find_owner(batch, sample);
	struct batch_entry *entry;
	struct stack stack;

	batch->counted = batch->counted ?: calloc(1 << COUNTED_BITS, sizeof(*batch->counted));
	if (!owner || !batch->counted ||
	    stack_namer_name(namer, sample->record, false, &stack) < 0 ||
	    !(entry = find_entry(batch, owner, stack)))
		return -ENOMEM;

	if (entry->amount.samples == 0) {
		struct series *series = owner->series;
		uint64_t bytes =
			batch->size_bytes + cost_of(batch, entry) +
			(series->entries ? 0 : series_bytes + cost_of_series(&series->key));

		if (batch->n_samples > 0 &&
		    (bytes > max_bytes || batch->entries.count > MAX_ENTRIES))
			return 0;
		batch->size_bytes = bytes;
		entry->next = series->entries;
		series->entries = entry;
	}
	amount_add(&entry->amount, amount);
	amount_add(&owner->series->total, amount);
	batch->time.start_ns =
		MIN(batch->n_samples ? batch->time.start_ns : UINT64_MAX, sample->time_ns);
	batch->time.end_ns = MAX(batch->time.end_ns, sample->time_ns + 1);
	batch->n_samples++;
	return 1;
}

/* Only the last can be empty: that of the sample which did not fit. */
const struct series *batch_series(const struct batch *batch, size_t index)
{
	const struct series *series =
		index < batch->series.count ? interned_value(batch->series.items[index]) : NULL;

	return series && series->entries ? series : NULL;
}

void batch_done(struct batch *batch)
{
	interner_done(&batch->series);
	interner_done(&batch->stacks);
	interner_done(&batch->entries);
	interner_done(&batch->owners);
	free(batch->counted);
	*batch = (struct batch){ .frames = batch->frames };
}
