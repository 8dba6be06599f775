/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* table_entry.h: what one entry of a vendor table adds to a host's PMUs. */
#pragma once

#include <stdbool.h>

struct error;
struct event_host;
struct event_measure;
struct json_object;

/* The entry must outlive the host's PMUs. With overrides, it wins over a namesake. */
int table_entry_apply(struct event_host *host, struct json_object *entry, bool overrides,
		      struct error *err);
/* From "ScaleUnit", as in "1e-6MB/s". */
struct event_measure table_entry_measure(struct json_object *entry);
