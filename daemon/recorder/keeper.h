/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * keeper.h: runs retention on a thread of its own, as seldom as the limits allow. Call these on the
 * main thread: none but the first and the last waits for the disk.
 */
#pragma once

#include "base/work_queue.h"
#include "store/retention.h"

struct json_object;
struct keeper;
struct manager;

/* Locks the store, and sets the manager's paths to it. */
int keeper_new(struct manager *manager, const char *store, struct keeper **ret, struct error *err);
void keeper_free(struct keeper *keeper);

/* A session has sealed a segment, failed to write, started or stopped. */
void keeper_hear(struct keeper *keeper);
/* The limits may have changed. */
void keeper_run_now(struct keeper *keeper);
/* As of the latest pass. The caller owns the result. */
struct json_object *keeper_describe(struct keeper *keeper);

/* Embed it in the caller's own state. */
struct keeper_errand {
	/* On the keeper's thread. */
	int (*run)(struct keeper_errand *errand, struct retention *retention, struct error *err);
	/* On the main thread. err is NULL on success. */
	void (*done)(struct keeper_errand *errand, const struct error *err);

	struct work work;
	struct keeper *keeper;
	struct retention *retention;
	struct retention_limits limits;
	struct retention_report report;
	struct error err;
};

/* Nothing is removed from this call until the errand that must follow it is done. */
void keeper_hold(struct keeper *keeper);
void keeper_submit(struct keeper *keeper, struct keeper_errand *errand);
bool keeper_has_errands(const struct keeper *keeper);
