/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "capture/event_ids.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"

int event_ids_add(struct event_ids *ids, uint64_t id, int event)
{
	if (array_reserve(ids->items, ids->capacity, ids->count + 1) < 0)
		return -ENOMEM;
	ids->items[ids->count++] = (struct event_id){ id, event };
	return 0;
}

void event_ids_done(struct event_ids *ids)
{
	free(ids->items);
	*ids = (struct event_ids){};
}
