/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "capture/off_cpu_loader.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "base/error.h"

#ifdef WITH_OFF_CPU

#include <bpf/libbpf.h>
#include <dlfcn.h>
#include <malloc.h>

#include "capture/off_cpu_sample.h"

#define FOR_EACH_FUNCTION(X)            \
	X(bpf_link__fd)                 \
	X(bpf_map__fd)                  \
	X(bpf_object__attach_skeleton)  \
	X(bpf_object__destroy_skeleton) \
	X(bpf_object__detach_skeleton)  \
	X(bpf_object__load_skeleton)    \
	X(bpf_object__open_skeleton)    \
	X(bpf_program__set_autoload)    \
	X(libbpf_find_vmlinux_btf_id)   \
	X(libbpf_set_print)

/*
 * Loaded only for the moment, to spare its memory. Global, as a skeleton's calls take no context.
 */
static struct {
#define DECLARE(function) __typeof__(function) *(function);
	FOR_EACH_FUNCTION(DECLARE)
} libbpf;
static pthread_mutex_t libbpf_mutex = PTHREAD_MUTEX_INITIALIZER;

static void look_up_functions(void *handle)
{
#define LOOK_UP(function) libbpf.function = dlsym(handle, #function);
	FOR_EACH_FUNCTION(LOOK_UP)
}

#define bpf_object__attach_skeleton libbpf.bpf_object__attach_skeleton
#define bpf_object__destroy_skeleton libbpf.bpf_object__destroy_skeleton
#define bpf_object__detach_skeleton libbpf.bpf_object__detach_skeleton
#define bpf_object__load_skeleton libbpf.bpf_object__load_skeleton
#define bpf_object__open_skeleton libbpf.bpf_object__open_skeleton
#include "lib/capture/bpf/off_cpu.skel.h"

DEFINE_CLEANUP(struct off_cpu_bpf *, off_cpu_bpf__destroy)

static int keep_descriptors(const struct off_cpu_bpf *skeleton, int *ret)
{
	const int own[OFF_CPU_FDS] = {
		[OFF_CPU_FD_CONTROLS] = libbpf.bpf_map__fd(skeleton->maps.bss),
		[OFF_CPU_FD_RECORDS] = libbpf.bpf_map__fd(skeleton->maps.records),
		[OFF_CPU_FD_CENSUS] = libbpf.bpf_link__fd(skeleton->links.perfkeep_census),
		[OFF_CPU_FD_SWITCH] = libbpf.bpf_link__fd(skeleton->links.perfkeep_switch),
		[OFF_CPU_FD_ARRIVAL] = libbpf.bpf_link__fd(
			skeleton->links.perfkeep_arrive ?: skeleton->links.perfkeep_sched_in),
		[OFF_CPU_FD_WAKEUP] = libbpf.bpf_link__fd(skeleton->links.perfkeep_wakeup),
		[OFF_CPU_FD_FORK] = libbpf.bpf_link__fd(skeleton->links.perfkeep_fork),
	};

	for (size_t i = 0; i < OFF_CPU_FDS; i++) {
		ret[i] = fcntl(own[i], F_DUPFD_CLOEXEC, 0);
		if (ret[i] < 0) {
			while (i > 0)
				closep(&ret[--i]);
			return -EMFILE;
		}
	}
	return 0;
}

static int load(const struct off_cpu_settings *settings, int *ret_fds)
{
	bool has_tracepoint =
		libbpf.libbpf_find_vmlinux_btf_id("sched_exit_tp", BPF_TRACE_RAW_TP) > 0;
	_cleanup_(off_cpu_bpf__destroyp) struct off_cpu_bpf *skeleton = off_cpu_bpf__open();

	if (!skeleton)
		return negative_errno();
	skeleton->rodata->settings = *settings;
	/*
	 * These say where kernel memory is read, so they are not the unprivileged caller's to set.
	 */
	off_cpu_describe_registers(&skeleton->rodata->settings);
	skeleton->bss->controls.begin_ns = OFF_CPU_PAUSED;
	libbpf.bpf_program__set_autoload(skeleton->progs.perfkeep_arrive, has_tracepoint);
	libbpf.bpf_program__set_autoload(skeleton->progs.perfkeep_sched_in, !has_tracepoint);
	return off_cpu_bpf__load(skeleton)	     ?:
		       off_cpu_bpf__attach(skeleton) ?:
						       keep_descriptors(skeleton, ret_fds);
}

int off_cpu_load(const struct off_cpu_settings *settings, int ret_fds[static OFF_CPU_FDS])
{
	LOCK_SCOPE(&libbpf_mutex);
	void *handle = dlopen("libbpf.so.1", RTLD_NOW);
	int r;

	if (!handle)
		return -ELIBACC;
	look_up_functions(handle);
	libbpf.libbpf_set_print(NULL);
	r = load(settings, ret_fds);
	dlclose(handle);
	malloc_trim(0);
	return r;
}

#else

int off_cpu_load(_unused_ const struct off_cpu_settings *settings,
		 _unused_ int ret_fds[static OFF_CPU_FDS])
{
	return -ENOEXEC;
}

#endif
