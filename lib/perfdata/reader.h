/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * reader.h: the records of a perf.data, decompressed, decoded and in time order. Not thread-safe.
 */
#pragma once

#include "base/cleanup.h"
#include "perfdata/decode.h"
#include "perfdata/input.h"

struct perfdata_reader;

/* Borrows input, which must outlive the reader and be read by nothing else. */
int perfdata_reader_new(struct perfdata_input *input, struct perfdata_reader **ret,
			struct error *err);
void perfdata_reader_free(struct perfdata_reader *reader);
DEFINE_CLEANUP(struct perfdata_reader *, perfdata_reader_free)

/*
 * Returns 1 and a record that lasts until the next call, or 0 at the end. Damage is reported after
 * all the records that lie before it. Padding and round markers are left out.
 *
 * perfkeep's own files are taken in the order they were written, in which a record can be a few
 * microseconds older than the one before it.
 */
int perfdata_reader_next(struct perfdata_reader *reader, struct decoded_record *ret,
			 struct error *err);
