/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * interner.h: a set of byte strings, numbered in the order they came, each with room for a value.
 *
 * Unlike uthash it costs 24 bytes an item and one probe a look-up, which matters at one item a
 * stack. Items never move, and last until interner_done().
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

struct interned {
	uint32_t index;
	uint32_t size;
	_Alignas(uint64_t) char key[]; /* followed by a NUL */
};

struct interner_slot;

/* Set value_size and zero the rest. */
struct interner {
	size_t value_size;
	struct interned **items;
	size_t count, capacity;
	struct interner_slot *slots;
	size_t n_slots;
	void *blocks; /* each starts with a pointer to the one before */
	char *room;
	size_t room_bytes;
};

/* Finds the key or adds it, with a value of zeros. NULL when out of memory. */
struct interned *interner_add(struct interner *interner, const void *key, size_t size);
struct interned *interner_find(const struct interner *interner, const void *key, size_t size);
/* Equal texts give the same pointer. NULL when out of memory. */
const char *interner_add_text(struct interner *interner, const char *text);
/* Leaves an empty interner with the same value_size. */
void interner_done(struct interner *interner);

static inline const void *interned_key(const struct interned *item)
{
	return item->key;
}

/* NULL for NULL. */
static inline void *interned_value(struct interned *item)
{
	return item ? item->key + ALIGN_UP(item->size + 1, sizeof(uint64_t)) : NULL;
}
