/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* sideband.h: applies the records that tell of processes, mappings, cgroups and kernel code. */
#pragma once

#include "record/context.h"

/* Whether nothing is lost if the record stays in its ring for a while. userdata is the context. */
bool sideband_can_wait(void *userdata, const struct perf_event_header *record);
/*
 * For an MMAP2, a reference to its file; otherwise NULL. Call it as soon as the record arrives,
 * even if it is applied later: its process may not live long.
 */
struct mapped_file *sideband_hold_file(struct context *context,
				       const struct perf_event_header *record);
/* Borrows file. Ignores other records, and damaged ones. */
void sideband_apply(struct context *context, const struct perf_event_header *record,
		    struct mapped_file *file);
