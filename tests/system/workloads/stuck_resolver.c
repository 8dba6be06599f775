/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* To preload: no name is ever looked up. Asking for one says so, and never returns. */
#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
		struct addrinfo **pai)
{
	typeof(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");

	if (req->ai_flags & AI_NUMERICHOST)
		return real(name, service, req, pai);
	fprintf(stderr, "stuck on %s\n", name);
	for (;;)
		pause();
}
