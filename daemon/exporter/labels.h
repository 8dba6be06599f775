/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* labels.h: the labels that an operator gives a destination. */
#pragma once

#include "settings.h"

/* Pyroscope takes 30 on a series, and both we and it add some. */
#define MAX_OWN_LABELS 16
#define LABEL_NAME_MAX 128
#define LABEL_VALUE_MAX 255

struct label {
	char name[LABEL_NAME_MAX + 1];
	char value[LABEL_VALUE_MAX + 1];
};

/* "NAME=VALUE" */
int label_parse(const char *text, struct label *ret, struct error *err);

/* For the table of keys. */
int label_check(const char *text, struct error *err);
int label_check_value(const char *value, struct error *err);
