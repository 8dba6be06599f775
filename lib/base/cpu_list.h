/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* cpu_list.h: a set of CPUs, written "0-3,8" by the kernel and by perf. Zero is the empty set. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CPU_LIST_MAX 8192 /* the kernel's largest NR_CPUS */

struct cpu_list {
	uint64_t bits[CPU_LIST_MAX / 64];
};

/* -EINVAL, or -ERANGE past CPU_LIST_MAX. An empty text is the empty set. */
int cpu_list_parse(const char *text, struct cpu_list *ret);
int cpu_list_read(int dir_fd, const char *path, struct cpu_list *ret);
int cpu_list_online(struct cpu_list *ret);

/* The first member that is at least cpu, or -1. */
int cpu_list_next(const struct cpu_list *list, int cpu);
int cpu_list_count(const struct cpu_list *list);

static inline void cpu_list_add(struct cpu_list *list, int cpu)
{
	list->bits[cpu / 64] |= UINT64_C(1) << (cpu % 64);
}

static inline bool cpu_list_has(const struct cpu_list *list, int cpu)
{
	return list->bits[cpu / 64] >> (cpu % 64) & 1;
}

#define cpu_list_foreach(cpu, list) \
	for (int(cpu) = cpu_list_next(list, 0); (cpu) >= 0; (cpu) = cpu_list_next(list, (cpu) + 1))
