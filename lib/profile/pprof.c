/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/pprof.h"

#include <errno.h>

#include "base/array.h"
#include "base/gzip.h"
#include "base/protobuf.h"
#include "base/text.h"
#include "lib/profile/pprof.pb-c.h"
#include "profile/cgroup_path.h"

#define MAX_LABELS 10

struct pprof_encoder {
	const struct frame_table *frames;
	unsigned details;
	struct buffer bytes;
	struct interner strings, mappings, functions;
	uint32_t *frame_locations; /* 0 until a frame is met */
	uint32_t n_locations;
	uint32_t *locations;
	size_t locations_capacity;
};

struct labels {
	Pprof__Label items[MAX_LABELS], *pointers[MAX_LABELS];
	size_t count;
};

static void encoder_free(struct pprof_encoder *encoder)
{
	buffer_done(&encoder->bytes);
	interner_done(&encoder->strings);
	interner_done(&encoder->mappings);
	interner_done(&encoder->functions);
	free(encoder->frame_locations);
	free(encoder->locations);
	free(encoder);
}

#define EMIT_ONE(encoder, list, item) \
	PROTOBUF_APPEND_ITEM(&(encoder)->bytes, Pprof__Profile, PPROF__PROFILE__INIT, list, item)

/* Gives the key's index, and whether it is new. */
static bool add_key(struct pprof_encoder *encoder, struct interner *set, const void *key,
		    size_t size, uint32_t *ret_index)
{
	size_t count = set->count;
	struct interned *item = interner_add(set, key, size);

	encoder->bytes.failed |= !item;
	*ret_index = item ? item->index : 0;
	return set->count > count;
}

static int64_t add_string(struct pprof_encoder *encoder, const char *text)
{
	uint32_t index;

	if (add_key(encoder, &encoder->strings, text, strlen(text), &index)) {
		/* Protobuf's strings must be UTF-8. */
		_cleanup_free_ char *printable = text_printable(text);

		encoder->bytes.failed |= !printable;
		if (printable)
			EMIT_ONE(encoder, strings, printable);
	}
	return index;
}

static uint64_t add_mapping(struct pprof_encoder *encoder, const struct binary *binary)
{
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;
	uint32_t index;

	if (add_key(encoder, &encoder->mappings, &binary, sizeof(binary), &index)) {
		mapping.id = index + 1;
		mapping.limit = UINT64_MAX; /* addresses are positions in the file */
		mapping.path = add_string(encoder, binary ? binary->path : "[unknown]");
		mapping.build_id =
			add_string(encoder, binary ? build_id_format(&binary->id).text : "");
		mapping.has_functions = true;
		EMIT_ONE(encoder, mappings, &mapping);
	}
	return index + 1;
}

static uint64_t add_function(struct pprof_encoder *encoder, const struct frame *frame)
{
	const char *key[] = { frame->function, frame->file };
	Pprof__Function function = PPROF__FUNCTION__INIT;
	uint32_t index;

	if (add_key(encoder, &encoder->functions, key, sizeof(key), &index)) {
		function.id = index + 1;
		function.name = add_string(encoder, frame->function);
		function.file = add_string(encoder, frame->file ?: "");
		EMIT_ONE(encoder, functions, &function);
	}
	return index + 1;
}

static uint32_t add_location(struct pprof_encoder *encoder, const struct frame *frame)
{
	Pprof__Location location = PPROF__LOCATION__INIT;
	Pprof__Line line = PPROF__LINE__INIT;

	line.function = add_function(encoder, frame);
	line.number = frame->line;
	location.id = ++encoder->n_locations;
	location.mapping = add_mapping(encoder, frame->binary);
	location.address = frame->position;
	location.line = &line;
	EMIT_ONE(encoder, locations, &location);
	return encoder->n_locations;
}

static void add_label(struct pprof_encoder *encoder, struct labels *labels, const char *key,
		      const char *text)
{
	Pprof__Label *label = &labels->items[labels->count];

	if (!text || !*text)
		return;
	pprof__label__init(label);
	label->key = add_string(encoder, key);
	label->text = add_string(encoder, text);
	labels->pointers[labels->count++] = label;
}

/* As text, because pprof drops a numeric label of 0. */
static void add_number_label(struct pprof_encoder *encoder, struct labels *labels,
			     enum profile_detail detail, const char *key, int32_t number)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", number);
	if ((encoder->details & detail) && number >= 0)
		add_label(encoder, labels, key, text);
}

static void find_labels(struct pprof_encoder *encoder, const struct profile_key *key,
			struct labels *ret)
{
	ret->count = 0;
	add_label(encoder, ret, "host", key->host);
	add_label(encoder, ret, "process", key->process);
	add_label(encoder, ret, "comm", key->thread);
	add_number_label(encoder, ret, PROFILE_PID, "pid", key->pid);
	add_number_label(encoder, ret, PROFILE_TID, "tid", key->tid);
	add_number_label(encoder, ret, PROFILE_CPU, "cpu", key->cpu);
	if (key->context != CONTEXT_ANY)
		add_label(encoder, ret, "context", context_name(key->context));
	if (key->cgroup) {
		add_label(encoder, ret, "cgroup", key->cgroup);
		add_label(encoder, ret, "unit", cgroup_unit(key->cgroup).text);
		add_label(encoder, ret, "container", cgroup_container(key->cgroup).text);
	}
}

void pprof_add(struct pprof_encoder *encoder, const struct profile_key *key, struct amount amount)
{
	int64_t values[] = { (int64_t)amount.samples, (int64_t)amount.period };
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	struct stack stack = profile_stack(key);
	struct labels labels;

	if (array_reserve(encoder->locations, encoder->locations_capacity, stack.depth) < 0) {
		encoder->bytes.failed = true;
		return;
	}
	for (size_t i = 0; i < stack.depth; i++) {
		uint32_t *location = &encoder->frame_locations[stack.frames[i]];

		if (*location == 0)
			*location = add_location(encoder,
						 frame_table_get(encoder->frames, stack.frames[i]));
		encoder->locations[i] = *location;
	}
	find_labels(encoder, key, &labels);
	sample.n_locations = stack.depth;
	sample.locations = encoder->locations;
	sample.n_values = ARRAY_SIZE(values);
	sample.values = values;
	sample.n_labels = labels.count;
	sample.labels = labels.pointers;
	EMIT_ONE(encoder, samples, &sample);
}

static void add_header(struct pprof_encoder *encoder, const struct pprof_header *given)
{
	Pprof__ValueType samples = PPROF__VALUE_TYPE__INIT, period = PPROF__VALUE_TYPE__INIT;
	Pprof__ValueType *types[] = { &samples, &period };
	Pprof__Profile header = PPROF__PROFILE__INIT;

	add_string(encoder, "");
	samples.type = add_string(encoder, "samples");
	samples.unit = add_string(encoder, "count");
	period.type = add_string(encoder, given->type);
	period.unit = add_string(encoder, given->unit);
	header.n_sample_types = ARRAY_SIZE(types);
	header.sample_types = types;
	header.start_ns = (int64_t)given->time.start_ns;
	header.duration_ns = (int64_t)time_range_length(given->time);
	header.period_type = &period;
	header.period = (int64_t)given->period;
	protobuf_append(&encoder->bytes, &header.base);
}

struct pprof_encoder *pprof_begin(const struct frame_table *frames, unsigned details,
				  const struct pprof_header *header)
{
	_cleanup_free_ struct pprof_encoder *encoder = calloc(1, sizeof(*encoder));

	if (!encoder ||
	    !(encoder->frame_locations = calloc(frames->frames.count, sizeof(uint32_t))))
		return NULL;
	encoder->frames = frames;
	encoder->details = details;
	add_header(encoder, header);
	return take_ptr(encoder);
}

int pprof_end(struct pprof_encoder *encoder, struct buffer *out)
{
	const struct buffer *bytes = &encoder->bytes;
	int r = bytes->failed ? -ENOMEM : gzip_compress(bytes->data, bytes->size, out);

	encoder_free(encoder);
	return r;
}

static const char *period_type(const struct profile *profile)
{
	if (profile->has_waits)
		return text_equal(profile->event, SELECTION_WALL_TIME) ? "wall" : "off_cpu";
	return profile->event_is_clock ? "cpu" : profile->event ?: "events";
}

int pprof_encode(const struct profile *profile, struct time_range time, struct buffer *out)
{
	const struct pprof_header header = {
		.type = period_type(profile),
		.unit = profile_is_time(profile) ? "nanoseconds" : "count",
		.period = profile->total.period / MAX(profile->total.samples, 1),
		.time = time,
	};
	struct pprof_encoder *encoder = pprof_begin(profile->frames, profile->details, &header);

	if (!encoder)
		return -ENOMEM;
	for (size_t i = 0; i < profile_count(profile); i++)
		pprof_add(encoder, profile_key(profile, i), profile_amount(profile, i));
	return pprof_end(encoder, out);
}
