/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "process/binary_cache.h"

#include <malloc.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "store/symbol_archive.h"
#include "unwind/unwind_table.h"

#define PIN_LIFE_NS NS_PER_SEC
#define IDLE_LIFE_NS (3 * NS_PER_MIN)
#define MAX_TABLE_BYTES (128 * MIB)
#define MAX_UNREFERENCED 4096

struct load {
	struct work work;
	struct binary_cache *cache; /* these two are for the owner's thread */
	struct binary *binary;

	struct symbol_archive *archive;
	bool wants_table;
	int found_fd;
	struct file_stamp stamp;
	enum binary_state state;
	struct build_id id;
	struct unwind_table *table;
	char path[];
};

struct binary *binary_cache_get(struct binary_cache *cache, const struct file_stamp *stamp)
{
	struct binary *binary;

	HASH_FIND(hh, cache->binaries, stamp, sizeof(*stamp), binary);
	if (!binary) {
		binary = malloc(sizeof(*binary));
		if (!binary)
			return NULL;
		*binary =
			(struct binary){ .stamp = *stamp, .pin_fd = -1, .used_ns = cache->now_ns };
		HASH_ADD(hh, cache->binaries, stamp, sizeof(*stamp), binary);
		if (HASH_ADD_FAILED(binary)) {
			free(binary);
			return NULL;
		}
	}
	binary->refs++;
	return binary;
}

void binary_put(struct binary *binary)
{
	if (binary)
		binary->refs--;
}

int binary_take_pin(struct binary_cache *cache, struct binary *binary)
{
	if (binary->pin_fd >= 0) {
		DL_DELETE(cache->pinned, binary);
		cache->n_pinned--;
	}
	return take_fd(binary->pin_fd);
}

static void unpin(struct binary_cache *cache, struct binary *binary)
{
	int fd = binary_take_pin(cache, binary);

	closep(&fd);
}

void binary_pin(struct binary_cache *cache, struct binary *binary, int found_fd, uint32_t pid)
{
	unpin(cache, binary);
	binary->pin_fd = found_fd;
	binary->pinned_by = pid;
	binary->pinned_ns = cache->now_ns;
	DL_APPEND(cache->pinned, binary);
	cache->n_pinned++;
}

void binary_cache_unpin_process(struct binary_cache *cache, uint32_t pid)
{
	struct binary *binary, *next;

	DL_FOREACH_SAFE(cache->pinned, binary, next)
		if (binary->pinned_by == pid)
			unpin(cache, binary);
}

void binary_cache_unpin_old(struct binary_cache *cache)
{
	while (cache->pinned && cache->now_ns - cache->pinned->pinned_ns > PIN_LIFE_NS)
		unpin(cache, cache->pinned);
}

static void drop_table(struct binary *binary)
{
	unwind_table_free(take_ptr(binary->table));
	binary->state = BINARY_UNREAD;
}

/* Makes room for one more table, the least recently used going first. */
static void evict_tables(struct binary_cache *cache, size_t needed_bytes)
{
	for (;;) {
		struct binary *binary, *next, *oldest = NULL;
		size_t total_bytes = needed_bytes;

		HASH_ITER(hh, cache->binaries, binary, next) {
			if (!binary->table)
				continue;
			total_bytes += unwind_table_size_bytes(binary->table);
			/* A waiting sample needs all of its tables at once. */
			if (binary->used_ns + NS_PER_SEC < cache->now_ns &&
			    (!oldest || binary->used_ns < oldest->used_ns))
				oldest = binary;
		}
		if (total_bytes <= MAX_TABLE_BYTES || !oldest)
			return;
		drop_table(oldest);
	}
}

static void run_load(struct work *work)
{
	struct load *load = container_of(work, struct load, work);
	_cleanup_close_ int fd = file_stamp_open(load->found_fd, &load->stamp);
	const struct archived_file file = { .fd = fd, .path = load->path, .root_fd = -1 };
	int r = fd < 0 ? fd : symbol_archive_identify(load->archive, &file, &load->id, NULL);

	if (r == 0 && load->wants_table)
		unwind_table_new(fd, &load->table, NULL);
	if (r == 0 && file_stamp_holds(fd, &load->stamp))
		load->state = BINARY_READY;
	else
		load->state = r == -ENOEXEC ? BINARY_NOT_ELF : BINARY_UNREADABLE;
}

static void discard_load(struct work *work)
{
	struct load *load = container_of(work, struct load, work);

	closep(&load->found_fd);
	unwind_table_free(load->table);
	free(load);
}

static void finish_load(struct work *work)
{
	struct load *load = container_of(work, struct load, work);
	struct binary *binary = load->binary;

	if (load->table)
		evict_tables(load->cache, unwind_table_size_bytes(load->table));
	binary->state = load->state;
	binary->used_ns = load->cache->now_ns;
	if (load->state == BINARY_READY) {
		binary->id = load->id;
		binary->table = take_ptr(load->table);
		/* For the archive, which gets its turn with the first sample. */
		binary_pin(load->cache, binary, take_fd(load->found_fd), binary->pinned_by);
	}
	binary_put(binary);
	discard_load(work);
}

void binary_load(struct binary_cache *cache, struct binary *binary, const char *path)
{
	size_t path_size = strlen(path) + 1;
	struct load *load = malloc(sizeof(*load) + path_size);

	binary->used_ns = cache->now_ns;
	if (!load) {
		binary->state = BINARY_UNREADABLE;
		return;
	}
	*load = (struct load){
		.work = { .run = run_load, .done = finish_load, .discard = discard_load },
		.cache = cache,
		.binary = binary,
		.archive = cache->archive,
		.wants_table = cache->wants_tables,
		.found_fd = binary_take_pin(cache, binary),
		.stamp = binary->stamp,
	};
	memcpy(load->path, path, path_size);
	binary->refs++;
	binary->state = BINARY_LOADING;
	work_queue_submit(cache->loaders, &load->work);
}

static void forget(struct binary_cache *cache, struct binary *binary)
{
	unpin(cache, binary);
	HASH_DEL(cache->binaries, binary);
	unwind_table_free(binary->table);
	free(binary);
}

void binary_cache_trim(struct binary_cache *cache)
{
	struct binary *binary, *next;
	size_t n_unreferenced = 0;
	bool frees_tables = false;

	HASH_ITER(hh, cache->binaries, binary, next) {
		bool idle = cache->now_ns - binary->used_ns > IDLE_LIFE_NS;

		frees_tables |= idle && binary->table;
		if (binary->refs == 0 &&
		    (idle || binary->state == BINARY_UNREAD || ++n_unreferenced > MAX_UNREFERENCED))
			forget(cache, binary);
		/* A failure may have been the host's, such as a lack of memory: try again. */
		else if ((idle && binary->table) || binary->state == BINARY_UNREADABLE)
			drop_table(binary);
	}
	evict_tables(cache, 0);
	/* Small tables leave holes in the heap, which would stay resident. */
	if (frees_tables)
		malloc_trim(0);
}

void binary_cache_done(struct binary_cache *cache)
{
	struct binary *binary, *next;

	HASH_ITER(hh, cache->binaries, binary, next)
		forget(cache, binary);
}
