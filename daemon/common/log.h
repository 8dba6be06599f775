/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* log.h: a daemon's messages, on standard error or, under systemd, as journal fields. */
#pragma once

#include <syslog.h>

#include "base/error.h"

/* Each daemon defines it. */
extern const struct log_identity {
	const char *program;
	const char *subject_field; /* the journal's field for a message's subject */
} log_identity;

/* subject names a session or a destination, or is NULL. */
void log_message(int priority, const char *subject, const char *format, ...) _printf_(3, 4);
void log_failure(const char *subject, const struct error *err);
