/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "origin.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/text.h"

#define HEX_DIGITS "0123456789abcdef"
#define FULL_ID_LENGTH 64
#define SHORT_ID_LENGTH 12 /* as "docker ps" shows it */
#define UUID_LENGTH 36
#define STATIC_POD_ID_LENGTH 32

struct cgroup_part process_family(const char *process)
{
	struct cgroup_part family;

	snprintf(family.text, sizeof(family.text), "%.*s",
		 *process ? 1 + (int)strcspn(process + 1, "/") : 0, process);
	return family;
}

/* "/kubepods/podUID/", or under systemd "kubepods-burstable-podUID.slice" with "_" for "-". */
static struct cgroup_part pod_of(const char *cgroup)
{
	struct cgroup_part pod = {};

	for (const char *at = strstr(cgroup, "kubepods"); at && (at = strstr(at + 1, "pod"));) {
		const char *id = at + strlen("pod");
		size_t length = strspn(id, HEX_DIGITS "-_");

		if (length != UUID_LENGTH && length != STATIC_POD_ID_LENGTH)
			continue;
		for (size_t i = 0; i < length; i++)
			pod.text[i] = (char)(id[i] == '_' ? '-' : id[i]);
		break;
	}
	return pod;
}

static struct cgroup_part service_of_container(struct cgroup_part container)
{
	if (strspn(container.text, HEX_DIGITS) == FULL_ID_LENGTH)
		container.text[SHORT_ID_LENGTH] = '\0';
	return container;
}

static struct cgroup_part service_of_unit(struct cgroup_part unit)
{
	/* Each login and each systemd-run has a unit with a new number. */
	if (fnmatch("session-*([c0-9]).scope", unit.text, FNM_EXTMATCH) == 0 ||
	    fnmatch("run-[upr]+([0-9a-fi-]).*", unit.text, FNM_EXTMATCH) == 0)
		*strchr(unit.text, '-') = '\0';
	else if (text_ends_with(unit.text, ".service"))
		*strrchr(unit.text, '.') = '\0';
	return unit;
}

struct origin origin_of(const char *cgroup, const char *process)
{
	const char *path = cgroup ?: "";
	struct origin origin = { .container = cgroup_container(path), .pod = pod_of(path) };

	origin.service = origin.container.text[0] ? service_of_container(origin.container) :
						    service_of_unit(cgroup_unit(path));
	if (!origin.service.text[0])
		origin.service = process_family(*process ? process : "[unknown]");
	return origin;
}
