/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * s3_symbols.h: sends each file of the symbol archive to a bucket once, and again if it changes.
 * It runs on the destination's courier's thread.
 *
 * What was sent is marked by an empty file, ID.FILE, with the mtime of the one that it stands for.
 * A mark with an mtime of 0 stands for an entry that a segment needs and the archive lacks so far.
 */
#pragma once

#include "courier.h"
#include "perfdata/segment_info.h"
#include "store/bucket_layout.h"

/* Sends what the segment needs and the bucket lacks. */
int s3_symbols_send(struct courier *courier, const struct bucket_host *host,
		    const struct segment_info *info, struct error *err);
/* Sends what has changed since: JIT code is named after its segment is sealed. */
int s3_symbols_refresh(struct courier *courier, const struct bucket_host *host, struct error *err);
