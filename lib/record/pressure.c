/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "record/pressure.h"

#include <stdio.h>
#include <strings.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/quantity.h"
#include "base/text.h"

#define WINDOW_MIN_NS (500 * NS_PER_MS)
#define WINDOW_MAX_NS (5 * NS_PER_MIN)

static const char *find_word(const char *const *words, const char *typed)
{
	while (*words && strcasecmp(*words, typed) != 0)
		words++;
	return *words;
}

/* The kernel's own syntax has bare microseconds, where ours would mean seconds. */
static int parse_time(const char *text, uint64_t *ret_ns)
{
	return text[strspn(text, "0123456789. \t")] ? parse_duration(text, ret_ns) : -EINVAL;
}

int pressure_trigger_parse(const char *text, struct pressure_trigger *ret, struct error *err)
{
	static const char *const resources[] = { "cpu", "memory", "io", NULL };
	static const char *const scopes[] = { "some", "full", NULL };
	struct pressure_trigger trigger = {};
	char resource[16], scope[16], stall[32];
	int length = 0;

	if (sscanf(text, "%15s %15s %31[^/]/%n", resource, scope, stall, &length) == 3 && length) {
		trigger.resource = find_word(resources, resource);
		trigger.scope = find_word(scopes, scope);
	}
	if (!trigger.resource || !trigger.scope || parse_time(stall, &trigger.stall_ns) < 0 ||
	    parse_time(text + length, &trigger.window_ns) < 0)
		return error_say(
			err, -EINVAL,
			"expected cpu, memory or io, then some or full, then STALL/WINDOW, "
			"as in \"cpu some 200ms/2s\"");
	if (trigger.window_ns < WINDOW_MIN_NS || trigger.window_ns > WINDOW_MAX_NS)
		return error_say(err, -ERANGE, "the window must be from 500ms to 5min");
	if (trigger.stall_ns == 0 || trigger.stall_ns > trigger.window_ns)
		return error_say(err, -ERANGE,
				 "the stall must be above zero and within the window");
	if (text_equal(trigger.resource, "cpu") && text_equal(trigger.scope, "full"))
		return error_say(err, -EINVAL,
				 "a whole host never has \"cpu full\": use \"cpu some\"");
	*ret = trigger;
	return 0;
}

/* The kernel's own triggers need CAP_SYS_RESOURCE on Linux 6.1. Its totals need nothing. */
int pressure_read(const struct pressure_trigger *trigger, uint64_t *ret_ns, struct error *err)
{
	const char *line, *total;
	char path[32], text[256];
	int r;

	snprintf(path, sizeof(path), "/proc/pressure/%s", trigger->resource);
	r = file_read_value(AT_FDCWD, path, text, sizeof(text));
	if (r < 0) {
		error_set(err, r, "cannot read %s", path);
		error_remedy(err, "boot with psi=1, on a kernel built with CONFIG_PSI");
		return r;
	}
	line = strstr(text, trigger->scope);
	total = line ? strstr(line, "total=") : NULL;
	if (!total)
		return error_say(err, -ENODATA, "%s has no \"%s\" total", path, trigger->scope);
	*ret_ns = strtoull(text_after(total, "total="), NULL, 10) * NS_PER_US;
	return 0;
}

bool pressure_history_add(struct pressure_history *history, const struct pressure_trigger *trigger,
			  uint64_t total_ns)
{
	uint64_t *totals_ns = history->totals_ns, stall_ns;

	if (!history->has_begun)
		totals_ns[0] = totals_ns[1] = total_ns;
	history->has_begun = true;
	stall_ns = total_ns - totals_ns[1];
	totals_ns[1] = totals_ns[0];
	totals_ns[0] = total_ns;
	return stall_ns >= trigger->stall_ns;
}
