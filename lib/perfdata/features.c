/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "perfdata/features.h"

#include <string.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <time.h>

#include "base/macros.h"

struct buffer *feature_set_begin(struct feature_set *set, enum perfdata_feature feature)
{
	struct buffer *body = &set->bodies[feature];

	body->size = 0;
	body->failed = false;
	return body;
}

static void add_string(struct buffer *out, const char *text)
{
	size_t length = strlen(text), size = ALIGN_UP(length + 1, 8);

	buffer_add_u32(out, size);
	buffer_add(out, text, length);
	buffer_add_zeros(out, size - length);
}

void buffer_add_attr(struct buffer *out, const struct perf_event_attr *attr)
{
	struct perf_event_attr stored = *attr;

	_Static_assert(sizeof(stored) >= PERFDATA_ATTR_SIZE, "the kernel's headers are too old");
	stored.size = PERFDATA_ATTR_SIZE;
	buffer_add(out, &stored, PERFDATA_ATTR_SIZE);
}

void feature_set_events(struct feature_set *set, const struct stored_event *events, size_t n_events)
{
	struct buffer *body = feature_set_begin(set, PERFDATA_FEATURE_EVENT_DESC);

	buffer_add_u32(body, n_events);
	buffer_add_u32(body, PERFDATA_ATTR_SIZE);
	for (size_t i = 0; i < n_events; i++) {
		buffer_add_attr(body, &events[i].attr);
		buffer_add_u32(body, 1); /* its number of ids */
		add_string(body, events[i].name);
		buffer_add_u64(body, i + 1);
	}
}

void feature_set_host(struct feature_set *set)
{
	struct buffer *body = feature_set_begin(set, PERFDATA_FEATURE_NRCPUS);
	struct utsname host = {};

	buffer_add_u32(body, get_nprocs_conf());
	buffer_add_u32(body, get_nprocs());

	uname(&host);
	add_string(feature_set_begin(set, PERFDATA_FEATURE_HOSTNAME), host.nodename);
	add_string(feature_set_begin(set, PERFDATA_FEATURE_OSRELEASE), host.release);
	add_string(feature_set_begin(set, PERFDATA_FEATURE_ARCH), host.machine);
	add_string(feature_set_begin(set, PERFDATA_FEATURE_VERSION), PACKAGE_STRING);

	/* The program's name alone: arguments may hold secrets. */
	body = feature_set_begin(set, PERFDATA_FEATURE_CMDLINE);
	buffer_add_u32(body, 1);
	add_string(body, PACKAGE_NAME);
}

void feature_set_clock(struct feature_set *set, uint64_t wall_ns, uint64_t monotonic_ns)
{
	struct buffer *body = feature_set_begin(set, PERFDATA_FEATURE_CLOCK_DATA);

	buffer_add_u32(body, 1); /* the section's version */
	buffer_add_u32(body, CLOCK_MONOTONIC);
	buffer_add_u64(body, wall_ns);
	buffer_add_u64(body, monotonic_ns);
}

void feature_set_done(struct feature_set *set)
{
	for (size_t i = 0; i < ARRAY_SIZE(set->bodies); i++)
		buffer_done(&set->bodies[i]);
}
