/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* labels.h: the labels of a profile: those that the operator gives, and ours. */
#pragma once

#include "section.h"

/* Pyroscope takes 30 on a series, and both we and it add some. */
#define MAX_GIVEN_LABELS 16
#define LABEL_NAME_MAX 128
#define LABEL_VALUE_MAX 255

struct label {
	char name[LABEL_NAME_MAX + 1];
	char value[4 * LABEL_VALUE_MAX + 1]; /* with room to escape a name from a process */
};

/* "NAME=VALUE" */
int label_parse(const char *text, struct label *ret, struct error *err);

enum own_label {
	LABEL_SERVICE,
	LABEL_HOST,
	LABEL_SESSION,
	LABEL_CONTAINER,
	LABEL_POD,
	N_OWN_LABELS,
};

/* Zero-initialise it. */
struct label_set {
	struct label items[MAX_GIVEN_LABELS + N_OWN_LABELS];
	size_t count;
};

/* Passes over an empty value, and a name that it has. A "." and a "_" in a name count as equal. */
void label_set_add(struct label_set *set, const char *name, const char *value);
/* Adds the section's labels, spelling ours as we do. Of two with one name, the later holds. */
void label_set_add_given(struct label_set *set, const struct section *section,
			 const char *const own_names[static N_OWN_LABELS]);

/* For the table of keys. */
int label_check(const char *text, struct error *err);
int label_check_value(const char *value, struct error *err);
