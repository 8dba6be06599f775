/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* array.h: arrays that grow. */
#pragma once

#include <stddef.h>

int array_grow(void *items_ptr, size_t *capacity, size_t needed, size_t item_size);

/* Makes room for needed items, doubling as it goes. Returns 0, or -ENOMEM with nothing changed. */
#define array_reserve(items, capacity, needed) \
	((items) && (needed) <= (capacity) ?   \
		 0 :                           \
		 array_grow(&(items), &(capacity), needed, sizeof(*(items))))
