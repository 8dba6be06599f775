/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "capture/libbpf_library.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>

#include "base/cleanup.h"

struct libbpf_functions libbpf;

int libbpf_use(int (*job)(void *context), void *context)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	LOCK_SCOPE(&mutex);
	void *handle = dlopen("libbpf.so.1", RTLD_NOW);
	int r;

	if (!handle)
		return -ELIBACC;
#define LOOK_UP(function) libbpf.function = dlsym(handle, #function);
	FOR_EACH_LIBBPF_FUNCTION(LOOK_UP)
	libbpf.libbpf_set_print(NULL);
	r = job(context);
	dlclose(handle);
	malloc_trim(0);
	return r;
}
