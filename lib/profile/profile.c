/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/profile.h"

#include "base/clock.h"
#include "base/error.h"

/* Few enough to stay in the CPU's cache. */
#define ENTRIES_FOR_SINK 8192
#define KEY_BYTES (offsetof(struct profile_key, context) + sizeof(uint32_t))

/* Each length is a multiple of the one before, so that slots merge exactly. */
static uint64_t next_slot_length(uint64_t ns)
{
	static const uint64_t lengths_ms[] = { 10,    50,    100,    500,    1000,    2000,   10000,
					       30000, 60000, 120000, 600000, 1800000, 3600000 };

	for (size_t i = 0; i < ARRAY_SIZE(lengths_ms); i++)
		if (lengths_ms[i] * NS_PER_MS > ns)
			return lengths_ms[i] * NS_PER_MS;
	return 2 * ns;
}

static int add_entry(struct interner *entries, const struct profile_key *key, struct amount amount)
{
	/* A stack remembers its latest entry, which spares most samples a second look-up. */
	struct interned **latest = interned_value(key->stack), *entry = latest ? *latest : NULL;

	entries->value_size = sizeof(amount);
	if (!entry || memcmp(entry->key, key, KEY_BYTES) != 0)
		entry = interner_add(entries, key, KEY_BYTES);
	if (!entry)
		return -ENOMEM;
	if (latest)
		*latest = entry;
	amount_add(interned_value(entry), amount);
	return 0;
}

static int lengthen_slots(struct profile *profile, uint64_t slot_ns)
{
	struct interner merged = {};
	int r = 0;

	for (size_t i = 0; i < profile->stacks.count; i++)
		*(struct interned **)interned_value(profile->stacks.items[i]) = NULL;
	for (size_t i = 0; r == 0 && i < profile_count(profile); i++) {
		struct profile_key key = *profile_key(profile, i);

		key.slot = key.slot * profile->slot_ns / slot_ns;
		r = add_entry(&merged, &key, profile_amount(profile, i));
	}
	interner_done(&profile->entries);
	profile->entries = merged;
	profile->slot_ns = slot_ns;
	return r;
}

static int find_slot(struct profile *profile, uint64_t time_ns, uint64_t *ret)
{
	uint64_t slot_ns = profile->slot_ns ?: next_slot_length(0);
	int r = 0;

	while (time_range_length(profile->sampled) / slot_ns > PROFILE_MAX_SLOTS)
		slot_ns = next_slot_length(slot_ns);
	if (slot_ns != profile->slot_ns)
		r = lengthen_slots(profile, slot_ns);
	*ret = time_ns / slot_ns;
	return r;
}

static uint64_t start_of(const struct sample *sample)
{
	return scan_sample_start_ns(sample->record, sample->time_ns);
}

/* A long wait belongs to each of the slots that it lasts through. */
static int add_over_time(struct profile *profile, struct profile_key key,
			 const struct sample *sample)
{
	struct amount rest = { 1, sample->record->period };
	uint64_t last_slot = key.slot, from_ns = start_of(sample);
	int r = 0;

	for (key.slot = from_ns / profile->slot_ns; r == 0 && key.slot < last_slot; key.slot++) {
		uint64_t part_ns = (key.slot + 1) * profile->slot_ns - from_ns;

		r = add_entry(&profile->entries, &key, (struct amount){ .period = part_ns });
		rest.period -= part_ns;
		from_ns += part_ns;
	}
	return r ?: add_entry(&profile->entries, &key, rest);
}

static void add_to_totals(struct profile *profile, const struct sample *sample)
{
	const struct decoded_record *record = sample->record;

	if (profile->total.samples == 0) {
		profile->event = sample->is_wall_time ?
					 SELECTION_WALL_TIME :
					 frame_table_text(profile->frames, record->event->name);
		profile->has_waits =
			sample->is_wall_time || recorded_event_is_off_cpu(record->event);
		profile->event_is_clock =
			!profile->has_waits && recorded_event_is_clock(record->event);
		profile->uniform_period = record->period;
		profile->sampled = (struct time_range){ sample->time_ns, sample->time_ns };
	}
	if (profile->uniform_period != record->period)
		profile->uniform_period = 0;
	profile->sampled.start_ns = MIN(profile->sampled.start_ns, start_of(sample));
	profile->sampled.end_ns = MAX(profile->sampled.end_ns, sample->time_ns);
	amount_add(&profile->total, (struct amount){ 1, record->period });
}

static int find_stack(struct profile *profile, const struct sample *sample,
		      struct stack_namer *namer, struct interned **ret)
{
	struct stack stack;
	int r = stack_namer_name(namer, sample->record, !(profile->details & PROFILE_STACK),
				 &stack);

	if (r < 0)
		return r;
	profile->stacks.value_size = sizeof(struct interned *);
	*ret = interner_add(&profile->stacks, stack.frames, stack.depth * sizeof(*stack.frames));
	return *ret ? 0 : -ENOMEM;
}

int profile_add(struct profile *profile, const struct sample *sample, struct stack_namer *namer,
		struct error *err)
{
	const struct decoded_record *record = sample->record;
	unsigned details = profile->details;
	struct profile_key key = {
		.host = details & PROFILE_HOST ? sample->host : NULL,
		.process = details & PROFILE_PROCESS_NAME ? sample->process : NULL,
		.thread = details & PROFILE_THREAD_NAME ? sample->thread : NULL,
		.cgroup = details & PROFILE_CGROUP ? sample->cgroup : NULL,
		.pid = details & PROFILE_PID ? record->pid : 0,
		.tid = details & PROFILE_TID ? record->tid : 0,
		.cpu = details & PROFILE_CPU ? record->cpu : 0,
	};
	int r = details & PROFILE_CONTEXT ? stack_namer_context(namer, record) : 0;

	key.context = r;
	add_to_totals(profile, sample);
	if (r >= 0 && (details & PROFILE_TIME))
		r = find_slot(profile, sample->time_ns, &key.slot);
	if (r >= 0 && (details & (PROFILE_LEAF | PROFILE_STACK)))
		r = find_stack(profile, sample, namer, &key.stack);
	if (r >= 0 && (details & PROFILE_TIME) && profile->has_waits)
		r = add_over_time(profile, key, sample);
	else if (r >= 0)
		r = add_entry(&profile->entries, &key, (struct amount){ 1, record->period });
	if (r >= 0 && profile->sink.take && profile_count(profile) >= ENTRIES_FOR_SINK) {
		r = profile->sink.take(profile->sink.context, profile);
		profile_done(profile);
	}
	return r < 0 ? error_oom(err) : 0;
}

static int collect_file(struct profile *profile, struct scan *scan, struct sample_picker *picker,
			struct error *err)
{
	struct decoded_record record;
	struct sample sample;
	uint64_t time_ns;
	int r;

	while ((r = scan_next_record(scan, &record, &time_ns, err)) > 0) {
		r = sample_picker_feed(picker, &record, time_ns, &sample, err);
		if (r > 0)
			r = profile_add(profile, &sample, sample_picker_namer(picker), err);
		if (r < 0)
			break;
	}
	return r;
}

int profile_collect(struct profile *profile, struct scan *scan, struct error *err)
{
	_cleanup_(sample_picker_freep) struct sample_picker *picker = NULL;
	const struct event_tally *tally;
	struct perfdata_input *input;
	int r = sample_picker_new(scan, profile->frames, FIRST_SAMPLED_EVENT, &picker, err);

	scan_trim_waits(scan);
	while (r == 0 && (r = scan_next_file(scan, &input, err)) > 0) {
		r = sample_picker_begin_file(picker, input, err) ?:
			    collect_file(profile, scan, picker, err);
		if (r < 0)
			error_prefix(err, "%s", scan_path(scan));
	}
	if (r < 0)
		return r;
	for (size_t i = 0; !profile->other_event && (tally = sample_picker_tally(picker, i)); i++)
		if (!tally->selected)
			profile->other_event = tally->name;
	return sample_picker_check(picker, err);
}

void profile_done(struct profile *profile)
{
	interner_done(&profile->stacks);
	interner_done(&profile->entries);
}
