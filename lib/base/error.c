/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append_clause(struct error *err, const char *clause)
{
	size_t length = strlen(err->message);

	snprintf(err->message + length, sizeof(err->message) - length, ": %.*s",
		 (int)(sizeof(err->message) - length), clause);
}

void error_describe(struct error *err, int code, const char *cause, const char *format, ...)
{
	va_list args;

	if (!err)
		return;
	err->code = code;
	err->remedy[0] = '\0';
	va_start(args, format);
	vsnprintf(err->message, sizeof(err->message), format, args);
	va_end(args);
	if (cause)
		append_clause(err, cause);
}

void error_remedy(struct error *err, const char *format, ...)
{
	va_list args;

	if (!err)
		return;
	va_start(args, format);
	vsnprintf(err->remedy, sizeof(err->remedy), format, args);
	va_end(args);
}

void error_prefix(struct error *err, const char *format, ...)
{
	char inner[sizeof(err->message)];
	va_list args;

	if (!err)
		return;
	memcpy(inner, err->message, sizeof(inner));
	va_start(args, format);
	vsnprintf(err->message, sizeof(err->message), format, args);
	va_end(args);
	append_clause(err, inner);
}

const char *error_text(int code)
{
	/* Unlike strerror(), this is safe on any thread. */
	const char *text = strerrordesc_np(-code);

	return text ? text : "Unknown error";
}
