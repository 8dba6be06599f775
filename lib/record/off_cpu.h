/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * off_cpu.h: the part of a recording that has the kernel time waits, and turns them into samples.
 * Not thread-safe.
 */
#pragma once

#include "capture/ring_merge.h"

struct census;
struct error;
struct off_cpu;
struct plan;
struct recording_options;
struct recording_setup;
struct target;

/* Appends the event to the plan's, with an attr that lacks what all sampled events have. */
int off_cpu_plan(struct plan *plan, const struct recording_options *options, struct error *err);

/* Borrows all of these. Samples go to the sink. It begins paused. */
int off_cpu_new(const struct recording_setup *setup, const struct plan *plan,
		const struct target *target, struct record_sink sink, struct off_cpu **ret,
		struct error *err);
/* Accepts NULL. */
void off_cpu_free(struct off_cpu *off_cpu);

/* Time counts from when it is enabled. What no census has recorded before a pause is dropped. */
void off_cpu_enable(struct off_cpu *off_cpu, bool enable);
/* Lowers the rate cap to this share, but not below the lowest that can be asked for. */
void off_cpu_scale_rate(struct off_cpu *off_cpu, double share);
/* Readable when a sweep should not wait for its time. */
int off_cpu_fd(const struct off_cpu *off_cpu);

/* As ring_merge_sweep(), with the waits so far put between the records by their time. */
size_t off_cpu_sweep(struct off_cpu *off_cpu, struct ring_merge *merge,
		     const struct record_sink *sink);
/* The waits that found no room since the last call. */
uint64_t off_cpu_take_lost(struct off_cpu *off_cpu);
/* It records the waits that are still going on, each up to when it comes to it. */
struct census *off_cpu_census(struct off_cpu *off_cpu);
