/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * large_host.h: stands in for the kernel of a host with any number of CPUs, so that one whole
 * recording can run on it. Its events are eventfds, and its rings are in our own memory. The linker
 * sends it the few calls that tell them from real ones; see tests/local.mk.
 */
#pragma once

#include "capture/perf_opener.h"
#include "tape.h"

/* Call it once. Returns the opener for the recording. */
struct perf_opener large_host_boot(unsigned n_cpus);

/*
 * Writes a record to a CPU's ring for samples or for the sideband, and wakes the reader as the
 * kernel would. The head replaces the entry's. False if the ring is too full. For one thread.
 */
bool large_host_write(unsigned cpu, const struct tape_entry *entry, const void *head,
		      size_t head_size);
