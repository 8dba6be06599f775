/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "capture/leader_sampling.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/hash.h"
#include "capture/event_ids.h"
#include "capture/records.h"
#include "event/event.h"

/* Gives the number of members, the time enabled, and then their values. */
#define READ_FORMAT (PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_ID)

struct member_value {
	uint64_t value, id;
};

/* Inherited events share their ids, and count for each thread apart. */
struct history {
	uint32_t tid; /* 0 for events that are not inherited */
	struct member_value *values; /* as last seen, in the order of their ids */
	size_t count, capacity;
	UT_hash_handle hh;
};

struct leader_sampling {
	const struct event_list *list;
	const struct event_ids *ids;
	bool inherited;
	struct record_sink onward;
	struct history *histories;
	uint64_t record[RECORD_MAX_BYTES / 8];
};

bool leader_sampling_is_wanted(const struct event_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->events[i].sample_read)
			return true;
	return false;
}

void leader_sampling_adjust(const struct event_list *list, size_t index,
			    struct perf_event_attr *attr)
{
	if (!list->events[index].sample_read)
		return;
	attr->sample_type &= ~PERF_SAMPLE_PERIOD;
	if (list->events[index].leader == index) {
		attr->sample_type |= PERF_SAMPLE_READ;
		attr->read_format = READ_FORMAT;
	} else {
		attr->sample_period = attr->freq = 0;
	}
}

struct leader_sampling *leader_sampling_new(const struct event_list *list,
					    const struct event_ids *ids, bool inherited,
					    struct record_sink onward)
{
	struct leader_sampling *s = calloc(1, sizeof(*s));

	if (!s)
		return NULL;
	s->list = list;
	s->ids = ids;
	s->inherited = inherited;
	s->onward = onward;
	return s;
}

static void forget(struct leader_sampling *s, struct history *history)
{
	HASH_DEL(s->histories, history);
	free(history->values);
	free(history);
}

void leader_sampling_free(struct leader_sampling *s)
{
	while (s && s->histories)
		forget(s, s->histories);
	free(s);
}

static struct history *get_history(struct leader_sampling *s, uint32_t tid)
{
	struct history *history;

	HASH_FIND(hh, s->histories, &tid, sizeof(tid), history);
	if (history || !(history = calloc(1, sizeof(*history))))
		return history;
	history->tid = tid;
	HASH_ADD(hh, s->histories, tid, sizeof(tid), history);
	if (HASH_ADD_FAILED(history))
		free(take_ptr(history));
	return history;
}

/* It is 0 without the memory to note the value, and the next sample then covers both. */
static uint64_t take_increase(struct history *h, const struct member_value *now)
{
	size_t place = array_count_up_to(h->values, h->count, id, now->id);
	uint64_t before = 0;

	if (place > 0 && h->values[place - 1].id == now->id) {
		before = h->values[--place].value;
	} else {
		if (array_reserve(h->values, h->capacity, h->count + 1) < 0)
			return 0;
		memmove(&h->values[place + 1], &h->values[place],
			(h->count++ - place) * sizeof(*now));
	}
	h->values[place] = *now;
	/* A new thread may have the id of one whose exit was missed. */
	return now->value - (now->value >= before ? before : 0);
}

static void expand(struct leader_sampling *s, const struct perf_event_header *record)
{
	struct cursor c = cursor_over(record, record->size);
	const struct sample_head *head = cursor_bytes(&c, sizeof(*head));
	uint64_t count = cursor_u64(&c), *period = &s->record[sizeof(*head) / 8];
	_unused_ uint64_t enabled_ns = cursor_u64(&c);
	const struct member_value *members = cursor_array(&c, count, sizeof(*members));
	struct history *history = c.overrun ? NULL : get_history(s, s->inherited ? head->tid : 0);
	struct sample_head *out = (struct sample_head *)s->record;

	if (!history)
		return;
	*out = *head;
	out->header.size = sizeof(*head) + sizeof(*period) + cursor_left(&c);
	memcpy(period + 1, c.next, cursor_left(&c));
	for (uint64_t i = 0; i < count; i++) {
		out->id = members[i].id;
		*period = take_increase(history, &members[i]);
		if (*period)
			s->onward.push(s->onward.context, &out->header);
	}
}

static void push(void *context, const struct perf_event_header *record)
{
	struct leader_sampling *s = context;

	if (record->type == PERF_RECORD_SAMPLE) {
		int event = event_ids_find(s->ids, ((const struct sample_head *)record)->id);

		if (event >= 0 && s->list->events[event].sample_read) {
			expand(s, record);
			return;
		}
	} else if (record->type == PERF_RECORD_EXIT && s->inherited) {
		const struct task_body *task = (const void *)(record + 1);
		struct history *history;

		HASH_FIND(hh, s->histories, &task->tid, sizeof(task->tid), history);
		if (history)
			forget(s, history);
	}
	s->onward.push(s->onward.context, record);
}

struct record_sink leader_sampling_sink(struct leader_sampling *s)
{
	return (struct record_sink){ .push = push, .context = s };
}
