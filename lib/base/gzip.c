/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/gzip.h"

#include <errno.h>
#define ZLIB_CONST
#include <zlib.h>

#define WITH_GZIP_HEADER 16
#define DEFAULT_MEMORY_LEVEL 8

int gzip_compress(const void *bytes, size_t size, struct buffer *out)
{
	z_stream stream = { .next_in = bytes, .avail_in = size };
	int result = Z_MEM_ERROR;

	if (size > INT32_MAX)
		return -EFBIG;
	if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER,
			 DEFAULT_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		return -ENOMEM;
	stream.avail_out = deflateBound(&stream, size);
	stream.next_out = buffer_reserve(out, stream.avail_out);
	if (stream.next_out)
		result = deflate(&stream, Z_FINISH);
	deflateEnd(&stream);
	if (result != Z_STREAM_END)
		return -ENOMEM;
	out->size += stream.total_out;
	return 0;
}
