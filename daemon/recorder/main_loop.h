/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* main_loop.h: joins the daemon's parts to each other, and runs them from start to stop. */
#pragma once

struct error;
struct manager;

/* Zero-initialise the manager, and call main_loop_done() on failure too. */
int main_loop_init(struct manager *manager, const char *store, struct error *err);
/* Returns once the daemon is to stop and every session has sealed its last segment. */
int main_loop_run(struct manager *manager, struct error *err);
void main_loop_done(struct manager *manager);
