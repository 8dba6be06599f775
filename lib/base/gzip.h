/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* gzip.h: for formats and protocols that ask for gzip. */
#pragma once

#include "base/buffer.h"

/* Appends to out. -ENOMEM, or -EFBIG from 2 GiB on. */
int gzip_compress(const void *bytes, size_t size, struct buffer *out);
