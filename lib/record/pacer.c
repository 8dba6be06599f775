/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "record/pacer.h"

#include "base/clock.h"
#include "base/macros.h"

/* Short enough to catch a process that lives 20 ms, long enough to batch a storm of them. */
#define SHORTEST_PAUSE_NS (10 * NS_PER_MS)
/* While only familiar programs start, on a host whose files can all be found by their paths. */
#define LONGEST_PAUSE_NS (80 * NS_PER_MS)
#define HASTE_NS NS_PER_MIN
/* Of a sideband ring, in one pause. The rest is for what a glance leaves, and for being late. */
#define SAFE_INFLOW 0.25
#define LONGEST_FOLLOW_UP_NS (500 * NS_PER_MS)

void pacer_init(struct pacer *pacer, uint64_t ring_span_ns, uint64_t now_ns)
{
	*pacer = (struct pacer){
		.ring_span_ns = ring_span_ns,
		.swept_ns = now_ns,
		.looked_ns = now_ns,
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
	pacer->sweep_at_ns = busy ? now_ns + span_ns * 2 / 3 : UINT64_MAX;
}

void pacer_note_inflow(struct pacer *pacer, double share, uint64_t now_ns)
{
	if (share > SAFE_INFLOW) {
		uint64_t bearable_ns =
			(uint64_t)((double)(now_ns - pacer->looked_ns) * SAFE_INFLOW / share);

		pacer->crowded_ns = now_ns;
		pacer->crowded_pause_ns = CLAMP(bearable_ns, SHORTEST_PAUSE_NS, LONGEST_PAUSE_NS);
	}
	pacer->looked_ns = now_ns;
}

static bool was_lately(uint64_t time_ns, uint64_t now_ns)
{
	return time_ns && now_ns - time_ns < HASTE_NS;
}

static uint64_t longest_pause_ns(const struct pacer *pacer, const struct sideband_news *news,
				 uint64_t now_ns)
{
	if (news->new_files || was_lately(news->searched_ns, now_ns))
		return SHORTEST_PAUSE_NS;
	return was_lately(pacer->crowded_ns, now_ns) ? pacer->crowded_pause_ns : LONGEST_PAUSE_NS;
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

	if (news->any && (due || !pacer->sideband_muted || news->new_files)) {
		pacer->sideband_muted = true;
		follow_up_in(pacer, MIN(longer_ns, longest_pause_ns(pacer, news, now_ns)), now_ns);
	} else if (due) {
		pacer->sideband_muted = false;
		pacer->follow_up_ns = UINT64_MAX;
		/* A new file may be rewritten once its process exits: seek its samples early. */
		if (news->holds_files && longer_ns < LONGEST_FOLLOW_UP_NS)
			follow_up_in(pacer, longer_ns, now_ns);
	}
}
