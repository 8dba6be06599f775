/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* error.h: a failure, described for a person. The caller owns it; filling it allocates nothing. */
#pragma once

#include <errno.h>

#include "base/macros.h"

struct error {
	int code; /* a negative errno, or 0 */
	char message[512];
	char remedy[256]; /* empty when none is known */
};

/* All of these accept a NULL err. */
void error_describe(struct error *err, int code, const char *cause, const char *format, ...)
	_printf_(4, 5);
void error_remedy(struct error *err, const char *format, ...) _printf_(2, 3);
/* Puts "CONTEXT: " before the message. */
void error_prefix(struct error *err, const char *format, ...) _printf_(2, 3);
const char *error_text(int code);

/* The macros below yield the code, so that "return error_set(...)" works. */

/* "MESSAGE: the errno's text" */
#define error_set(err, code, ...)                                           \
	({                                                                  \
		int code_ = (code);                                         \
		error_describe(err, code_, error_text(code_), __VA_ARGS__); \
		code_;                                                      \
	})

/* "MESSAGE" alone, where it names the cause better than the errno does. */
#define error_say(err, code, ...)                              \
	({                                                     \
		int code_ = (code);                            \
		error_describe(err, code_, NULL, __VA_ARGS__); \
		code_;                                         \
	})

#define error_errno(err, ...) error_set(err, negative_errno(), __VA_ARGS__)
#define error_oom(err) error_say(err, -ENOMEM, "out of memory")

/* -errno, in a form that compilers can see is never a success. */
static inline int negative_errno(void)
{
	int code = -errno;

	return code < 0 ? code : -EIO;
}
