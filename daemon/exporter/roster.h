/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * roster.h: makes a store's export directory one exporter's own, and lists its destinations there.
 */
#pragma once

#include "settings.h"

/* Creates the directory if need be. Returns a descriptor that holds the lock until it is closed. */
int roster_claim(const char *store, struct error *err);
/* Whether the directory has since been deleted, or given to another user. */
bool roster_is_lost(int fd);
int roster_write(int fd, const struct settings *settings, struct error *err);
