/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "otlp_dictionary.h"

#include <errno.h>

#include "base/array.h"
#include "base/protobuf.h"
#include "base/text.h"
#include "daemon/exporter/otlp.pb-c.h"
#include "process/jit_names.h"

#define APPEND(dictionary, list, item)                                                             \
	PROTOBUF_APPEND_ITEM(&(dictionary)->bytes, Otlp__Dictionary, OTLP__DICTIONARY__INIT, list, \
			     item)

/* Gives the key's index in a table that starts with an empty item, and whether the key is new. */
static bool add_key(struct otlp_dictionary *dictionary, struct interner *table, const void *key,
		    size_t size, uint32_t *ret_index)
{
	size_t count = table->count;
	const struct interned *item = interner_add(table, key, size);

	dictionary->bytes.failed |= !item;
	*ret_index = item ? item->index + 1 : 0;
	return table->count > count;
}

uint32_t otlp_dictionary_string(struct otlp_dictionary *dictionary, const char *text)
{
	uint32_t index = 0;

	if (*text && add_key(dictionary, &dictionary->strings, text, strlen(text), &index)) {
		_cleanup_free_ char *utf8 = text_printable(text);

		dictionary->bytes.failed |= !utf8;
		if (utf8)
			APPEND(dictionary, strings, utf8);
	}
	return index;
}

uint32_t otlp_dictionary_attribute(struct otlp_dictionary *dictionary, const char *key,
				   const char *value)
{
	char both[512];
	size_t size = snprintf(both, sizeof(both), "%.100s=%.400s", key, value);
	uint32_t index;

	if (add_key(dictionary, &dictionary->attributes, both, size, &index)) {
		_cleanup_free_ char *utf8 = text_printable(value);
		Otlp__Attribute attribute = OTLP__ATTRIBUTE__INIT;
		Otlp__AnyValue any = OTLP__ANY_VALUE__INIT;

		dictionary->bytes.failed |= !utf8;
		any.text = utf8;
		attribute.key = otlp_dictionary_string(dictionary, key);
		attribute.value = &any;
		APPEND(dictionary, attributes, &attribute);
	}
	return index;
}

/* The kernel's and JIT code's ids are of our own making. */
static bool has_gnu_build_id(const struct binary *binary)
{
	return binary->id.size > 0 && binary->kind != BINARY_KERNEL &&
	       !text_equal(binary->path, JIT_PATH);
}

static uint32_t add_mapping(struct otlp_dictionary *dictionary, const struct binary *binary)
{
	Otlp__Mapping mapping = OTLP__MAPPING__INIT;
	uint32_t index = 0, build_id;

	if (!binary || !add_key(dictionary, &dictionary->mappings, &binary, sizeof(binary), &index))
		return index;
	mapping.limit = UINT64_MAX; /* addresses are positions in the file */
	mapping.path = otlp_dictionary_string(dictionary, binary->path);
	if (has_gnu_build_id(binary)) {
		build_id = otlp_dictionary_attribute(dictionary, "process.executable.build_id.gnu",
						     build_id_format(&binary->id).text);
		mapping.n_attributes = 1;
		mapping.attributes = &build_id;
	}
	APPEND(dictionary, mappings, &mapping);
	return index;
}

static uint32_t add_function(struct otlp_dictionary *dictionary, const char *name)
{
	Otlp__Function function = OTLP__FUNCTION__INIT;
	uint32_t index;

	if (add_key(dictionary, &dictionary->functions, &name, sizeof(name), &index)) {
		function.name = otlp_dictionary_string(dictionary, name);
		APPEND(dictionary, functions, &function);
	}
	return index;
}

static uint32_t add_location(struct otlp_dictionary *dictionary, const struct frame *frame)
{
	uint32_t type = otlp_dictionary_attribute(dictionary, "profile.frame.type",
						  frame_is_kernel(frame) ? "kernel" : "native");
	Otlp__Location location = OTLP__LOCATION__INIT;
	Otlp__Line line = OTLP__LINE__INIT;

	line.function = add_function(dictionary, frame->function);
	location.mapping = add_mapping(dictionary, frame->binary);
	location.address = frame->position;
	location.line = &line;
	location.n_attributes = 1;
	location.attributes = &type;
	APPEND(dictionary, locations, &location);
	return ++dictionary->n_locations;
}

uint32_t otlp_dictionary_stack(struct otlp_dictionary *dictionary, uint32_t number,
			       struct stack stack)
{
	Otlp__Stack message = OTLP__STACK__INIT;

	if (dictionary->stack_indexes[number])
		return dictionary->stack_indexes[number];
	if (array_reserve(dictionary->locations, dictionary->locations_capacity, stack.depth) < 0) {
		dictionary->bytes.failed = true;
		return 0;
	}
	for (size_t i = 0; i < stack.depth; i++) {
		uint32_t frame = stack.frames[i], *known = &dictionary->frame_locations[frame];

		*known = *known ?:
				  add_location(dictionary,
					       frame_table_get(dictionary->frames, frame));
		dictionary->locations[i] = *known;
	}
	message.n_locations = stack.depth;
	message.locations = dictionary->locations;
	APPEND(dictionary, stacks, &message);
	return dictionary->stack_indexes[number] = ++dictionary->n_stacks;
}

int otlp_dictionary_init(struct otlp_dictionary *dictionary, const struct frame_table *frames,
			 size_t n_stacks)
{
	uint8_t zeros[16] = {};
	Otlp__Link link = OTLP__LINK__INIT;

	*dictionary = (struct otlp_dictionary){
		.frames = frames,
		.frame_locations = calloc(frames->frames.count, sizeof(uint32_t)),
		.stack_indexes = calloc(n_stacks, sizeof(uint32_t)),
	};
	link.trace_id = (ProtobufCBinaryData){ 16, zeros };
	link.span_id = (ProtobufCBinaryData){ 8, zeros };
	APPEND(dictionary, links, &link);
	APPEND(dictionary, strings, (char *)"");
	APPEND(dictionary, mappings, (&(Otlp__Mapping)OTLP__MAPPING__INIT));
	APPEND(dictionary, locations, (&(Otlp__Location)OTLP__LOCATION__INIT));
	APPEND(dictionary, functions, (&(Otlp__Function)OTLP__FUNCTION__INIT));
	APPEND(dictionary, attributes, (&(Otlp__Attribute)OTLP__ATTRIBUTE__INIT));
	APPEND(dictionary, stacks, (&(Otlp__Stack)OTLP__STACK__INIT));
	return dictionary->frame_locations && dictionary->stack_indexes ? 0 : -ENOMEM;
}

void otlp_dictionary_done(struct otlp_dictionary *dictionary)
{
	buffer_done(&dictionary->bytes);
	interner_done(&dictionary->strings);
	interner_done(&dictionary->attributes);
	interner_done(&dictionary->mappings);
	interner_done(&dictionary->functions);
	free(dictionary->frame_locations);
	free(dictionary->stack_indexes);
	free(dictionary->locations);
}
