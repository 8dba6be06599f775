/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "destination.h"

#include "config_file.h"
#include "s3.h"

static const struct destination_type *const types[] = {
	&s3_type,
	NULL,
};

const struct destination_type *destination_type_find(const char *name)
{
	for (size_t i = 0; types[i]; i++)
		if (config_key_matches(name, types[i]->name))
			return types[i];
	return NULL;
}
