/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* bundle.h: extracted files with just the symbols that they need, for stock perf elsewhere. */
#pragma once

#include "profile/extract.h"

/*
 * Fills an empty directory with perf.data, kallsyms, symbols/ and a script, report, that gives them
 * to perf. A second boot adds perf-2.data, kallsyms-2 and report-2. The extract must have been run
 * with find_symbols.
 */
int bundle_write(const struct extract *extract, const struct frame_table *frames,
		 const char *directory, struct error *err);
