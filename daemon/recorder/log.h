/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* log.h: the daemon's messages, on standard error or, under systemd, as journal fields. */
#pragma once

#include <syslog.h>

#include "base/error.h"

/* session may be NULL. */
void log_message(int priority, const char *session, const char *format, ...) _printf_(3, 4);
void log_failure(const char *session, const struct error *err);
