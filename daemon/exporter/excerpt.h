/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* excerpt.h: what a receiver has said, made fit to show: short, on one line, and with no secret. */
#pragma once

#include <stddef.h>

/* Zero-initialise it. */
struct secret_list {
	char **texts;
	size_t count, capacity;
};

/* Takes over the text, which may be NULL for want of memory. -ENOMEM. */
int secret_list_add(struct secret_list *list, char *text);
/* Leaves an empty one. */
void secret_list_done(struct secret_list *list);

/* Of text, JSON or a protobuf message around a text. The caller frees it. NULL if out of memory. */
char *excerpt_of(const void *bytes, size_t size, const struct secret_list *secrets);
