/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* http_syntax.h: how URLs and headers are written. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* A checked URL with the path added, unless it ends so already. The caller frees it. */
char *http_url_with(const char *base, const char *path);
bool http_proxy_is_none(const char *proxy);

/* For the table of keys. */
int http_check_url(const char *value, struct error *err);
int http_check_proxy(const char *value, struct error *err);
int http_check_header(const char *value, struct error *err);
int http_check_value(const char *value, struct error *err);
