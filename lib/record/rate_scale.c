/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "record/rate_scale.h"

#include <math.h>

#include "base/hash.h"
#include "capture/sample.h"
#include "capture/sampler.h"
#include "event/event.h"

void rate_scale_change(struct rate_scale *scale, double share, bool thins, uint64_t now_ns)
{
	*scale = (struct rate_scale){
		.changed_ns = now_ns,
		.share = share,
		.share_before = scale->changed_ns ? scale->share : 1,
		.thins = thins,
	};
}

/* By lot: taking every Nth could fall into step with threads that take turns. */
static bool is_drawn(const struct sample_head *head, double share)
{
	uint64_t lot = XXH3_64bits_withSeed(&head->time_ns, sizeof(head->time_ns), head->tid);

	return (double)lot < share * 0x1p64;
}

uint64_t rate_scale_weigh(const struct rate_scale *scale, const struct event_list *events,
			  size_t event, const struct sample *sample)
{
	const struct event *own = &events->events[event];
	double share =
		sample->head->time_ns < scale->changed_ns ? scale->share_before : scale->share;
	/* With the modifier S, the period is a count that was read. */
	bool is_counted = own->sample_read || events->events[own->leader].sample_read;

	if (share == 1 || !own->attr.freq)
		return sample->period;
	if (scale->thins)
		return is_drawn(sample->head, share) ? llround((double)sample->period / share) : 0;
	return sampler_is_clock(&own->attr) && !is_counted ?
		       sampler_scaled_rate(&own->attr, share) :
		       sample->period;
}
