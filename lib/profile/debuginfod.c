/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/debuginfod.h"

#include <dlfcn.h>

#include "base/cleanup.h"
#include "base/error.h"

/* Loaded on demand: with libcurl and TLS behind it, it would add megabytes to every command. */
#define LIBRARY "libdebuginfod.so.1"

struct debuginfod {
	void *client;
	int (*find)(void *client, const unsigned char *id, int id_size, char **ret_path);
	void (*end)(void *client);
};

int debuginfod_new(struct debuginfod **ret, struct error *err)
{
	_cleanup_free_ struct debuginfod *debuginfod = NULL;
	const char *urls = getenv("DEBUGINFOD_URLS");
	void *(*begin)(void), *library;

	if (!urls || !*urls)
		return error_say(err, -EINVAL, "$DEBUGINFOD_URLS names no debuginfod server");
	library = dlopen(LIBRARY, RTLD_NOW);
	if (!library)
		return error_say(err, -ENOENT, "cannot use debuginfod: %s", dlerror());
	debuginfod = malloc(sizeof(*debuginfod));
	if (!debuginfod)
		return error_oom(err);
	begin = dlsym(library, "debuginfod_begin");
	debuginfod->find = dlsym(library, "debuginfod_find_debuginfo");
	debuginfod->end = dlsym(library, "debuginfod_end");
	debuginfod->client = begin();
	if (!debuginfod->client)
		return error_oom(err);
	*ret = take_ptr(debuginfod);
	return 0;
}

void debuginfod_free(struct debuginfod *debuginfod)
{
	if (debuginfod)
		debuginfod->end(debuginfod->client);
	free(debuginfod);
}

int debuginfod_fetch(struct debuginfod *debuginfod, const struct build_id *id)
{
	return debuginfod->find(debuginfod->client, id->bytes, id->size, NULL);
}
