/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/demangle.h"

#include <string.h>

#include "base/cleanup.h"

/* Or else libiberty.h declares it a second time, differently. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

char *demangle(const char *name)
{
	const char *suffix = strchrnul(name, '@'); /* "@plt", or a symbol's version */
	_cleanup_free_ char *mangled = NULL, *plain = NULL;
	char *whole;

	if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R'))
		return NULL;
	mangled = strndup(name, suffix - name);
	plain = mangled ? cplus_demangle(mangled, DMGL_AUTO) : NULL;
	return plain && asprintf(&whole, "%s%s", plain, suffix) >= 0 ? whole : NULL;
}
