/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* s3_bucket.h: puts files into a destination's bucket, on its courier's thread. */
#pragma once

#include "courier.h"

/* Returns 1 once the bucket has the file, 0 if it is refused for good, or a negative errno. */
int s3_bucket_put(struct courier *courier, const char *key, int fd, struct error *err);

/* For the type of destination. */
int s3_bucket_check(const struct section *section, struct error *err);
enum verdict s3_bucket_judge(const struct http_response *response, enum verdict usual);
/* For the table of keys. */
int s3_check_region(const char *value, struct error *err);
