/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/json.h"
#include "base/quantity.h"
#include "record/recording.h"

static void describe_plan(struct json_object *out, const struct recording_status *status)
{
	const struct plan *plan = status->plan;
	struct json_object *events = json_set(out, "events", json_object_new_array());
	uint64_t frequency_hz = (uint64_t)((double)plan->frequency_hz * status->frequency_share);

	for (size_t i = 0; i < plan->events.count; i++)
		json_append(events, json_new_text(plan->events.events[i].name));
	events = json_set(out, "counters", json_object_new_array());
	for (size_t i = 0; i < plan->counters.events.count; i++)
		json_append(events, json_new_text(plan->counters.events.events[i].name));
	if (plan->frequency_hz)
		json_set_u64(out, "frequency", MAX(frequency_hz, 1));
	else
		json_set_u64(out, "period", plan->events.events[0].attr.sample_period);
	json_set_text(out, "call_graph", call_graph_name(plan->call_graph));
	json_set_text(out, "io", status->disk.io);
	json_set_u64(out, "ring_bytes", status->ring_bytes);
}

static void describe_tally(struct json_object *out, const struct tally *tally)
{
	json_set_u64(out, "samples", tally->samples);
	json_set_u64(out, "lost", tally->lost);
	json_set_u64(out, "throttled", tally->throttled);
	json_set_u64(out, "withheld", tally->withheld);
	json_set_u64(out, "idle", tally->idle);
	json_set_u64(out, "other_units", tally->other_units);
	json_set_u64(out, "thinned", tally->thinned);
	json_set_u64(out, "lost_sideband", tally->lost_sideband);
	json_set_u64(out, "unnamed", tally->unnamed);
	json_set_u64(out, "whole_stacks", tally->whole_stacks);
	json_set_u64(out, "cut_stacks", tally->cut_stacks);
	json_set_double(out, "whole_stack_share",
			(double)tally->whole_stacks /
				(double)(tally->whole_stacks + tally->cut_stacks));
	json_set_text(out, "last_sample",
		      tally->last_sample_ns ? format_iso_time(tally->last_sample_ns).text : NULL);
	json_set_u64(out, "last_sample_ns", tally->last_sample_ns);
}

static void describe_output(struct json_object *out, const struct recording_status *status)
{
	const struct segment_writer_status *disk = &status->disk;

	json_set_u64(out, "bytes", disk->written_bytes);
	json_set_u64(out, "raw_bytes", status->tally.raw_bytes);
	json_set_double(out, "compression_ratio",
			(double)status->tally.raw_bytes / (double)disk->written_bytes);
	json_set_u64(out, "sealed_segments", disk->n_sealed);
	json_set_text(out, "segment", disk->segment[0] ? disk->segment : NULL);
	json_set_text(out, "error", disk->error.code ? disk->error.message : NULL);
	json_set_u64(out, "archive_failures", status->archive_failures);
	json_set_text(out, "archive_failure",
		      status->archive_failures ? status->archive_failure.message : NULL);
}

static void describe_jit(struct json_object *out, const struct jit_statistics *jit)
{
	json_set_u64(out, "jit_unnamed_frames", jit->unnamed_frames);
	json_set_u64(out, "jit_dropped_lines", jit->dropped_lines);
	json_set_u64(out, "jit_refused_maps", jit->refused_maps);
	json_set_u64(out, "jit_failed_writes", jit->failed_writes);
}

struct json_object *recording_status_to_json(const struct recording_status *status)
{
	static const char *const states[] = {
		[RECORDING_PAUSED] = "paused",
		[RECORDING_RUNNING] = "recording",
		[RECORDING_ENDED] = "ended",
	};
	struct json_object *out = json_object_new_object(), *notes;

	json_set_text(out, "state", states[status->state]);
	describe_plan(out, status);
	describe_tally(out, &status->tally);
	describe_output(out, status);
	describe_jit(out, &status->jit);
	notes = json_set(out, "notes", json_object_new_array());
	for (size_t i = 0; i < status->plan->n_notes; i++)
		json_append(notes, json_new_text(status->plan->notes[i]));
	return out;
}
