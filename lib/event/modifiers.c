/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "event/modifiers.h"

#include <string.h>

#include "base/error.h"
#include "event/event.h"

#define PRECISE_MAX 3

static int count_letter(const char *letters, char letter)
{
	int count = 0;

	for (; *letters; letters++)
		count += *letters == letter;
	return count;
}

int modifiers_check(const char *letters, const char **ret_fault, struct error *err)
{
	for (const char *c = letters; *c; c++) {
		int so_far = count_letter(letters, *c) - count_letter(c + 1, *c);

		*ret_fault = c;
		if (!strchr(MODIFIER_LETTERS, *c)) {
			error_say(err, -EINVAL, "unknown modifier \"%c\"", *c);
			error_remedy(err, "the modifiers are the letters of " MODIFIER_LETTERS);
			return -EINVAL;
		}
		if (so_far > (*c == 'p' ? PRECISE_MAX : 1))
			return error_say(err, -EINVAL, "one \"%c\" too many", *c);
	}
	return 0;
}

static bool has_any(const char *own, const char *group, const char *wanted)
{
	return strpbrk(own, wanted) || strpbrk(group, wanted);
}

/*
 * As in perf, guests are left out of an event without modifiers, and with u or p: precise sampling
 * of a guest fails on Intel. Units outside the core refuse every exclusion, so they get none.
 */
static bool leaves_out_guests(const struct event *event, const char *own, const char *group)
{
	if (has_any(own, group, "GH"))
		return !has_any(own, group, "G");
	return event->attr.exclude_guest && (!*own || has_any(own, group, "up"));
}

int modifiers_apply(struct event *event, const char *own, const char *group, struct error *err)
{
	struct perf_event_attr *attr = &event->attr;
	int precise = attr->precise_ip + count_letter(own, 'p') + count_letter(group, 'p');

	if (precise > PRECISE_MAX)
		return error_say(err, -EINVAL, "the event and its group have more than %d \"p\"",
				 PRECISE_MAX);
	event->most_precise = has_any(own, group, "P");
	attr->precise_ip = event->most_precise ? PRECISE_MAX : precise;

	if (has_any(own, group, "ukh")) {
		event->privilege_given = true;
		attr->exclude_user = !has_any(own, group, "u");
		attr->exclude_kernel = !has_any(own, group, "k");
		attr->exclude_hv = !has_any(own, group, "h");
	}
	attr->exclude_guest = leaves_out_guests(event, own, group);
	attr->exclude_host = has_any(own, group, "G") && !has_any(own, group, "H");
	attr->exclude_idle = has_any(own, group, "I");
	attr->pinned = has_any(own, group, "D");
	attr->exclusive = has_any(own, group, "e");
	event->sample_read = has_any(own, group, "S");
	event->weak = has_any(own, group, "W");
	return 0;
}
