/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "record/pacer.h"

#include "base/clock.h"
#include "base/macros.h"

/* Short enough to catch a process that lives 20 ms, long enough to batch a storm of them. */
#define SHORTEST_PAUSE_NS (10 * NS_PER_MS)
/* While only familiar programs start, on a host whose files can all be found by their paths. */
#define LONGEST_PAUSE_NS (80 * NS_PER_MS)
#define HASTE_NS NS_PER_MIN
#define LONGEST_FOLLOW_UP_NS (500 * NS_PER_MS)

void pacer_init(struct pacer *pacer, uint64_t ring_span_ns, uint64_t now_ns)
{
	*pacer = (struct pacer){
		.ring_span_ns = ring_span_ns,
		.swept_ns = now_ns,
		.sweep_at_ns = UINT64_MAX,
		.follow_up_ns = now_ns + SHORTEST_PAUSE_NS,
		.follow_up_delay_ns = SHORTEST_PAUSE_NS,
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

static void follow_up_in(struct pacer *pacer, uint64_t delay_ns, uint64_t now_ns)
{
	pacer->follow_up_delay_ns = delay_ns;
	pacer->follow_up_ns = now_ns + delay_ns;
	/* Rather with the next sweep than on a wake-up of its own just before. */
	if (delay_ns == LONGEST_PAUSE_NS && pacer->sweep_at_ns < pacer->follow_up_ns + delay_ns / 2)
		pacer->follow_up_ns = pacer->sweep_at_ns;
}

void pacer_note_sideband(struct pacer *pacer, const struct sideband_news *news, uint64_t now_ns)
{
	uint64_t longer_ns = 2 * pacer->follow_up_delay_ns;
	bool due = now_ns >= pacer->follow_up_ns;
	bool needs_haste =
		news->new_files || (news->searched_ns && now_ns - news->searched_ns < HASTE_NS);

	if (news->any && (due || !pacer->sideband_muted || news->new_files)) {
		pacer->sideband_muted = true;
		follow_up_in(pacer,
			     needs_haste ? SHORTEST_PAUSE_NS : MIN(longer_ns, LONGEST_PAUSE_NS),
			     now_ns);
	} else if (due) {
		pacer->sideband_muted = false;
		pacer->follow_up_ns = UINT64_MAX;
		/* A new file might be rewritten the moment its process exits: seek its samples
		 * early. */
		if (news->holds_files && longer_ns < LONGEST_FOLLOW_UP_NS)
			follow_up_in(pacer, longer_ns, now_ns);
	}
}
