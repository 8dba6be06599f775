/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* hash.h: uthash and utlist, set to survive a failed allocation. Include this, not uthash.h. */
#pragma once

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)XXH3_64bits(key, size))

#include <uthash.h>
#include <utlist.h>
#include <xxhash.h>

/* Whether the HASH_ADD of this item ran out of memory, leaving it out of the table. */
#define HASH_ADD_FAILED(item) (!(item)->hh.tbl)
