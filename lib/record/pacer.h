/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * pacer.h: when the drain thread listens to which rings. At always-on rates a wake-up costs as much
 * as ten samples, and a sweep of few samples finds every cache cold. It only decides.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pacer {
	uint64_t ring_span_ns; /* the least that a sample ring takes to fill, or 0 if unknown */
	uint64_t swept_ns;
	uint64_t sweep_at_ns; /* while this is set, the sample rings need no listening to */
	uint64_t follow_up_ns, follow_up_delay_ns; /* another look after news of processes */
	bool sideband_muted;
	uint64_t looked_ns;
	uint64_t crowded_ns; /* when news last came fast, or 0 */
	uint64_t crowded_pause_ns; /* what the sideband rings could bear then */
};

struct sideband_news {
	bool any;
	bool new_files;
	bool holds_files; /* new ones that have not been sampled yet */
	uint64_t searched_ns; /* when a file last had to be reached through its process, or 0 */
};

void pacer_init(struct pacer *pacer, uint64_t ring_span_ns, uint64_t now_ns);
/* Before a sweep, with the share of the fullest sample ring that is in use. */
void pacer_note_sweep(struct pacer *pacer, double fullness, uint64_t now_ns);
/* Before each look at the sideband, with the largest share of a ring that is new since the last. */
void pacer_note_inflow(struct pacer *pacer, double share, uint64_t now_ns);
/* After each look at the sideband. */
void pacer_note_sideband(struct pacer *pacer, const struct sideband_news *news, uint64_t now_ns);
