/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* generic.h: the events that the kernel numbers alike on every machine. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct generic_event {
	char name[40]; /* the usual one of its spellings */
	uint32_t type;
	uint64_t config;
};

/* Knows every spelling that perf does. */
bool generic_event_find(const char *name, struct generic_event *ret);
/* Hardware, software, then cache events. False past the last. */
bool generic_event_at(size_t index, struct generic_event *ret);

static inline bool generic_is_hardware(uint32_t type)
{
	return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE;
}
