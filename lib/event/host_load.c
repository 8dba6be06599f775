/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "event/host_load.h"

#include <fcntl.h>

#include "base/array.h"
#include "base/directory_names.h"
#include "base/error.h"
#include "event/table.h"

#define DEVICES_PATH "sys/bus/event_source/devices"

static int read_pmus(struct event_host *host, struct error *err)
{
	_cleanup_(directory_names_done) struct directory_names names = {};
	_cleanup_close_ int fd = openat(host->root_fd, DEVICES_PATH, O_PATH | O_CLOEXEC);
	int r = directory_list(host->root_fd, DEVICES_PATH, &names);

	if (r < 0)
		return error_set(err, r, "cannot list /" DEVICES_PATH);
	for (size_t i = 0; r == 0 && i < names.count; i++) {
		struct pmu *pmu = event_host_add_pmu(host);

		r = pmu ? pmu_read(pmu, fd, names.names[i], err) : error_oom(err);
	}
	return r;
}

int event_host_load(struct event_host *host, struct error *err)
{
	int r;

	if (host->loaded)
		return 0;
	/* Loops add to this pointer, so it must be one even for a model without any PMU. */
	if (array_reserve(host->pmus, host->pmus_capacity, 1) < 0)
		return error_oom(err);
	r = host->model ? 0 : read_pmus(host, err);
	if (r == 0)
		r = tables_load(host, err);
	if (r < 0)
		event_host_unload(host);
	host->loaded = r == 0;
	return r;
}
