/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* otlp_dictionary.h: the tables that the profiles of one OTLP request share. Not thread-safe. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

/* When memory runs out, bytes.failed is set and the indexes mean nothing. */
struct otlp_dictionary {
	struct buffer bytes; /* the encoded message */
	const struct frame_table *frames;
	struct interner strings, attributes, mappings, functions;
	uint32_t *frame_locations, *stack_indexes; /* 0 until it is met */
	uint32_t n_locations, n_stacks;
	uint32_t *locations;
	size_t locations_capacity;
};

/* For stacks numbered below n_stacks. Call otlp_dictionary_done() on failure too. -ENOMEM. */
int otlp_dictionary_init(struct otlp_dictionary *dictionary, const struct frame_table *frames,
			 size_t n_stacks);
void otlp_dictionary_done(struct otlp_dictionary *dictionary);

/* Each adds its item if that is new, and gives its index. */
uint32_t otlp_dictionary_string(struct otlp_dictionary *dictionary, const char *text);
uint32_t otlp_dictionary_attribute(struct otlp_dictionary *dictionary, const char *key,
				   const char *value);
uint32_t otlp_dictionary_stack(struct otlp_dictionary *dictionary, uint32_t number,
			       struct stack stack);
