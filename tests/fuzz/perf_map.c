/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A JIT's perf map, and what is then added to it or written over it. */
#include "symbols/perf_map.h"

#include "base/clock.h"
#include "fuzz.h"
#include "symbols/jit_catalog.h"

#define MAX_LINES 24 /* so that short inputs reach the limits */

struct follower {
	struct perf_map map;
	struct jit_index index;
	struct jit_catalog catalog;
	uint64_t now_ns, unnamed;
};

static void sample(struct follower *f, uint64_t address)
{
	uint64_t placed = jit_catalog_place(&f->catalog, &f->index, address, f->now_ns, MAX_LINES,
					    &f->unnamed);
	const struct jit_entry *entry = jit_catalog_find(&f->catalog, placed);
	char name[PERF_MAP_NAME_MAX];

	if (entry && entry->function.size && perf_map_read_name(&f->map, &entry->function, name))
		assert(name[0] && !strchr(name, '\n'));
}

static void sample_lines(struct follower *f, const struct jit_lines *lines)
{
	for (size_t i = 0; i < lines->count; i++) {
		const struct jit_function function = lines->items[i].function;

		sample(f, function.start);
		sample(f, function.start + function.size);
	}
}

static void follow(struct follower *f, const uint8_t *bytes, size_t size)
{
	assert(file_write_all(f->map.fd, bytes, size) == 0);
	assert(futimens(f->map.fd, (struct timespec[2]){}) == 0);
	f->now_ns += NS_PER_SEC;
	assert(perf_map_read(&f->map, (struct perf_map_time){ .now_ns = f->now_ns }, MAX_LINES,
			     &f->index) == 0);
	jit_catalog_resolve(&f->catalog, &f->index, MAX_LINES, &f->unnamed);
	f->now_ns += NS_PER_SEC;
	sample_lines(f, &f->index.settled);
	sample_lines(f, &f->index.recent);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct follower f = {};
	const uint8_t *later;
	size_t later_size;

	perf_map_init(&f.map);
	f.map.fd = fuzz_memory_file("", 0);
	follow(&f, bytes, fuzz_split(bytes, size, &later, &later_size));
	lseek(f.map.fd, 0, size % 2 ? SEEK_SET : SEEK_END);
	follow(&f, later, later_size);

	jit_catalog_complete(&f.catalog, &f.index, MAX_LINES);
	for (size_t i = 1; i < f.catalog.n_entries; i++) {
		const struct jit_entry *before = &f.catalog.entries[i - 1];

		assert(before->address + before->size <= f.catalog.entries[i].address);
	}
	jit_catalog_done(&f.catalog);
	jit_index_done(&f.index);
	perf_map_done(&f.map);
	return 0;
}
