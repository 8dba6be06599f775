/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* reload.h: brings the sessions in line with the configuration. Call these on the main thread. */
#pragma once

struct control_call;
struct manager;

/* At start-up: the sessions that were saved, then those that are configured. */
void reload_start_sessions(struct manager *manager);

/*
 * Reads the files again, and changes nothing if they are bad. call, which may be NULL, is answered
 * once the sessions have followed.
 */
void reload_begin(struct manager *manager, struct control_call *call);
/* Call it after each turn of the loop. */
void reload_finish_if_settled(struct manager *manager);
