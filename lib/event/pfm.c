/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "event/pfm.h"

#include <ctype.h>
#include <dlfcn.h>
/* Has its own struct perf_event_attr, so the kernel's header must stay out of this file. */
#include <perfmon/pfmlib_perf_event.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/text.h"

#define FOR_EACH_FUNCTION(X)       \
	X(pfm_initialize)          \
	X(pfm_terminate)           \
	X(pfm_strerror)            \
	X(pfm_get_pmu_info)        \
	X(pfm_get_event_next)      \
	X(pfm_get_event_info)      \
	X(pfm_get_event_attr_info) \
	X(pfm_get_os_event_encoding)

struct library {
	void *handle;
#define DECLARE(function) __typeof__(function) *(function);
	FOR_EACH_FUNCTION(DECLARE)
};

/* The library's state is global. */
static pthread_mutex_t library_mutex = PTHREAD_MUTEX_INITIALIZER;

static bool library_open(struct library *lib)
{
	lib->handle = dlopen("libpfm.so.4", RTLD_NOW);
	if (!lib->handle)
		return false;
#define LOOK_UP(function) lib->function = dlsym(lib->handle, #function);
	FOR_EACH_FUNCTION(LOOK_UP)
	return lib->pfm_initialize() == PFM_SUCCESS;
}

static void library_close(struct library *lib)
{
	if (!lib->handle)
		return;
	lib->pfm_terminate();
	dlclose(lib->handle);
}

/* The library also has its own idea of the kernel's generic events. */
static bool is_hardware(const struct library *lib, pfm_pmu_t id, pfm_pmu_info_t *ret)
{
	*ret = (pfm_pmu_info_t){ .size = sizeof(*ret) };
	return lib->pfm_get_pmu_info(id, ret) == PFM_SUCCESS && ret->is_present &&
	       ret->type != PFM_PMU_TYPE_OS_GENERIC;
}

static int encode(const struct library *lib, const char *name, struct pfm_code *ret,
		  struct error *err)
{
	struct perf_event_attr attr = { .size = sizeof(attr) };
	pfm_perf_encode_arg_t arg = { .attr = &attr, .size = sizeof(arg) };
	pfm_event_info_t event = { .size = sizeof(event) };
	pfm_pmu_info_t pmu;
	int r = lib->pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3 | PFM_PLMH,
					       PFM_OS_PERF_EVENT, &arg);

	if (r == PFM_ERR_NOTFOUND || r == PFM_ERR_ATTR || r == PFM_ERR_NOTSUPP)
		return 0;
	if (r != PFM_SUCCESS)
		return error_say(err, -EINVAL, "libpfm4 refuses it: %s", lib->pfm_strerror(r));
	if (lib->pfm_get_event_info(arg.idx, PFM_OS_PERF_EVENT, &event) != PFM_SUCCESS ||
	    !is_hardware(lib, event.pmu, &pmu))
		return 0;
	if (attr.exclude_user || attr.exclude_kernel)
		return error_say(err, -EINVAL, "u and k must come last, as in \"EVENT:c=1:u\"");
	*ret = (struct pfm_code){ attr.type, attr.config, attr.config1, attr.config2 };
	return 1;
}

int pfm_encode(const char *name, struct pfm_code *ret, struct error *err)
{
	LOCK_SCOPE(&library_mutex);
	_cleanup_(library_close) struct library lib = {};

	return library_open(&lib) ? encode(&lib, name, ret, err) : 0;
}

struct walk {
	struct library lib;
	const pfm_pmu_info_t *pmu;
	pfm_event_fn visit;
	void *context;
};

static void visit_name(const struct walk *w, const char *event, const char *umask,
		       const char *description)
{
	struct pfm_code code;
	char name[256];

	snprintf(name, sizeof(name), "%s::%s%s%s", w->pmu->name, event, umask ? "." : "",
		 umask ?: "");
	for (char *c = name; *c; c++)
		*c = tolower((unsigned char)*c);
	if (encode(&w->lib, name, &code, NULL) > 0)
		w->visit(strrchr(name, ':') + 1, description, &code, w->context);
}

static void visit_event(const struct walk *w, int index)
{
	pfm_event_info_t event = { .size = sizeof(event) };
	bool has_umasks = false;

	if (w->lib.pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
		return;
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t attr = { .size = sizeof(attr) };

		if (w->lib.pfm_get_event_attr_info(index, i, PFM_OS_NONE, &attr) != PFM_SUCCESS ||
		    attr.type != PFM_ATTR_UMASK)
			continue;
		has_umasks = true;
		visit_name(w, event.name, attr.name, attr.desc);
	}
	if (!has_umasks)
		visit_name(w, event.name, NULL, event.desc);
}

void pfm_foreach(pfm_event_fn visit, void *context)
{
	LOCK_SCOPE(&library_mutex);
	pfm_pmu_info_t pmu;
	struct walk w = { .pmu = &pmu, .visit = visit, .context = context };
	bool opened = library_open(&w.lib);

	/* A library newer than its header knows more PMUs than PFM_PMU_MAX. */
	for (int id = 0; opened && id < 4 * PFM_PMU_MAX; id++) {
		if (!is_hardware(&w.lib, id, &pmu))
			continue;
		for (int i = pmu.first_event; i >= 0; i = w.lib.pfm_get_event_next(i))
			visit_event(&w, i);
	}
	library_close(&w.lib);
}
