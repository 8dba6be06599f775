/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "destination.h"

#include "config_file.h"
#include "otlp.h"
#include "pyroscope.h"
#include "s3.h"

static const struct destination_type *const types[] = {
	&otlp_type,
	&pyroscope_type,
	&s3_type,
};

const struct destination_type *destination_type_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (config_key_matches(name, types[i]->name))
			return types[i];
	return NULL;
}
