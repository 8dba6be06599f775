/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/array.h"

#include <errno.h>
#include <stdlib.h>

#include "base/macros.h"

int array_grow(void *items_ptr, size_t *capacity, size_t needed, size_t item_size)
{
	size_t grown = MAX(needed, MAX(*capacity * 2, 4));
	void **items = items_ptr;
	void *moved = reallocarray(*items, grown, item_size);

	if (!moved)
		return -ENOMEM;
	*items = moved;
	*capacity = grown;
	return 0;
}
