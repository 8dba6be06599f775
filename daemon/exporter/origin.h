/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* origin.h: whose work a sample is, as its cgroup and its process tell. */
#pragma once

#include "profile/cgroup_path.h"

/* Empty where there is none, except for the service. */
struct origin {
	struct cgroup_part service, container, pod;
};

/* cgroup may be NULL. The process names the service only outside every unit and container. */
struct origin origin_of(const char *cgroup, const char *process);
/* "kworker" of "kworker/3:1-events": such names would each make a series at the receiver. */
struct cgroup_part process_family(const char *process);
