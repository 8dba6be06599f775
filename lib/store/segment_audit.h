/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* segment_audit.h: works out from a segment's records what its seal says of them. */
#pragma once

#include "perfdata/input.h"

/* As perfdata_input_new(), but -EBADMSG for a file without perfkeep's own section. */
int segment_audit_open(int fd, struct perfdata_input **ret, struct error *err);

/*
 * Reads the records that begin before end_offset, and adds their counts, build ids and latest time
 * to info. After a failure, perfdata_input_offset() is where the damage begins.
 */
int segment_audit_records(struct perfdata_input *input, uint64_t end_offset,
			  struct segment_info *info, struct error *err);

/* What segment_info.data_hash should be for these bytes. */
int segment_audit_hash(int fd, struct perfdata_section data, uint64_t *ret);
/* -EBADMSG unless a sealed file's data is what it was at the seal. */
int segment_audit_seal(int fd, const struct perfdata_summary *summary, struct error *err);

/* Whether the file begins otherwise than ours do, before it ends or turns into zeros. */
bool segment_audit_is_foreign(int fd);
