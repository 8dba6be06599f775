/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "process/mapped_file.h"

#include <limits.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"

/* Files held, or being searched for, only in case they are sampled. */
#define MAX_PINS 256
/* A test program is often run just to list its tests, then in earnest, and then deleted. */
#define MAX_HOLDS 4
/* Past this, samples stop waiting for a file and are stored without its names. */
#define PATIENCE_NS (1500 * NS_PER_MS)
#define UNMAPPED_LIFE_NS NS_PER_MIN
#define MAX_UNMAPPED 4096
#define DELETED_SUFFIX " (deleted)"

struct file_key {
	uint64_t device, inode;
	char path[PATH_MAX];
};

struct search {
	struct work work;
	struct mapped_file_table *table; /* these two are for the owner's thread */
	struct mapped_file *file;

	uint32_t pid;
	struct file_locator where;
	struct file_stamp stamp;
	int found_fd;
	char path[];
};

void mapped_file_put(struct mapped_file *file)
{
	if (!file || --file->refs > 0 || file->listed)
		return;
	binary_put(file->binary);
	free(file);
}

/* Takes over found_fd. */
static void attach(struct mapped_file_table *table, struct mapped_file *file,
		   const struct file_stamp *stamp, int found_fd, uint32_t pid)
{
	struct binary *binary = binary_cache_get(&table->binaries, stamp);

	binary_put(file->binary);
	file->binary = binary;
	if (binary && binary->state == BINARY_UNREAD)
		binary_pin(&table->binaries, binary, found_fd, pid);
	else
		close(found_fd);
}

static void run_search(struct work *work)
{
	struct search *search = container_of(work, struct search, work);

	search->found_fd = file_locator_find(&search->where, &search->stamp);
}

static void discard_search(struct work *work)
{
	struct search *search = container_of(work, struct search, work);

	closep(&search->found_fd);
	free(search);
}

static void end_search(struct mapped_file_table *table, struct mapped_file *file)
{
	DL_DELETE(table->searching, file);
	file->searching = false;
	mapped_file_put(file);
}

static void finish_search(struct work *work)
{
	struct search *search = container_of(work, struct search, work);
	struct mapped_file *file = search->file;

	if (search->found_fd < 0 && file->next_pid) {
		search->pid = file->next_pid;
		search->where = file->next_where;
		search->where.path = search->path;
		file->next_pid = 0;
		work_queue_submit(search->table->binaries.loaders, work);
		return;
	}
	if (search->found_fd >= 0 &&
	    (!file->binary || file_stamp_same_content(&file->binary->stamp, &search->stamp)))
		attach(search->table, file, &search->stamp, take_fd(search->found_fd), search->pid);
	file->next_pid = 0;
	end_search(search->table, file);
	discard_search(work);
}

static void start_search(struct mapped_file_table *table, struct mapped_file *file, uint32_t pid,
			 const struct file_locator *where)
{
	size_t path_size = strlen(where->path) + 1;
	struct search *search = malloc(sizeof(*search) + path_size);

	if (!search)
		return;
	*search = (struct search){
		.work = { .run = run_search, .done = finish_search, .discard = discard_search },
		.table = table,
		.file = file,
		.pid = pid,
		.where = *where,
		.found_fd = -1,
	};
	search->where.path = memcpy(search->path, where->path, path_size);
	file->refs++;
	file->searching = true;
	DL_APPEND(table->searching, file);
	file->searched_ns = table->binaries.now_ns;
	work_queue_submit(table->binaries.loaders, &search->work);
}

static size_t make_key(const struct file_locator *where, struct file_key *ret)
{
	size_t length = strlen(where->path);

	if (text_ends_with(where->path, DELETED_SUFFIX))
		length -= strlen(DELETED_SUFFIX);
	length = MIN(length, sizeof(ret->path) - 1);
	ret->device = where->device;
	ret->inode = where->inode;
	*(char *)mempcpy(ret->path, where->path, length) = '\0';
	return offsetof(struct file_key, path) + length + 1;
}

static bool has_content(const struct file_locator *where)
{
	if (text_equal(where->path, VDSO_PATH))
		return (where->start > UINT32_MAX) == (sizeof(void *) > sizeof(uint32_t));
	return where->inode != 0 && where->path[0] == '/';
}

static void unlist(struct mapped_file_table *table, struct mapped_file *file)
{
	HASH_DEL(table->files, file);
	file->listed = false;
	file->refs++;
	mapped_file_put(file);
}

static struct mapped_file *add_file(struct mapped_file_table *table, const struct file_key *key,
				    size_t key_size, const struct file_locator *where)
{
	struct mapped_file *file = calloc(1, offsetof(struct mapped_file, device) + key_size + 8);

	if (!file)
		return NULL;
	file->has_content = has_content(where);
	file->mapped_ns = where->mapped_ns;
	file->device = key->device;
	file->inode = key->inode;
	memcpy(file->path, key->path, key_size - offsetof(struct file_key, path));
	HASH_ADD_KEYPTR(hh, table->files, &file->device, key_size, file);
	file->listed = !HASH_ADD_FAILED(file);
	return file;
}

static bool may_pin(const struct binary_cache *binaries)
{
	return binaries->n_pinned + work_queue_pending(binaries->loaders) < MAX_PINS;
}

/* Whether the entry stands for a mapping made at the time. If so, its path will find it again. */
static bool still_holds(const struct mapped_file_table *table, struct mapped_file *file,
			const struct file_locator *where, uint64_t time_ns)
{
	struct file_locator at_path = *where;
	_cleanup_close_ int fd = -1;
	struct file_stamp stamp;

	if (!where->inode)
		return file->has_content == has_content(where);
	if (time_ns <= file->checked_ns)
		return true;
	at_path.path = file->path;
	if (!file->binary || (fd = file_locator_peek(&at_path, &stamp)) < 0 ||
	    memcmp(&file->binary->stamp, &stamp, sizeof(stamp)) != 0)
		return false;
	file->checked_ns = table->binaries.now_ns;
	return true;
}

static void take_hold(struct mapped_file_table *table, struct mapped_file *file, uint32_t pid,
		      struct file_locator where)
{
	_cleanup_close_ int fd = -1;
	struct file_stamp stamp;

	table->added_ns = table->binaries.now_ns;
	file->n_holds++;
	where.path = file->path;
	fd = file_locator_peek(&where, &stamp);
	if (fd >= 0 && file_locator_matches(&where, &stamp)) {
		bool crowded = !may_pin(&table->binaries);

		attach(table, file, &stamp, take_fd(fd), pid);
		if (crowded)
			binary_cache_unpin_process(&table->binaries, pid);
	} else if (may_pin(&table->binaries)) {
		table->searched_ns = table->binaries.now_ns;
		start_search(table, file, pid, &where);
	}
}

/* The first process to map it may be gone by the time that we hear of it, and a later one not. */
static void search_again(struct mapped_file_table *table, struct mapped_file *file, uint32_t pid,
			 struct file_locator where)
{
	where.path = file->path;
	where.mapped_ns = file->mapped_ns;
	if (file->searching) {
		file->next_pid = pid;
		file->next_where = where;
	} else if (may_pin(&table->binaries)) {
		start_search(table, file, pid, &where);
	}
}

/* If it was let go without having been sampled. Many libraries never are, hence the limit. */
static bool needs_another_hold(const struct mapped_file *file)
{
	return file->binary && file->binary->state == BINARY_UNREAD && file->binary->pin_fd < 0 &&
	       !file->searching && file->n_holds < MAX_HOLDS;
}

bool mapped_file_is_familiar(struct mapped_file_table *table, const struct file_locator *where,
			     uint64_t time_ns)
{
	struct mapped_file *file;
	struct file_key key;
	size_t key_size = make_key(where, &key);

	HASH_FIND(hh, table->files, &key, key_size, file);
	/* Anonymous code is always news: its names must be followed from the start. */
	return file && file->has_content && !needs_another_hold(file) &&
	       still_holds(table, file, where, time_ns);
}

struct mapped_file *mapped_file_get(struct mapped_file_table *table, uint32_t pid,
				    const struct file_locator *where, uint64_t time_ns)
{
	struct mapped_file *file;
	struct file_key key;
	size_t key_size = make_key(where, &key);

	HASH_FIND(hh, table->files, &key, key_size, file);
	if (!file || !still_holds(table, file, where, time_ns)) {
		if (file)
			unlist(table, file);
		file = add_file(table, &key, key_size, where);
		if (!file)
			return NULL;
		file->checked_ns = table->binaries.now_ns;
		if (file->has_content && where->inode)
			take_hold(table, file, pid, *where);
	} else if (where->inode && needs_another_hold(file)) {
		take_hold(table, file, pid, *where);
	} else if (where->inode && file->has_content && !file->binary) {
		search_again(table, file, pid, *where);
	}
	if (file->binary && file->binary->pin_fd >= 0)
		file->binary->pinned_by = pid;
	file->refs++;
	return file;
}

struct file_locator mapped_file_locator(const struct mapping *mapping, uint32_t tid)
{
	const struct mapped_file *file = mapping->file;

	return (struct file_locator){
		.tid = tid,
		.start = mapping->start,
		.end = mapping->end,
		.device = file->device,
		.inode = file->inode,
		.mapped_ns = file->mapped_ns,
		.path = file->path,
	};
}

static enum mapped_file_state pending_since(const struct mapped_file_table *table,
					    uint64_t since_ns)
{
	return table->binaries.now_ns - since_ns < PATIENCE_NS ? MAPPED_FILE_PENDING :
								 MAPPED_FILE_MISSING;
}

enum mapped_file_state mapped_file_load(struct mapped_file_table *table, struct mapping *mapping,
					uint32_t pid, uint32_t tid)
{
	struct mapped_file *file = mapping->file;
	struct binary *binary = file->binary;

	if (!file->has_content)
		return MAPPED_FILE_NO_ELF;
	if (binary && binary->state == BINARY_UNREAD && binary->pin_fd >= 0)
		binary_load(&table->binaries, binary, file->path);

	switch (binary ? binary->state : BINARY_UNREAD) {
	case BINARY_READY:
		binary->used_ns = table->binaries.now_ns;
		mapping->searched = false;
		return MAPPED_FILE_READY;
	case BINARY_LOADING:
		return pending_since(table, binary->used_ns);
	case BINARY_NOT_ELF:
		return MAPPED_FILE_NO_ELF;
	case BINARY_UNREADABLE:
		return MAPPED_FILE_MISSING;
	case BINARY_UNREAD:
		break;
	}

	if (!file->searching && !mapping->searched) {
		const struct file_locator where = mapped_file_locator(mapping, tid);

		mapping->searched = true;
		start_search(table, file, pid, &where);
	}
	/* Records that came with the first of this file may yet tell of a process that has it. */
	if (!binary && file->checked_ns == table->binaries.now_ns)
		return MAPPED_FILE_PENDING;
	return file->searching ? pending_since(table, file->searched_ns) : MAPPED_FILE_MISSING;
}

void mapped_file_table_trim(struct mapped_file_table *table)
{
	struct mapped_file *file, *next;
	size_t n_unmapped = 0;

	HASH_ITER(hh, table->files, file, next)
		if (file->refs == 0 &&
		    (table->binaries.now_ns - file->checked_ns > UNMAPPED_LIFE_NS ||
		     ++n_unmapped > MAX_UNMAPPED))
			unlist(table, file);
	binary_cache_trim(&table->binaries);
}

void mapped_file_table_done(struct mapped_file_table *table)
{
	struct mapped_file *file, *next;

	DL_FOREACH_SAFE(table->searching, file, next)
		end_search(table, file);
	HASH_ITER(hh, table->files, file, next)
		unlist(table, file);
	binary_cache_done(&table->binaries);
}
