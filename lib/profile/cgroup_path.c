/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/cgroup_path.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/macros.h"
#include "base/text.h"

#define CONTAINER_ID_LENGTH 64

static struct cgroup_part make_part(const char *start, size_t length)
{
	struct cgroup_part part;

	snprintf(part.text, sizeof(part.text), "%.*s", (int)MIN(length, NAME_MAX), start);
	return part;
}

static bool next_part(const char **path, struct cgroup_part *ret)
{
	const char *start = *path + strspn(*path, "/");

	*path = strchrnul(start, '/');
	*ret = make_part(start, *path - start);
	return *path > start;
}

struct cgroup_part cgroup_unit(const char *path)
{
	static const char *const kinds[] = { ".service", ".scope", ".socket", ".mount", ".swap" };
	struct cgroup_part part;

	while (next_part(&path, &part))
		for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
			if (text_ends_with(part.text, kinds[i]))
				return part;
	return part;
}

static struct cgroup_part container_in(const char *part)
{
	static const char *const named[][2] = {
		{ "lxc.payload.", "" },
		{ "machine-", ".scope" },
		{ "systemd-nspawn@", ".service" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(named); i++) {
		const char *name = text_after(part, named[i][0]);

		if (name && text_ends_with(name, named[i][1]))
			return make_part(name, strlen(name) - strlen(named[i][1]));
	}
	/* conmon watches a container from outside, under the container's id. */
	for (const char *p = part; *p && !strstr(part, "conmon"); p++) {
		size_t length = strspn(p, "0123456789abcdef");

		if (length == CONTAINER_ID_LENGTH)
			return make_part(p, length);
		p += length - (length > 0);
	}
	return make_part("", 0);
}

struct cgroup_part cgroup_container(const char *path)
{
	struct cgroup_part part, innermost = {};

	while (next_part(&path, &part)) {
		struct cgroup_part found = container_in(part.text);

		if (found.text[0])
			innermost = found;
	}
	return innermost;
}

bool cgroup_in_unit(const char *path, const char *pattern)
{
	struct cgroup_part part;

	/* Unit names hold backslashes, as in "a\x2db.service". */
	while (next_part(&path, &part)) {
		if (strchr(part.text, '.') && fnmatch(pattern, part.text, FNM_NOESCAPE) == 0)
			return true;
		if (!text_ends_with(part.text, ".service"))
			continue;
		*strrchr(part.text, '.') = '\0';
		if (fnmatch(pattern, part.text, FNM_NOESCAPE) == 0)
			return true;
	}
	return false;
}

bool cgroup_is_within(const char *path, const char *ancestor)
{
	struct cgroup_part wanted, part;

	ancestor = text_after(ancestor, "/sys/fs/cgroup") ?: ancestor;
	while (next_part(&ancestor, &wanted))
		if (!next_part(&path, &part) || !text_equal(part.text, wanted.text))
			return false;
	return true;
}
