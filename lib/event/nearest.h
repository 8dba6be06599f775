/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* nearest.h: the known names that a wrong one is most like. */
#pragma once

#include <stddef.h>

#define NEAREST_MAX 3

struct error;

/* Set wanted, which is borrowed, and zero the rest. */
struct nearest {
	const char *wanted;
	size_t count;
	struct nearest_name {
		char text[72];
		size_t distance;
	} names[NEAREST_MAX]; /* the best first */
};

void nearest_offer(struct nearest *nearest, const char *name);
/* Sets the remedy to the nearest names. */
void nearest_suggest(const struct nearest *nearest, struct error *err);
