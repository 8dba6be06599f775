/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* kernel_map.h: where the kernel's code lies: its own text, modules, and code made at run time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/build_id.h"

struct ksymbol_body;

struct address_range {
	uint64_t start, end;
};

static inline bool address_range_has(const struct address_range *range, uint64_t address)
{
	return address - range->start < range->end - range->start;
}

struct kernel_region {
	struct address_range range;
	char *name;
	char *path; /* a module's, as perf wants it; NULL for a BPF program or a trampoline */
	struct build_id id;
	uint16_t ksymbol_type;
	uint32_t serial; /* the last segment told of it */
};

struct kernel_regions {
	struct kernel_region *items; /* by address */
	size_t count, capacity;
};

/* Zero-initialise it. Ranges are empty where the kernel hides its addresses. */
struct kernel_map {
	struct address_range text, idle, hard_irq, soft_irq;
	struct build_id id;
	struct kernel_regions modules, symbols;
};

/* False if the addresses are hidden. */
bool kernel_map_load(struct kernel_map *map, const char *kallsyms_path);
/* No record tells of a module. Returns whether the list has changed. */
bool kernel_map_refresh_modules(struct kernel_map *map);
void kernel_map_done(struct kernel_map *map);

/* Valid until the list changes, or NULL. */
struct kernel_region *kernel_regions_find(const struct kernel_regions *regions, uint64_t address);
void kernel_map_add_symbol(struct kernel_map *map, const struct ksymbol_body *symbol,
			   const char *name);
void kernel_map_remove_symbol(struct kernel_map *map, struct kernel_region *symbol);
