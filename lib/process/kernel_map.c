/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "process/kernel_map.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/utsname.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "capture/records.h"
#include "symbols/elf_notes.h"
#include "symbols/fingerprint.h"
#include "symbols/kallsyms.h"

#define MAX_REGIONS 65536

/* The number of regions that start at or before the address. */
static size_t rank(const struct kernel_regions *regions, uint64_t address)
{
	return array_count_up_to(regions->items, regions->count, range.start, address);
}

struct kernel_region *kernel_regions_find(const struct kernel_regions *regions, uint64_t address)
{
	size_t i = rank(regions, address);

	return i > 0 && address < regions->items[i - 1].range.end ? &regions->items[i - 1] : NULL;
}

static struct kernel_region *insert(struct kernel_regions *regions, struct address_range range,
				    const char *name)
{
	_cleanup_free_ char *copy = strdup(name);
	size_t i = rank(regions, range.start);

	if (!copy || regions->count == MAX_REGIONS ||
	    array_reserve(regions->items, regions->capacity, regions->count + 1) < 0)
		return NULL;
	memmove(regions->items + i + 1, regions->items + i,
		(regions->count++ - i) * sizeof(*regions->items));
	regions->items[i] = (struct kernel_region){ .range = range, .name = take_ptr(copy) };
	return &regions->items[i];
}

static void regions_done(struct kernel_regions *regions)
{
	for (size_t i = 0; i < regions->count; i++) {
		free(regions->items[i].name);
		free(regions->items[i].path);
	}
	free(regions->items);
	*regions = (struct kernel_regions){};
}

void kernel_map_add_symbol(struct kernel_map *map, const struct ksymbol_body *symbol,
			   const char *name)
{
	struct address_range range = { symbol->start, symbol->start + symbol->length };
	struct kernel_region *region = insert(&map->symbols, range, name);

	if (region)
		region->ksymbol_type = symbol->type;
}

void kernel_map_remove_symbol(struct kernel_map *map, struct kernel_region *symbol)
{
	size_t n_after = map->symbols.items + --map->symbols.count - symbol;

	free(symbol->name);
	memmove(symbol, symbol + 1, n_after * sizeof(*symbol));
}

/* Symbols come by address, so the end of the text ends the search. */
static int note_landmark(void *context, const struct kernel_symbol *symbol)
{
	struct kernel_map *map = context;
	const struct {
		const char *name;
		uint64_t *address;
	} landmarks[] = {
		{ "_text", &map->text.start },
		{ "_etext", &map->text.end },
		{ "__cpuidle_text_start", &map->idle.start },
		{ "__cpuidle_text_end", &map->idle.end },
		{ "__irqentry_text_start", &map->hard_irq.start },
		{ "__irqentry_text_end", &map->hard_irq.end },
		{ "__softirqentry_text_start", &map->soft_irq.start },
		{ "__softirqentry_text_end", &map->soft_irq.end },
	};

	for (size_t i = 0; symbol->name[0] == '_' && i < ARRAY_SIZE(landmarks); i++)
		if (text_equal(symbol->name, landmarks[i].name))
			*landmarks[i].address = symbol->address;
	return map->text.end != 0;
}

bool kernel_map_load(struct kernel_map *map, const char *kallsyms_path)
{
	kallsyms_visit(kallsyms_path, note_landmark, map, NULL);
	if (map->text.start == 0 || map->text.end == 0) {
		*map = (struct kernel_map){};
		return false;
	}
	build_id_read_notes("/sys/kernel/notes", &map->id);
	kernel_map_refresh_modules(map);
	return true;
}

/* Whether "kernel/fs/a-b.ko.xz" is the file of the module a_b. */
static bool is_file_of(const char *path, const char *name)
{
	const char *file = basename(path);

	for (; *name; file++, name++)
		if (*file != *name && !(*file == '-' && *name == '_'))
			return false;
	return text_after(file, ".ko");
}

/* With its file's path, perf names a module's frames on this host without any archive. */
static void find_module_files(struct kernel_regions *modules)
{
	_cleanup_(fclosep) FILE *list = NULL;
	_cleanup_free_ char *line = NULL;
	struct utsname host = {};
	char path[PATH_MAX];
	size_t capacity = 0;

	uname(&host);
	snprintf(path, sizeof(path), "/lib/modules/%s/modules.dep", host.release);
	list = fopen(path, "re");
	while (list && getline(&line, &capacity, list) > 0) {
		line[strcspn(line, ":")] = '\0';
		for (size_t i = 0; i < modules->count; i++) {
			struct kernel_region *module = &modules->items[i];

			if (module->path || !is_file_of(line, module->name))
				continue;
			snprintf(path, sizeof(path), "/lib/modules/%s/%s", host.release, line);
			module->path = strdup(path);
		}
	}
}

/* For a module without a build id: one that holds for as long as it stays loaded. */
static struct build_id id_of_load(const struct kernel_region *module)
{
	char text[256];

	snprintf(text, sizeof(text), "%.64s %" PRIx64 "-%" PRIx64, module->name,
		 module->range.start, module->range.end);
	return build_id_from_hash(text, strlen(text));
}

static void describe_modules(struct kernel_regions *modules)
{
	find_module_files(modules);
	for (size_t i = 0; i < modules->count; i++) {
		struct kernel_region *module = &modules->items[i];
		char text[PATH_MAX];

		snprintf(text, sizeof(text), "/sys/module/%s/notes/.note.gnu.build-id",
			 module->name);
		if (build_id_read_notes(text, &module->id) < 0)
			module->id = id_of_load(module);
		snprintf(text, sizeof(text), "[%s]", module->name);
		if (!module->path)
			module->path = strdup(text);
	}
}

static void read_modules(struct kernel_regions *modules)
{
	_cleanup_(fclosep) FILE *list = fopen("/proc/modules", "re");
	_cleanup_free_ char *line = NULL;
	size_t capacity = 0;

	while (list && getline(&line, &capacity, list) > 0) {
		uint64_t size, start;
		char name[64];

		if (sscanf(line, "%63s %" SCNu64 " %*s %*s %*s %" SCNx64, name, &size, &start) ==
			    3 &&
		    start)
			insert(modules, (struct address_range){ start, start + size }, name);
	}
	/* Since Linux 6.4 the size includes data that lies elsewhere. */
	for (size_t i = 1; i < modules->count; i++)
		modules->items[i - 1].range.end =
			MIN(modules->items[i - 1].range.end, modules->items[i].range.start);
}

static bool same_modules(const struct kernel_regions *a, const struct kernel_regions *b)
{
	for (size_t i = 0; i < a->count && i < b->count; i++)
		if (a->items[i].range.start != b->items[i].range.start ||
		    !text_equal(a->items[i].name, b->items[i].name))
			return false;
	return a->count == b->count;
}

bool kernel_map_refresh_modules(struct kernel_map *map)
{
	_cleanup_(regions_done) struct kernel_regions loaded = {};

	read_modules(&loaded);
	if (same_modules(&loaded, &map->modules))
		return false;
	describe_modules(&loaded);
	regions_done(&map->modules);
	map->modules = loaded;
	loaded = (struct kernel_regions){};
	return true;
}

void kernel_map_done(struct kernel_map *map)
{
	regions_done(&map->modules);
	regions_done(&map->symbols);
}
