/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "pyroscope.h"

#include "base/clock.h"
#include "base/protobuf.h"
#include "daemon/exporter/pyroscope.pb-c.h"
#include "profile/pprof.h"
#include "profile_sender.h"
#include "verdict.h"

#define UUID_TEXT_BYTES 37

static int encode_pprof(const struct batch *batch, const struct outgoing_profile *profile,
			struct buffer *out)
{
	const struct series *series = profile->series;
	const struct pprof_header header = {
		.type = series->key.type,
		.unit = series_unit(series),
		.period = series_mean_period(series),
		.time = profile->time,
	};
	struct pprof_encoder *encoder = pprof_begin(batch->frames, PROFILE_PROCESS_NAME, &header);

	if (!encoder)
		return -ENOMEM;
	for (const struct batch_entry *entry = series->entries; entry; entry = entry->next)
		pprof_add(encoder,
			  &(struct profile_key){ .stack = entry->stack, .process = entry->process },
			  entry->amount);
	return pprof_end(encoder, out);
}

static void format_uuid(const uint8_t id[static PROFILE_ID_BYTES], char ret[static UUID_TEXT_BYTES])
{
	for (size_t i = 0; i < PROFILE_ID_BYTES; i++)
		ret += sprintf(ret, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", id[i]);
}

static void add_series(struct outgoing_profile *profile, const struct buffer *pprof,
		       struct buffer *out)
{
	const struct series_key *key = &profile->series->key;
	struct label_set *set = &profile->labels;
	Pyroscope__Label labels[ARRAY_SIZE(set->items) + 1], *pointers[ARRAY_SIZE(labels)];
	Pyroscope__Series series = PYROSCOPE__SERIES__INIT;
	Pyroscope__Sample sample = PYROSCOPE__SAMPLE__INIT;
	char id[UUID_TEXT_BYTES];

	for (size_t i = 0; i <= set->count; i++)
		pyroscope__label__init(pointers[i] = &labels[i]);
	labels[0].name = "__name__";
	labels[0].value = (char *)(key->kind == SERIES_CPU ? "process_cpu" : key->type);
	for (size_t i = 0; i < set->count; i++) {
		for (char *dot = set->items[i].name; (dot = strchr(dot, '.'));)
			*dot = '_';
		labels[i + 1].name = set->items[i].name;
		labels[i + 1].value = set->items[i].value;
	}
	format_uuid(profile->id, id);
	sample.id = id;
	sample.pprof = protobuf_bytes(pprof);
	series.n_labels = set->count + 1;
	series.labels = pointers;
	series.sample = &sample;
	PROTOBUF_APPEND_ITEM(out, Pyroscope__Request, PYROSCOPE__REQUEST__INIT, series, &series);
}

static int encode(struct profile_feed *feed, struct buffer *out)
{
	_cleanup_(buffer_done) struct buffer pprof = {};
	struct outgoing_profile *profile;

	while ((profile = profile_feed_next(feed))) {
		pprof.size = 0;
		if (encode_pprof(profile_feed_batch(feed), profile, &pprof) < 0)
			return -ENOMEM;
		add_series(profile, &pprof, out);
	}
	return out->failed ? -ENOMEM : 0;
}

static int open_pyroscope(struct courier *courier, void **ret_state, struct error *err)
{
	static const char *const headers[] = { "Content-Type: application/proto",
					       "Connect-Protocol-Version: 1", "Expect:", NULL };
	static const struct profile_protocol protocol = {
		.path = "/push.v1.PusherService/Push",
		.headers = headers,
		.label_names = {
			[LABEL_SERVICE] = "service_name",
			[LABEL_HOST] = "host",
			[LABEL_SESSION] = "session",
			[LABEL_CONTAINER] = "container_id",
			[LABEL_POD] = "pod_uid",
		},
		.encode = encode,
	};

	return profile_sender_open(courier, &protocol, ret_state, err);
}

const struct destination_type pyroscope_type = {
	.name = "pyroscope",
	.backfill_ns = 59 * NS_PER_MIN, /* by default it takes an hour */
	.open = open_pyroscope,
	.close = profile_sender_close,
	.deliver = profile_sender_deliver,
	.judge = verdict_by_words,
};
