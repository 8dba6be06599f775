/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/interner.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/array.h"

#define BLOCK_BYTES (64 * KIB)

struct interner_slot {
	uint32_t hash;
	uint32_t number; /* the item's index plus one; 0 if free */
};

/* The key's slot, or the free one where it belongs. */
static struct interner_slot *probe(const struct interner *interner, uint32_t hash, const void *key,
				   size_t size)
{
	for (size_t i = hash;; i++) {
		struct interner_slot *slot = &interner->slots[i & (interner->n_slots - 1)];
		const struct interned *item;

		if (slot->number == 0)
			return slot;
		if (slot->hash != hash || !key)
			continue;
		item = interner->items[slot->number - 1];
		if (item->size == size && memcmp(item->key, key, size) == 0)
			return slot;
	}
}

static bool grow_slots(struct interner *interner)
{
	struct interner_slot *old = interner->slots;
	size_t n_old = interner->n_slots, n_slots = MAX(64, 2 * n_old);
	struct interner_slot *slots = n_slots < UINT32_MAX ? calloc(n_slots, sizeof(*slots)) : NULL;

	if (!slots)
		return false;
	interner->slots = slots;
	interner->n_slots = n_slots;
	for (size_t i = 0; i < n_old; i++)
		if (old[i].number)
			*probe(interner, old[i].hash, NULL, 0) = old[i];
	free(old);
	return true;
}

static void *allocate(struct interner *interner, size_t size)
{
	if (size > interner->room_bytes) {
		size_t room_bytes = MAX(size, BLOCK_BYTES);
		char *block = calloc(1, sizeof(uint64_t) + room_bytes);

		if (!block)
			return NULL;
		memcpy(block, &interner->blocks, sizeof(void *));
		interner->blocks = block;
		interner->room = block + sizeof(uint64_t);
		interner->room_bytes = room_bytes;
	}
	interner->room += size;
	interner->room_bytes -= size;
	return interner->room - size;
}

struct interned *interner_add(struct interner *interner, const void *key, size_t size)
{
	uint32_t hash = XXH3_64bits(key, size);
	struct interner_slot *slot;
	struct interned *item;

	if (interner->count >= interner->n_slots / 4 * 3 && !grow_slots(interner))
		return NULL;
	slot = probe(interner, hash, key, size);
	if (slot->number)
		return interner->items[slot->number - 1];

	if (array_reserve(interner->items, interner->capacity, interner->count + 1) < 0)
		return NULL;
	item = allocate(interner, sizeof(*item) + ALIGN_UP(size + 1, sizeof(uint64_t)) +
					  ALIGN_UP(interner->value_size, sizeof(uint64_t)));
	if (!item)
		return NULL;
	item->index = interner->count;
	item->size = size;
	memcpy(item->key, key, size);
	interner->items[interner->count++] = item;
	*slot = (struct interner_slot){ hash, interner->count };
	return item;
}

struct interned *interner_find(const struct interner *interner, const void *key, size_t size)
{
	uint32_t number =
		interner->count ? probe(interner, XXH3_64bits(key, size), key, size)->number : 0;

	return number ? interner->items[number - 1] : NULL;
}

const char *interner_add_text(struct interner *interner, const char *text)
{
	struct interned *item = interner_add(interner, text, strlen(text));

	return item ? item->key : NULL;
}

void interner_done(struct interner *interner)
{
	while (interner->blocks) {
		void *block = interner->blocks;

		interner->blocks = *(void **)block;
		free(block);
	}
	free(interner->items);
	free(interner->slots);
	*interner = (struct interner){ .value_size = interner->value_size };
}
