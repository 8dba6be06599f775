/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* cgroup_path.h: the systemd unit and the container that a cgroup's path tells of. */
#pragma once

#include <limits.h>
#include <stdbool.h>

struct cgroup_part {
	char text[NAME_MAX + 1]; /* empty if there is none */
};

/* The host's unit: "nginx.service" of "/system.slice/nginx.service/workers". */
struct cgroup_part cgroup_unit(const char *path);
/* The id from Docker, containerd, CRI-O or Podman, or the name from LXC or systemd-nspawn. */
struct cgroup_part cgroup_container(const char *path);

/* Whether a unit or slice along the path matches the pattern, with or without ".service". */
bool cgroup_in_unit(const char *path, const char *pattern);
/* ancestor may be spelled with /sys/fs/cgroup in front, and with or without outer slashes. */
bool cgroup_is_within(const char *path, const char *ancestor);
