/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* table.h: choosing the entries of the vendor tables that apply to a host, and applying them. */
#pragma once

#include <stdbool.h>

struct error;
struct event_host;
struct json_object;

/* Fills the host's models and entries, and completes its PMUs. */
int tables_load(struct event_host *host, struct error *err);
/* An array of the entries that define a model, whichever the host is. */
int tables_list_models(int root_fd, struct json_object **ret, struct error *err);

/* Whether text matches one of the globs in "a;b". They may use ksh's !(a|b). */
bool table_list_matches(const char *globs, const char *text);
