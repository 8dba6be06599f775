/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* status.h: the figures of each destination, as "perfkeep status" and /metrics show them. */
#pragma once

#include "export/ledger.h"

/* The names of the destinations, a line each. A running exporter holds it locked. */
#define EXPORT_ROSTER STORE_EXPORT "/roster"

/*
 * ledger_describe(), and what the store holds for the destination at this moment:
 * backlog_segments, backlog_bytes, and backlog_seconds since the first of them ended.
 */
struct json_object *export_status_of(const struct ledger *ledger, int store_fd);
/* {"running", "destinations": [...]} from the exporter's files, or NULL if it has never run. */
struct json_object *export_status_read(int store_fd);
