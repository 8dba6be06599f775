/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "event/event.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/error.h"
#include "base/text.h"

int event_list_add(struct event_list *list, const struct event *event, struct error *err)
{
	_cleanup_free_ char *name = strdup(event->name);
	_cleanup_free_ char *filter = event->filter ? strdup(event->filter) : NULL;
	struct event *added;

	if (list->count == EVENT_LIST_MAX)
		return error_say(err, -E2BIG, "more than %d events", EVENT_LIST_MAX);
	if (!name || (event->filter && !filter) ||
	    array_reserve(list->events, list->capacity, list->count + 1) < 0)
		return error_oom(err);
	added = &list->events[list->count];
	*added = *event;
	added->name = take_ptr(name);
	added->filter = take_ptr(filter);
	added->leader = list->count++;
	return 0;
}

static int add_filter(struct event *event, const char *filter)
{
	char *both;
	int r = event->filter ? asprintf(&both, "(%s) && (%s)", event->filter, filter) :
				asprintf(&both, "%s", filter);

	if (r < 0)
		return -ENOMEM;
	free(event->filter);
	event->filter = both;
	return 0;
}

int event_list_set_filter(struct event_list *list, const char *filter, struct error *err)
{
	bool found = false;

	if (!filter[strspn(filter, " \t")])
		return error_say(err, -EINVAL, "the filter is empty");
	for (size_t i = list->last_argument; i < list->count; i++) {
		if (list->events[i].attr.type != PERF_TYPE_TRACEPOINT)
			continue;
		if (add_filter(&list->events[i], filter) < 0)
			return error_oom(err);
		found = true;
	}
	if (found)
		return 0;
	error_say(err, -EINVAL, "a filter must follow a tracepoint event");
	error_remedy(err, "give the tracepoint to -e: what --count reads cannot be filtered");
	return -EINVAL;
}

void event_list_truncate(struct event_list *list, size_t count)
{
	for (; list->count > count; list->count--) {
		free(list->events[list->count - 1].name);
		free(list->events[list->count - 1].filter);
	}
}

size_t event_list_group_end(const struct event_list *list, size_t first)
{
	size_t end = first + 1;

	while (end < list->count && list->events[end].leader == first)
		end++;
	return end;
}

void event_list_done(struct event_list *list)
{
	event_list_truncate(list, 0);
	free(list->events);
	*list = (struct event_list){};
}
