/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "record/pacer.h"

#include "base/clock.h"

/* Short enough to catch a process that lives 20 ms, long enough to batch a storm of them. */
#define SIDEBAND_PAUSE_NS (10 * NS_PER_MS)
#define LONGEST_FOLLOW_UP_NS (500 * NS_PER_MS)

void pacer_init(struct pacer *pacer, uint64_t ring_span_ns, uint64_t now_ns)
{
	*pacer = (struct pacer){
		.ring_span_ns = ring_span_ns,
		.swept_ns = now_ns,
		.sweep_at_ns = UINT64_MAX,
		.follow_up_ns = now_ns + SIDEBAND_PAUSE_NS,
		.follow_up_delay_ns = SIDEBAND_PAUSE_NS,
	};
}

/*
 * Each ring signals after so many bytes, however lately it was drained, so busy CPUs would wake us
 * one after the other. A timer does it once for all; on an idle host the rings are the quieter.
 */
void pacer_note_sweep(struct pacer *pacer, double fullness, uint64_t now_ns)
{
	uint64_t span_ns = pacer->ring_span_ns, elapsed_ns = now_ns - pacer->swept_ns;
	bool busy = pacer->sweep_at_ns != UINT64_MAX;

	if (span_ns == 0)
		return;
	if (elapsed_ns > span_ns / 8)
		busy = fullness * (double)span_ns > (double)elapsed_ns / 2;
	pacer->swept_ns = now_ns;
	pacer->sweep_at_ns = busy ? now_ns + span_ns * 3 / 5 : UINT64_MAX;
}

/* A new file might be rewritten the moment its process exits, so its first samples are sought
 * early. */
void pacer_note_sideband(struct pacer *pacer, bool heard, bool holds_files, uint64_t now_ns)
{
	bool due = now_ns >= pacer->follow_up_ns;

	if (heard && (due || !pacer->sideband_muted)) {
		pacer->sideband_muted = true;
		pacer->follow_up_delay_ns = SIDEBAND_PAUSE_NS;
		pacer->follow_up_ns = now_ns + pacer->follow_up_delay_ns;
	} else if (due) {
		pacer->sideband_muted = false;
		pacer->follow_up_delay_ns *= 2;
		pacer->follow_up_ns =
			holds_files && pacer->follow_up_delay_ns < LONGEST_FOLLOW_UP_NS ?
				now_ns + pacer->follow_up_delay_ns :
				UINT64_MAX;
	}
}
