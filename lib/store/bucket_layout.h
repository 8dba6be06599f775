/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * bucket_layout.h: where things lie in a fleet's bucket, and so in what is downloaded from it.
 *
 *   segments/HOST/2027-01-02/SESSION/0000000042-20270102T140300Z.perf.data
 *   symbols/HOST/.build-id/XX/REST/elf
 *
 * The two are apart so that a lifecycle rule, which goes by prefix, can expire segments alone. A
 * host's symbols are a build-id cache that has each entry in the place of its link.
 */
#pragma once

#include <limits.h>

#include "base/build_id.h"
#include "store/layout.h"

#define BUCKET_SEGMENTS "segments"

/* A host's name as part of a key: what would need quoting in a URL or a path is "~XX". */
struct bucket_host {
	char text[NAME_MAX + 1];
};

struct bucket_key {
	char text[2 * sizeof(struct bucket_host)];
};

/* -EINVAL if the name is empty, or too long for a directory. */
int bucket_host_make(const char *name, struct bucket_host *ret);
struct bucket_key bucket_segment_key(const struct bucket_host *host, const char *session,
				     const struct segment_name *name);
struct bucket_key bucket_symbols_key(const struct bucket_host *host, const struct build_id *id,
				     const char *file);

/* Whether what was named as a store is a bucket's copy instead. */
bool bucket_copy_is_at(const char *directory);

/* What a segment's path tells, in a store, in a bucket's copy or in a part of either. */
struct segment_place {
	struct segment_name name;
	char session[NAME_MAX + 1];
	char host[NAME_MAX + 1]; /* empty outside a bucket's copy */
	char origin[PATH_MAX]; /* the same for all segments of one host */
	char symbols[PATH_MAX]; /* where they should be, or empty */
};

/* Takes an absolute path without "..". -EINVAL if the file has no segment's name. */
int segment_place_find(const char *path, struct segment_place *ret);
