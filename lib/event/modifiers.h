/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* modifiers.h: the letters after an event or a group, as in "cycles:upp". */
#pragma once

#include <stdbool.h>

#define MODIFIER_LETTERS "ukhGHIpPSDWe"

struct error;
struct event;

/* Sets *ret_fault to the letter at fault. */
int modifiers_check(const char *letters, const char **ret_fault, struct error *err);
/* Takes checked letters. An event's own and its group's add up. */
int modifiers_apply(struct event *event, const char *own, const char *group, struct error *err);
