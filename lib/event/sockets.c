/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "event/sockets.h"

#include <stdio.h>

#include "base/cpu_list.h"
#include "base/file.h"
#include "base/macros.h"

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

void sockets_init(struct sockets *sockets, int root_fd)
{
	struct cpu_list online = {};

	*sockets = (struct sockets){ .root_fd = root_fd };
	cpu_list_read(root_fd, "sys/devices/system/cpu/online", &online);
	cpu_list_foreach(cpu, &online)
		sockets_find(sockets, cpu);
	qsort(sockets->package_ids, sockets->count, sizeof(*sockets->package_ids), compare_ids);
}

int sockets_find(struct sockets *sockets, int cpu)
{
	char path[96];
	int64_t id;

	snprintf(path, sizeof(path), "sys/devices/system/cpu/cpu%d/topology/physical_package_id",
		 cpu);
	if (file_read_int(sockets->root_fd, path, &id) < 0)
		return 0;
	for (size_t i = 0; i < sockets->count; i++)
		if (sockets->package_ids[i] == id)
			return i;
	if (sockets->count == SOCKETS_MAX)
		return 0;
	sockets->package_ids[sockets->count] = id;
	return sockets->count++;
}
