/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile_sender.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/text.h"
#include "http_syntax.h"
#include "name_cache.h"
#include "sample_source.h"

#define MIN_REQUEST_BYTES KIB
/* After so many requests at a size that a 413 brought about, a larger one is tried. */
#define REQUESTS_PER_PROBE 64
#define LABEL_BYTES 16 /* around a label's texts */
#define START_OVER 1

struct profile_sender {
	struct courier *courier;
	const struct profile_protocol *protocol;
	char *url;
	struct label_set given;
	struct name_cache names;
	uint64_t max_bytes;
	unsigned n_accepted;
};

/* A segment on its way. */
struct shipment {
	struct profile_sender *sender;
	const struct parcel *parcel;
	char *host;
	uint64_t position; /* where the batch starts */
	struct batch batch;
};

struct profile_feed {
	const struct shipment *shipment;
	size_t index;
	struct outgoing_profile profile;
};

int profile_sender_open(struct courier *courier, const struct profile_protocol *protocol,
			void **ret_state, struct error *err)
{
	const struct section *section = courier_section(courier);
	_cleanup_free_ struct profile_sender *sender = calloc(1, sizeof(*sender));

	if (!sender || !(sender->url = http_url_with(section_text(section, "url"), protocol->path)))
		return error_oom(err);
	sender->courier = courier;
	sender->protocol = protocol;
	sender->max_bytes = section_bytes(section, "max-request");
	label_set_add_given(&sender->given, section, protocol->label_names);
	*ret_state = take_ptr(sender);
	return 0;
}

void profile_sender_close(void *state)
{
	struct profile_sender *sender = state;

	name_cache_done(&sender->names);
	free(sender->url);
	free(sender);
}

const struct batch *profile_feed_batch(const struct profile_feed *feed)
{
	return &feed->shipment->batch;
}

static void make_id(const struct shipment *shipment, const struct series *series,
		    uint8_t ret[static PROFILE_ID_BYTES])
{
	const struct unsent_segment *segment = shipment->parcel->segment;
	char text[512];
	XXH128_hash_t hash;

	snprintf(text, sizeof(text), "%.255s %s %s %" PRIu64 " %" PRIu64 " %" PRIu32,
		 shipment->host, segment->session.text, segment->name.text,
		 shipment->batch.time.start_ns, shipment->batch.time.end_ns, series->index);
	hash = XXH3_128bits_withSeed(text, strlen(text), shipment->position);
	memcpy(ret, &hash, PROFILE_ID_BYTES);
	ret[6] = (ret[6] & 0x0f) | 0x80; /* a UUID of version 8 */
	ret[8] = (ret[8] & 0x3f) | 0x80;
}

struct outgoing_profile *profile_feed_next(struct profile_feed *feed)
{
	const struct shipment *shipment = feed->shipment;
	const struct label_set *given = &shipment->sender->given;
	const char *const *names = shipment->sender->protocol->label_names;
	const struct series *series = batch_series(&shipment->batch, feed->index++);
	struct label_set *labels = &feed->profile.labels;

	if (!series)
		return NULL;
	feed->profile.series = series;
	/*
	 * Of profiles with the same labels and start, Pyroscope keeps one when it compacts. Series
	 * can differ in no more than their period, or a label that the operator has replaced.
	 */
	feed->profile.time = (struct time_range){ shipment->batch.time.start_ns + series->index,
						  shipment->batch.time.end_ns + series->index };
	make_id(shipment, series, feed->profile.id);
	labels->count = 0;
	for (size_t i = 0; i < given->count; i++)
		label_set_add(labels, given->items[i].name, given->items[i].value);
	label_set_add(labels, names[LABEL_SERVICE], series->key.service);
	label_set_add(labels, names[LABEL_HOST], shipment->host);
	label_set_add(labels, names[LABEL_SESSION], shipment->parcel->segment->session.text);
	label_set_add(labels, names[LABEL_CONTAINER], series->key.container);
	label_set_add(labels, names[LABEL_POD], series->key.pod);
	return &feed->profile;
}

/* What the labels that all series share add to each. */
static uint64_t series_bytes(const struct shipment *shipment)
{
	const struct label_set *given = &shipment->sender->given;
	uint64_t bytes = strlen(shipment->host) + strlen(shipment->parcel->segment->session.text);

	for (size_t i = 0; i < given->count; i++)
		bytes += LABEL_BYTES + strlen(given->items[i].name) + strlen(given->items[i].value);
	return bytes;
}

/* Returns a verdict. */
static int post(const struct shipment *shipment, struct error *err)
{
	const struct profile_sender *sender = shipment->sender;
	_cleanup_(http_response_done) struct http_response response = {};
	_cleanup_(buffer_done) struct buffer body = {};
	struct profile_feed feed = { .shipment = shipment };
	struct http_request request = {
		.method = "POST",
		.url = sender->url,
		.headers = sender->protocol->headers,
	};
	int verdict;

	if (sender->protocol->encode(&feed, &body) < 0)
		return error_oom(err);
	request.body = body.data;
	request.body_size = body.size;
	verdict = courier_send(sender->courier, &request, &response);
	if (verdict == VERDICT_ACCEPTED && sender->protocol->read_success)
		sender->protocol->read_success(sender->courier, &response);
	return verdict;
}

/* Returns 0 once the batch is done with, or START_OVER to have it made smaller. */
static int send_batch(const struct shipment *shipment, struct error *err)
{
	struct profile_sender *sender = shipment->sender;
	const struct batch *batch = &shipment->batch;
	uint64_t half_bytes = MIN(batch->size_bytes, sender->max_bytes) / 2;
	int verdict = post(shipment, err);

	if (verdict < 0)
		return verdict;
	if (verdict == VERDICT_TOO_LARGE && batch->n_samples > 1 &&
	    half_bytes >= MIN_REQUEST_BYTES / 2) {
		courier_count(sender->courier, EXPORT_FAILED_REQUESTS, 1);
		sender->max_bytes = half_bytes;
		sender->n_accepted = 0;
		return START_OVER;
	}
	if (verdict == VERDICT_TOO_LARGE)
		courier_note_refusal(sender->courier, "too large, however it is split");
	if (verdict == VERDICT_ACCEPTED && ++sender->n_accepted % REQUESTS_PER_PROBE == 0)
		sender->max_bytes =
			MIN(2 * sender->max_bytes,
			    section_bytes(courier_section(sender->courier), "max-request"));
	courier_count(sender->courier,
		      verdict == VERDICT_ACCEPTED ? EXPORT_SENT_SAMPLES : EXPORT_REFUSED_SAMPLES,
		      batch->n_samples);
	return 0;
}

/* What is sent without a name stays so, and the recorder writes some names after the seal. */
static int wait_for_names(const struct shipment *shipment)
{
	const struct courier *courier = shipment->sender->courier;
	uint64_t wait_ns;
	int r = 0;

	while (r >= 0 &&
	       (wait_ns = late_names_wait_ns(shipment->batch.late_names, courier_store(courier),
					     shipment->parcel->segment)) > 0)
		r = courier_pause(courier, wait_ns) ? START_OVER : -ECANCELED;
	return r;
}

static int send_next(struct shipment *shipment, struct sample_source *source, struct error *err)
{
	struct batch *batch = &shipment->batch;
	int r = sample_source_fill(source, batch, shipment->sender->max_bytes,
				   series_bytes(shipment), err);

	r = r ?: wait_for_names(shipment);
	r = r ?: send_batch(shipment, err);
	if (r == 0 && !source->at_end) {
		shipment->position = sample_source_position(source);
		courier_advance(shipment->sender->courier, shipment->parcel, shipment->position);
	}
	batch_done(batch);
	return r;
}

static int send_rest(struct shipment *shipment, struct error *err)
{
	_cleanup_(sample_source_done) struct sample_source source = {};
	struct profile_sender *sender = shipment->sender;
	int r;

	if (name_cache_prepare(&sender->names, courier_store(sender->courier),
			       shipment->parcel->segment->end_ns) < 0)
		return error_oom(err);
	r = sample_source_init(&source, shipment->parcel,
			       section_text(courier_section(sender->courier), "event"),
			       shipment->position, &sender->names.frames, err);
	while (r == 0 && !source.at_end)
		r = send_next(shipment, &source, err);
	return r ?: sample_source_check(&source, err);
}

int profile_sender_deliver(void *state, const struct parcel *parcel, struct error *err)
{
	struct profile_sender *sender = state;
	_cleanup_free_ char *host = text_printable(courier_host(sender->courier));
	struct shipment shipment = {
		.sender = sender,
		.parcel = parcel,
		.host = host,
		.position = parcel->position,
		.batch.frames = &sender->names.frames,
	};
	int r = host ? START_OVER : error_oom(err);

	while (r == START_OVER)
		r = send_rest(&shipment, err);
	return r;
}
