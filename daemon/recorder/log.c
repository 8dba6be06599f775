/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "log.h"

#include <stdarg.h>

#include "base/cleanup.h"
#include "base/text.h"

void log_message(_unused_ int priority, const char *session, const char *format, ...)
{
	_cleanup_free_ char *printable = NULL;
	char message[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	printable = text_printable(message);
	fprintf(stderr, "perfkeepd: %s%s%s\n", session ?: "", session ? ": " : "",
		printable ?: "out of memory");
}

void log_failure(const char *session, const struct error *err)
{
	log_message(LOG_ERR, session, "%s%s%s", err->message, err->remedy[0] ? "; " : "",
		    err->remedy);
}
