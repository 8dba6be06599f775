/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/cpu_list.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"

/* Reads one number and the blanks around it. */
static int parse_cpu(const char **text)
{
	const char *start = *text + strspn(*text, " \t\n");
	unsigned long cpu;
	char *end;

	if (!isdigit((unsigned char)*start))
		return -EINVAL;
	cpu = strtoul(start, &end, 10);
	*text = end + strspn(end, " \t\n");
	return cpu < CPU_LIST_MAX ? (int)cpu : -ERANGE;
}

int cpu_list_parse(const char *text, struct cpu_list *ret)
{
	struct cpu_list list = {};

	for (text += strspn(text, " \t\n"); *text; text += *text == ',') {
		int first = parse_cpu(&text), last = first;

		if (first >= 0 && *text == '-') {
			text++;
			last = parse_cpu(&text);
		}
		if (last < 0)
			return last;
		if (last < first)
			return -EINVAL;
		for (int cpu = first; cpu <= last; cpu++)
			cpu_list_add(&list, cpu);
	}
	*ret = list;
	return 0;
}

int cpu_list_read(int dir_fd, const char *path, struct cpu_list *ret)
{
	_cleanup_(buffer_done) struct buffer text = {};
	int r = file_read(dir_fd, path, 64 * KIB, &text);

	return r < 0 ? r : cpu_list_parse((const char *)text.data, ret);
}

int cpu_list_online(struct cpu_list *ret)
{
	return cpu_list_read(AT_FDCWD, "/sys/devices/system/cpu/online", ret);
}

int cpu_list_next(const struct cpu_list *list, int cpu)
{
	for (; cpu < CPU_LIST_MAX; cpu = (cpu | 63) + 1) {
		uint64_t rest = list->bits[cpu / 64] >> (cpu % 64);

		if (rest)
			return cpu + __builtin_ctzll(rest);
	}
	return -1;
}

int cpu_list_count(const struct cpu_list *list)
{
	int count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(list->bits); i++)
		count += __builtin_popcountll(list->bits[i]);
	return count;
}
