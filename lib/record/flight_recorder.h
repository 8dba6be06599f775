/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * flight_recorder.h: leaves samples in rings that the kernel overwrites, until a snapshot.
 *
 * The pipeline needs the host as it was at each sample, so the sideband is held back too, in a ring
 * of our own. Only what falls off the end of that is applied, and older samples are then given up.
 */
#pragma once

#include "capture/ring_merge.h"

struct flight_recorder;
struct pipeline;
struct ring_set;

/* Borrows both. NULL when out of memory. */
struct flight_recorder *flight_recorder_new(struct ring_set *rings, struct pipeline *pipeline);
void flight_recorder_free(struct flight_recorder *f);

/* Where the sideband rings' records go. */
struct record_sink flight_recorder_sink(struct flight_recorder *f);
/*
 * Pushes the samples from the last snapshot up to the time, opening a segment at the first. The
 * sink must have had the sideband up to that time.
 */
int flight_recorder_snapshot(struct flight_recorder *f, uint64_t until_ns);
