/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "section.h"

#include <assert.h>

#include "base/quantity.h"
#include "base/text.h"

const char *section_item(const struct section *section, const char *key, size_t index)
{
	for (size_t i = 0; i < section->count; i++)
		if (text_equal(section->settings[i].key->key, key) && index-- == 0)
			return section->settings[i].value;
	return NULL;
}

const char *section_text(const struct section *section, const char *key)
{
	const struct export_key *known = section->keys;

	while (known->key && !text_equal(known->key, key))
		known++;
	assert(known->key);
	return section_item(section, key, 0) ?: known->fallback;
}

bool section_flag(const struct section *section, const char *key)
{
	bool flag = false;

	parse_bool(section_text(section, key), &flag);
	return flag;
}

uint64_t section_bytes(const struct section *section, const char *key)
{
	uint64_t bytes = 0;

	parse_size(section_text(section, key), &bytes);
	return bytes;
}

uint64_t section_duration_ns(const struct section *section, const char *key)
{
	uint64_t ns = 0;

	parse_duration(section_text(section, key), &ns);
	return ns;
}
