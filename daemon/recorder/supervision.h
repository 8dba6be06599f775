/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * supervision.h: tells systemd that the daemon is ready, what it does, and that it makes progress.
 * It looks at the sessions after each turn of the loop, so nothing has to call it.
 */
#pragma once

struct manager;
struct supervision;

/* Borrows the manager, which must have its opener. */
int supervision_new(struct manager *manager, struct supervision **ret);
/* Accepts NULL. */
void supervision_free(struct supervision *supervision);
