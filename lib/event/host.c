/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "event/host.h"

#include <ctype.h>
#include <inttypes.h>
#include <malloc.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "event/pfm.h"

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

void event_host_unload(struct event_host *host)
{
	for (; host->n_pmus; host->n_pmus--)
		pmu_done(&host->pmus[host->n_pmus - 1]);
	json_object_put(take_ptr(host->models));
	json_object_put(take_ptr(host->entries));
}

void event_host_free(struct event_host *host)
{
	if (!host)
		return;
	event_host_unload(host);
	free(host->pmus);
	/* Parsing the tables leaves holes in the heap, which a daemon would keep for good. */
	if (host->loaded)
		malloc_trim(0);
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

size_t event_host_count_cores(const struct event_host *host)
{
	size_t count = 0;

	for (size_t i = 0; i < host->n_pmus; i++)
		count += host->pmus[i].core && !host->pmus[i].absent;
	return count;
}

static bool wants_libpfm(const struct event_host *host)
{
	for (size_t i = 0; i < host->n_pmus; i++)
		if (host->pmus[i].rules.complete)
			return false;
	return !host->model;
}

/* Core PMUs that have a type of their own also answer to the raw type. */
static const struct pmu *find_by_type(const struct event_host *host, uint32_t type)
{
	const struct pmu *core = NULL;

	for (const struct pmu *pmu = host->pmus; pmu < host->pmus + host->n_pmus; pmu++) {
		if (!pmu->absent && pmu->type == type)
			return pmu;
		if (!core && pmu->core && type == PERF_TYPE_RAW)
			core = pmu;
	}
	return core;
}

static bool is_same_unit(const struct pmu *a, const struct pmu *b)
{
	const char *suffix = strrchr(a->name, '_');
	size_t stem = suffix ? suffix + 1 - a->name : 0;

	return a->uncore && stem && strncmp(a->name, b->name, stem) == 0 &&
	       isdigit((unsigned char)a->name[stem]) && isdigit((unsigned char)b->name[stem]);
}

/* libpfm4 picks one instance of a unit. Unless the name says which, all are meant, as in perf. */
static int add_code(struct event_host *host, const char *name, const char *description,
		    const struct pfm_code *code)
{
	const struct pmu *chosen = find_by_type(host, code->type);
	char terms[96];
	const struct pmu_alias alias = {
		.name = (char *)name,
		.terms = terms,
		.description = (char *)description,
		.measure.scale = 1,
	};

	if (!chosen)
		return -ENODEV;
	snprintf(terms, sizeof(terms), "config=%#" PRIx64 ",config1=%#" PRIx64 ",config2=%#" PRIx64,
		 code->config, code->config1, code->config2);
	for (struct pmu *pmu = host->pmus; pmu < host->pmus + host->n_pmus; pmu++) {
		bool meant = pmu == chosen || (!strstr(name, "::") && is_same_unit(chosen, pmu));

		if (meant && !pmu_find_alias(pmu, name, NULL) && pmu_add_alias(pmu, &alias) < 0)
			return -ENOMEM;
	}
	return 1;
}

int event_host_import(struct event_host *host, const char *name, struct error *err)
{
	struct pfm_code code;
	int r = wants_libpfm(host) ? pfm_encode(name, &code, err) : 0;

	if (r <= 0)
		return r;
	r = add_code(host, name, NULL, &code);
	if (r == -ENODEV)
		return error_say(err, r, "this CPU has %s, but the kernel offers no PMU for it",
				 name);
	return r < 0 ? error_oom(err) : r;
}

static void import_event(const char *name, const char *description, const struct pfm_code *code,
			 void *host)
{
	add_code(host, name, description, code);
}

void event_host_import_all(struct event_host *host)
{
	if (wants_libpfm(host))
		pfm_foreach(import_event, host);
}
