/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "otlp.h"

#include <inttypes.h>

#include "base/gzip.h"
#include "base/protobuf.h"
#include "daemon/exporter/otlp.pb-c.h"
#include "otlp_dictionary.h"
#include "profile_sender.h"
#include "verdict.h"

/* Receivers know CPU time as a count of samples with a period, and off-CPU time without one. */
static void add_header(struct otlp_dictionary *dictionary, struct outgoing_profile *profile,
		       struct buffer *out)
{
	const struct series *series = profile->series;
	Otlp__ValueType measure = OTLP__VALUE_TYPE__INIT, count = OTLP__VALUE_TYPE__INIT;
	Otlp__Profile header = OTLP__PROFILE__INIT;

	measure.type = otlp_dictionary_string(dictionary, series->key.type);
	measure.unit = otlp_dictionary_string(dictionary, series_unit(series));
	header.sample_type = &measure;
	if (series->key.kind == SERIES_CPU) {
		count.type = otlp_dictionary_string(dictionary, "samples");
		count.unit = otlp_dictionary_string(dictionary, "count");
		header.sample_type = &count;
	}
	if (series->key.kind != SERIES_OFF_CPU && series->key.kind != SERIES_WALL) {
		header.period_type = &measure;
		header.period = (int64_t)series_mean_period(series);
	}
	header.start_ns = profile->time.start_ns;
	header.duration_ns = time_range_length(profile->time);
	header.id = (ProtobufCBinaryData){ sizeof(profile->id), profile->id };
	protobuf_append(out, &header.base);
}

static void add_samples(struct otlp_dictionary *dictionary, const struct series *series,
			struct buffer *out)
{
	const char *process = NULL;
	uint32_t attribute = 0;

	for (const struct batch_entry *entry = series->entries; entry; entry = entry->next) {
		int64_t value = (int64_t)(series->key.kind == SERIES_CPU ? entry->amount.samples :
									   entry->amount.period);
		Otlp__Sample sample = OTLP__SAMPLE__INIT;

		if (entry->process != process)
			attribute = otlp_dictionary_attribute(dictionary, "process.executable.name",
							      entry->process);
		process = entry->process;
		sample.stack = otlp_dictionary_stack(dictionary, entry->stack->index,
						     batch_entry_stack(entry));
		sample.n_attributes = sample.n_values = 1;
		sample.attributes = &attribute;
		sample.values = &value;
		PROTOBUF_APPEND_ITEM(out, Otlp__Profile, OTLP__PROFILE__INIT, samples, &sample);
	}
}

static void add_resource(struct label_set *labels, const struct buffer *profile, struct buffer *out)
{
	Otlp__KeyValue pairs[ARRAY_SIZE(labels->items)], *pointers[ARRAY_SIZE(pairs)];
	Otlp__AnyValue values[ARRAY_SIZE(pairs)];
	Otlp__Resource resource = OTLP__RESOURCE__INIT;
	Otlp__Scope scope = OTLP__SCOPE__INIT;
	Otlp__ScopeProfiles scoped = OTLP__SCOPE_PROFILES__INIT;
	Otlp__ResourceProfiles whole = OTLP__RESOURCE_PROFILES__INIT;
	Otlp__Request request = OTLP__REQUEST__INIT;

	for (size_t i = 0; i < labels->count; i++) {
		otlp__any_value__init(&values[i]);
		otlp__key_value__init(&pairs[i]);
		values[i].text = labels->items[i].value;
		pairs[i].key = labels->items[i].name;
		pairs[i].value = &values[i];
		pointers[i] = &pairs[i];
	}
	resource.n_attributes = labels->count;
	resource.attributes = pointers;
	scope.name = PACKAGE_NAME;
	scope.version = PACKAGE_VERSION;
	scoped.scope = &scope;
	scoped.profile = protobuf_bytes(profile);
	whole.resource = &resource;
	whole.scope_profiles = &scoped;
	request.resource_profiles = &whole;
	protobuf_append(out, &request.base);
}

static int encode_plain(struct profile_feed *feed, struct buffer *out)
{
	const struct batch *batch = profile_feed_batch(feed);
	_cleanup_(otlp_dictionary_done) struct otlp_dictionary dictionary = {};
	_cleanup_(buffer_done) struct buffer message = {};
	Otlp__Request tables = OTLP__REQUEST__INIT;
	struct outgoing_profile *profile;

	if (otlp_dictionary_init(&dictionary, batch->frames, batch->stacks.count) < 0)
		return -ENOMEM;
	while ((profile = profile_feed_next(feed))) {
		message.size = 0;
		add_header(&dictionary, profile, &message);
		add_samples(&dictionary, profile->series, &message);
		add_resource(&profile->labels, &message, out);
	}
	tables.dictionary = protobuf_bytes(&dictionary.bytes);
	protobuf_append(out, &tables.base);
	return out->failed || message.failed || dictionary.bytes.failed ? -ENOMEM : 0;
}

/* The dictionary's memory is free again by the time that gzip needs its own. */
static int encode(struct profile_feed *feed, struct buffer *out)
{
	_cleanup_(buffer_done) struct buffer plain = {};

	return encode_plain(feed, &plain) ?: gzip_compress(plain.data, plain.size, out);
}

static void read_success(struct courier *courier, const struct http_response *response)
{
	Otlp__Response *answer =
		otlp__response__unpack(NULL, response->body.size, response->body.data);
	const Otlp__PartialSuccess *partial = answer ? answer->partial_success : NULL;
	_cleanup_free_ char *reason = NULL;

	if (partial && partial->rejected_profiles > 0) {
		courier_count(courier, EXPORT_REJECTED_PROFILES, partial->rejected_profiles);
		if (asprintf(&reason, "%" PRId64 " of the profiles: %s", partial->rejected_profiles,
			     partial->message) < 0)
			reason = NULL;
		courier_note_refusal(courier, reason ?: "some of the profiles");
	}
	if (answer)
		otlp__response__free_unpacked(answer, NULL);
}

/*
 * OTLP retries 502 to 504 and no other fault of a server. 501 comes from one that is no receiver.
 */
static enum verdict judge(const struct http_response *response, enum verdict usual)
{
	bool is_final = response->status == 500 || response->status > 504;

	return verdict_by_words(response, is_final ? VERDICT_BROKEN : usual);
}

static int open_otlp(struct courier *courier, void **ret_state, struct error *err)
{
	static const char *const headers[] = { "Content-Type: application/x-protobuf",
					       "Content-Encoding: gzip", "Expect:", NULL };
	static const struct profile_protocol protocol = {
		.path = "/v1development/profiles",
		.headers = headers,
		.label_names = {
			[LABEL_SERVICE] = "service.name",
			[LABEL_HOST] = "host.name",
			[LABEL_SESSION] = "perfkeep.session",
			[LABEL_CONTAINER] = "container.id",
			[LABEL_POD] = "k8s.pod.uid",
		},
		.encode = encode,
		.read_success = read_success,
	};

	return profile_sender_open(courier, &protocol, ret_state, err);
}

const struct destination_type otlp_type = {
	.name = "otlp",
	.open = open_otlp,
	.close = profile_sender_close,
	.deliver = profile_sender_deliver,
	.judge = judge,
};
