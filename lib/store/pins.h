/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* pins.h: exempts sealed segments from retention. It blocks on the disk. Not thread-safe. */
#pragma once

#include "store/retention.h"
#include "store/segment_index.h"

/* Pins the newest first, for as long as they alone fit. */
int pins_add(struct segment_index *index, const struct pin_request *request, uint64_t max_bytes,
	     struct pin_result *ret, struct error *err);
int pins_release(struct segment_index *index, const char *name, struct pin_result *ret,
		 struct error *err);
/* Releases the oldest until the rest fit. Returns how many. */
int pins_trim(struct segment_index *index, uint64_t max_bytes, struct error *err);
