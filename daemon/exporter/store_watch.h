/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* store_watch.h: waits for a segment to be sealed. Not thread-safe. */
#pragma once

/* Returns a descriptor for the caller to close, or a negative errno, which the others accept. */
int store_watch_open(void);
/* Call it before looking at the store, so that no change falls between the look and the wait. */
void store_watch_renew(int watch_fd, const char *store, int store_fd);
/* Returns when something may have changed, or stop_fd is readable. */
void store_watch_wait(int watch_fd, int stop_fd);
