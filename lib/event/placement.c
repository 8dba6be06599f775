/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "event/placement.h"

#include "base/error.h"
#include "event/event.h"

#define COUNTERS_MAX 32

struct matching {
	struct event *holders[COUNTERS_MAX];
	uint32_t tried;
};

/* Finds the event a counter, moving others aside where they can go elsewhere. */
static bool assign(struct matching *m, struct event *event)
{
	uint32_t usable = event->placement.counters | event->placement.other_counters;

	for (int i = 0; i < COUNTERS_MAX; i++) {
		if (!((usable & ~m->tried) >> i & 1))
			continue;
		m->tried |= 1U << i;
		if (!m->holders[i] || assign(m, m->holders[i])) {
			m->holders[i] = event;
			return true;
		}
	}
	return false;
}

static void take_other_code(struct event *event)
{
	struct event_placement *p = &event->placement, before = *p;

	p->counters = before.other_counters;
	p->other_counters = before.counters;
	p->other_config = event->attr.config;
	event->attr.config = before.other_config;
}

static bool same_modes(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
	return a->exclude_user == b->exclude_user && a->exclude_kernel == b->exclude_kernel &&
	       a->exclude_hv == b->exclude_hv;
}

int placement_fit(struct event *events, size_t count, struct error *err)
{
	const struct event *sharer = NULL;
	struct matching m = {};

	for (struct event *event = events; event < events + count; event++) {
		if (event->placement.shared_modes && !sharer)
			sharer = event;
		if (event->placement.shared_modes && !same_modes(&sharer->attr, &event->attr))
			return error_say(
				err, -ENOSPC,
				"%s and %s need the same modifiers: this CPU's counters share them",
				sharer->name, event->name);
		m.tried = 0;
		if (event->placement.counters && !assign(&m, event))
			return error_say(err, -ENOSPC, "the group of %s leaves no counter for %s",
					 events->name, event->name);
	}
	for (int i = 0; i < COUNTERS_MAX; i++)
		if (m.holders[i] && !(m.holders[i]->placement.counters >> i & 1))
			take_other_code(m.holders[i]);
	return 0;
}
