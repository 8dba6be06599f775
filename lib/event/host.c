/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "event/host.h"

#include "base/array.h"
#include "base/directory_names.h"
#include "base/error.h"
#include "base/file.h"
#include "base/json.h"

#define DEVICES_PATH "sys/bus/event_source/devices"

int event_host_new(const char *root, const char *model, struct event_host **ret, struct error *err)
{
	_cleanup_close_ int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct event_host *host;

	if (root_fd < 0)
		return error_errno(err, "cannot open %s", root);
	host = malloc(sizeof(*host));
	if (!host)
		return error_oom(err);
	*host = (struct event_host){ .root_fd = take_fd(root_fd),
				     .tracefs_fd = -1,
				     .model = model };
	*ret = host;
	return 0;
}

static void unload(struct event_host *host)
{
	for (; host->n_pmus; host->n_pmus--)
		pmu_done(&host->pmus[host->n_pmus - 1]);
	json_object_put(take_ptr(host->tables));
}

void event_host_free(struct event_host *host)
{
	if (!host)
		return;
	unload(host);
	free(host->pmus);
	closep(&host->tracefs_fd);
	closep(&host->root_fd);
	free(host);
}

struct pmu *event_host_add_pmu(struct event_host *host)
{
	if (array_reserve(host->pmus, host->pmus_capacity, host->n_pmus + 1) < 0)
		return NULL;
	host->pmus[host->n_pmus] = (struct pmu){};
	return &host->pmus[host->n_pmus++];
}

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
	r = host->model ? 0 : read_pmus(host, err);
	if (r < 0)
		unload(host);
	host->loaded = r == 0;
	return r;
}

size_t event_host_count_cores(const struct event_host *host)
{
	size_t count = 0;

	for (size_t i = 0; i < host->n_pmus; i++)
		count += host->pmus[i].core && !host->pmus[i].absent;
	return count;
}
