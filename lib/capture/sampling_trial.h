/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* sampling_trial.h: what only the kernel can tell of events that are about to be sampled. */
#pragma once

struct error;
struct event_list;
struct perf_opener;

/*
 * Refuses units that only count and groups that cannot fit, settles the precision of :P, and breaks
 * up :W groups that do not open. Other faults are left for the real opening to explain.
 */
int sampling_trial(const struct perf_opener *opener, struct event_list *list, struct error *err);
