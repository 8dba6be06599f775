/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/build_id.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct build_id_text build_id_format(const struct build_id *id)
{
	struct build_id_text out = {};

	for (size_t i = 0; i < id->size; i++)
		snprintf(out.text + 2 * i, 3, "%02x", id->bytes[i]);
	return out;
}

int build_id_parse(const char *hex, struct build_id *ret)
{
	size_t length = strspn(hex, "0123456789abcdef");
	struct build_id id = { .size = length / 2 };

	if (hex[length] || length == 0 || length % 2 || length / 2 > BUILD_ID_MAX)
		return -EINVAL;
	for (size_t i = 0; i < id.size; i++)
		id.bytes[i] = strtoul((char[]){ hex[2 * i], hex[2 * i + 1], '\0' }, NULL, 16);
	*ret = id;
	return 0;
}
