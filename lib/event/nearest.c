/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "event/nearest.h"

#include <stdio.h>

#include "base/error.h"
#include "base/text.h"

void nearest_offer(struct nearest *nearest, const char *name)
{
	size_t distance = text_distance(nearest->wanted, name), rank = 0;

	/* Half a name is a better guess than its length suggests. */
	if (strlen(nearest->wanted) >= 4 && strcasestr(name, nearest->wanted))
		distance = MIN(distance, 2);
	/* A name that differs in most of its letters is no guess at all. */
	if (distance > MAX(strlen(nearest->wanted), strlen(name)) / 2)
		return;
	for (size_t i = 0; i < nearest->count; i++) {
		if (strcasecmp(nearest->names[i].text, name) == 0)
			return;
		rank += nearest->names[i].distance <= distance;
	}
	if (rank == NEAREST_MAX || strlen(name) >= sizeof(nearest->names[0].text))
		return;
	nearest->count = MIN(nearest->count + 1, NEAREST_MAX);
	for (size_t i = nearest->count - 1; i > rank; i--)
		nearest->names[i] = nearest->names[i - 1];
	memcpy(nearest->names[rank].text, name, strlen(name) + 1);
	nearest->names[rank].distance = distance;
}

void nearest_suggest(const struct nearest *nearest, struct error *err)
{
	char names[NEAREST_MAX * sizeof(nearest->names[0])], *end = names;

	if (nearest->count == 0)
		return;
	/* A close match makes the distant ones noise. */
	for (size_t i = 0; i < nearest->count; i++)
		if (nearest->names[i].distance <= 2 * nearest->names[0].distance + 1)
			end += sprintf(end, "%s%s", i ? ", " : "", nearest->names[i].text);
	error_remedy(err, "nearest: %s", names);
}
