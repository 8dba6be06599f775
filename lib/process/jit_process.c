/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "process/jit_process.h"

#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/random.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/hash.h"
#include "capture/perf_clock.h"
#include "process/jit_state.h"
#include "store/symbol_archive.h"
#include "symbols/fingerprint.h"
#include "symbols/symbol_file.h"
#include "unwind/unwinder.h"

/* Lines in memory, at 48 bytes each. Processes that have a map get equal shares. */
#define MAX_LINES (512 * KIB)
#define MAX_SHARE (128 * KIB)
#define NAME_BYTES_PER_LINE 32

/* While a runtime is compiling, its map is read this often, which is how well lines are dated. */
#define LOOK_NS (40 * NS_PER_MS)
/* A map that is missing is sought ever more seldom, and past this only for a sampled process. */
#define MIN_SEEK_NS (4 * NS_PER_MS)
#define MAX_SEEK_NS NS_PER_SEC
#define PATIENCE_NS (500 * NS_PER_MS)
#define MIN_WRITE_NS NS_PER_SEC
#define MAX_WRITE_NS (30 * NS_PER_SEC)
/* The pause after a look, and after a write, in multiples of the CPU time that it took. */
#define LOOK_RESTS 20
#define WRITE_RESTS 1000

/* One symbol file. A process moves on to a new one when its catalog is half full. */
struct jit_volume {
	struct build_id id;
	struct jit_catalog catalog;
	struct jit_volume *next; /* an older one, not written for the last time yet */
};

static size_t share_of(const struct jit_names *names)
{
	return MIN(MAX_LINES / MAX(names->n_maps, 1), MAX_SHARE);
}

static int add_volume(struct jit_process *process)
{
	struct jit_volume *volume = calloc(1, sizeof(*volume));
	uint64_t unique[3] = { process->pid, clock_now_ns(CLOCK_REALTIME) };

	if (!volume)
		return -ENOMEM;
	if (getrandom(&unique[2], sizeof(unique[2]), GRND_NONBLOCK) < 0)
		unique[2] = (uintptr_t)volume;
	volume->id = build_id_from_hash(unique, sizeof(unique));
	LL_PREPEND(process->volumes, volume);
	return 0;
}

static void remove_volume(struct jit_process *process, struct jit_volume *volume)
{
	LL_DELETE(process->volumes, volume);
	jit_catalog_done(&volume->catalog);
	free(volume);
}

struct jit_process *jit_process_new(struct jit_names *names, pid_t pid, uint64_t time_ns,
				    uint64_t exec_ns)
{
	_cleanup_free_ struct jit_process *process = malloc(sizeof(*process));

	if (!process)
		return NULL;
	*process = (struct jit_process){
		.names = names,
		.pid = pid,
		.seen_ns = time_ns,
		.exec_ns = exec_ns,
		.watch = -1,
		.seek_pause_ns = MIN_SEEK_NS / 2,
	};
	perf_map_init(&process->map);
	return add_volume(process) < 0 ? NULL : take_ptr(process);
}

void jit_process_exited(struct jit_process *process)
{
	if (!process)
		return;
	LOCK_SCOPE(&process->names->lock);
	process->seek_ns = 0;
	jit_names_wake(process->names);
}

void jit_process_release(struct jit_process *process)
{
	if (!process)
		return;
	LOCK_SCOPE(&process->names->lock);
	process->released = true;
	jit_names_wake(process->names);
}

struct build_id jit_process_begin_segment(struct jit_process *process)
{
	LOCK_SCOPE(&process->names->lock);
	struct jit_catalog *catalog = &process->volumes->catalog;

	if (catalog->n_entries > share_of(process->names) / 4 && !process->volumes->next)
		add_volume(process);
	/* Retention may have taken the file while the process was idle. */
	catalog->changed |= catalog->n_entries > 0;
	if (catalog->changed)
		jit_names_wake(process->names);
	return process->volumes->id;
}

bool jit_process_is_current(struct jit_process *process, uint64_t time_ns)
{
	struct jit_names *names = process->names;
	LOCK_SCOPE(&names->lock);
	uint64_t now_ns;
	int unread = 0;

	if (!process->has_map || time_ns <= process->known_ns ||
	    (!process->modified && time_ns <= names->quiet_ns))
		return true;
	now_ns = perf_clock_now_ns();
	if (process->modified || ioctl(names->inotify_fd, FIONREAD, &unread) < 0 || unread > 0)
		return now_ns > time_ns + PATIENCE_NS;
	names->quiet_ns = now_ns;
	return true;
}

void jit_process_find_rules(struct jit_process *process, uint64_t address, uint64_t time_ns,
			    struct unwind_region *region)
{
	LOCK_SCOPE(&process->names->lock);
	struct jit_line *line;

	if (jit_index_find(&process->index, address, time_ns, time_ns, &line) != JIT_FOUND ||
	    !line->is_python_trampoline)
		return;
	region->start = line->function.start;
	region->end = region->start + line->function.size;
	region->is_python_trampoline = true;
}

uint64_t jit_process_place(struct jit_process *process, uint64_t address, uint64_t time_ns)
{
	struct jit_names *names = process->names;
	LOCK_SCOPE(&names->lock);
	struct jit_catalog *catalog = &process->volumes->catalog;
	bool was_changed = catalog->changed;
	uint64_t placed = jit_catalog_place(catalog, &process->index, address, time_ns,
					    share_of(names) / 2, &names->statistics.unnamed_frames);

	if (catalog->n_unknown > 0 && process->seek_ns == JIT_NEVER) {
		process->seek_ns = time_ns + MAX_SEEK_NS;
		jit_names_wake(names);
	}
	if (catalog->changed && !was_changed)
		jit_names_wake(names);
	return placed;
}

/* The rest runs on the thread. */

/* For one change only, or a busy runtime would wake us for every line. */
static void watch_map(struct jit_process *process)
{
	int inotify_fd = process->names->inotify_fd;
	char path[32];

	if (process->watch >= 0)
		inotify_rm_watch(inotify_fd, process->watch);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", process->map.fd);
	process->watch =
		inotify_add_watch(inotify_fd, path, IN_MODIFY | IN_ONESHOT | IN_MASK_CREATE);
}

/* Returns whether there is a new file to read. */
static bool seek_map(struct jit_process *process, uint64_t now_ns)
{
	struct jit_names *names = process->names;
	int r = 0;

	/* Until it has a map, it may still change its user or its root. */
	if (process->map.fd < 0)
		r = perf_map_attach(&process->map, process->pid,
				    now_ns - MIN(process->seen_ns, now_ns),
				    now_ns - MIN(process->exec_ns, now_ns));
	if (process->map.tmp_fd >= 0)
		r = perf_map_reopen(&process->map);
	if (process->map.fd < 0)
		process->map.looked_ns = now_ns;

	LOCK_SCOPE(&names->lock);
	names->statistics.refused_maps += r == -EPERM && !process->refused;
	process->refused |= r == -EPERM;
	names->n_maps += r > 0 && !process->has_map;
	process->has_map |= r > 0;
	process->modified |= r > 0;
	process->seek_pause_ns = MIN(2 * process->seek_pause_ns, MAX_SEEK_NS);
	process->seek_ns = !process->has_map && process->seek_pause_ns < MAX_SEEK_NS ?
				   now_ns + process->seek_pause_ns :
				   JIT_NEVER;
	return r > 0;
}

static void read_map(struct jit_process *process)
{
	struct jit_names *names = process->names;
	uint64_t cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
	struct perf_map_time time = { .unchanged_ns = process->unchanged_ns };
	struct jit_index lines = {};
	struct jit_volume *volume;
	size_t share;

	pthread_mutex_lock(&names->lock);
	share = share_of(names);
	pthread_mutex_unlock(&names->lock);
	watch_map(process);
	time.now_ns = perf_clock_now_ns();
	perf_map_read(&process->map, time, share, &lines);

	LOCK_SCOPE(&names->lock);
	jit_index_absorb(&process->index, &lines, share);
	names->statistics.dropped_lines += process->index.dropped;
	process->index.dropped = 0;
	LL_FOREACH(process->volumes, volume)
		jit_catalog_resolve(&volume->catalog, &process->index, share / 2,
				    &names->statistics.unnamed_frames);
	process->known_ns = time.now_ns;
	process->modified = process->watch < 0;
	cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	process->look_ns = time.now_ns + MAX(LOOK_RESTS * cpu_ns, LOOK_NS);
}

struct snapshot {
	struct jit_volume *volume;
	struct jit_entry *entries;
	size_t count;
};

/* Only this thread touches the catalog's names. */
static void read_names(struct jit_process *process, struct snapshot *snapshot, size_t max_bytes)
{
	struct jit_catalog *catalog = &snapshot->volume->catalog;
	char name[PERF_MAP_NAME_MAX];

	for (struct jit_entry *entry = snapshot->entries;
	     entry < snapshot->entries + snapshot->count; entry++) {
		size_t at = catalog->names.size;

		if (entry->name || entry->function.size == 0 || at >= max_bytes ||
		    !perf_map_read_name(&process->map, &entry->function, name))
			continue;
		buffer_add(&catalog->names, name, strlen(name) + 1);
		if (catalog->names.failed)
			return;
		entry->name = at + 1;

		LOCK_SCOPE(&process->names->lock);
		jit_catalog_find(catalog, entry->address)->name = entry->name;
	}
}

static int fill_symbol_file(void *context, int fd)
{
	const struct snapshot *snapshot = context;
	const char *names = (const char *)snapshot->volume->catalog.names.data;
	_cleanup_(symbol_file_done) struct symbol_file out = {};

	symbol_file_init(&out, fd);
	for (size_t i = 0; i < snapshot->count; i++) {
		const struct jit_entry *entry = &snapshot->entries[i];

		if (entry->name)
			symbol_file_add(&out, entry->address, entry->size, STB_GLOBAL,
					symbol_file_add_name(&out, names + entry->name - 1));
	}
	return symbol_file_finish(&out, &(struct symbol_file_header){ .id = snapshot->volume->id });
}

static int write_volume(struct jit_process *process, struct jit_volume *volume)
{
	struct jit_names *names = process->names;
	struct jit_catalog *catalog = &volume->catalog;
	_cleanup_(buffer_done) struct buffer copy = {};
	struct snapshot snapshot = { .volume = volume };
	size_t share;

	pthread_mutex_lock(&names->lock);
	share = share_of(names);
	if (catalog->changed) {
		jit_catalog_complete(catalog, &process->index, share / 2);
		snapshot.count = catalog->n_entries;
		buffer_add(&copy, catalog->entries, snapshot.count * sizeof(struct jit_entry));
	}
	catalog->changed = false;
	pthread_mutex_unlock(&names->lock);
	if (copy.failed || snapshot.count == 0)
		return copy.failed ? -ENOMEM : 0;

	snapshot.entries = (struct jit_entry *)copy.data;
	read_names(process, &snapshot, share * NAME_BYTES_PER_LINE);
	return symbol_archive_put(names->archive,
				  &(struct generated_names){ .path = JIT_PATH,
							     .id = volume->id,
							     .replace = true,
							     .fill = fill_symbol_file,
							     .context = &snapshot },
				  NULL);
}

static void write_volumes(struct jit_process *process, struct jit_volume *newest, uint64_t now_ns)
{
	struct jit_names *names = process->names;
	uint64_t cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
	struct jit_volume *volume, *next;

	LL_FOREACH_SAFE(newest, volume, next) {
		int r = write_volume(process, volume);

		LOCK_SCOPE(&names->lock);
		names->statistics.failed_writes += r < 0;
		volume->catalog.changed |= r < 0;
		if (volume != newest)
			remove_volume(process, volume);
	}
	cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	process->write_ns = now_ns + CLAMP(WRITE_RESTS * cpu_ns, MIN_WRITE_NS, MAX_WRITE_NS);
}

static void forget(struct jit_process *process)
{
	struct jit_names *names = process->names;

	if (process->watch >= 0)
		inotify_rm_watch(names->inotify_fd, process->watch);
	perf_map_done(&process->map);

	LOCK_SCOPE(&names->lock);
	while (process->volumes)
		remove_volume(process, process->volumes);
	DL_DELETE(names->processes, process);
	names->n_processes--;
	names->n_maps -= process->has_map;
	jit_index_done(&process->index);
	free(process);
}

/* When each of a process's chores falls due. */
struct chores {
	uint64_t seek_ns, look_ns, write_ns;
	struct jit_volume *newest;
	bool released;
};

static struct chores chores_of(struct jit_process *process)
{
	LOCK_SCOPE(&process->names->lock);
	struct jit_volume *newest = process->volumes;

	return (struct chores){
		.seek_ns = process->seek_ns,
		.look_ns = process->modified ? process->look_ns : JIT_NEVER,
		.write_ns = newest->catalog.changed || newest->next ? process->write_ns : JIT_NEVER,
		.newest = newest,
		.released = process->released,
	};
}

uint64_t jit_process_serve(struct jit_process *process, bool flush)
{
	uint64_t now_ns = perf_clock_now_ns();
	struct chores due = chores_of(process);
	bool last = due.released, fresh = false;

	if (last || due.seek_ns <= (flush ? JIT_NEVER - 1 : now_ns))
		fresh = seek_map(process, now_ns);
	if (process->map.fd >= 0 && (last || flush || fresh || due.look_ns <= now_ns))
		read_map(process);

	due = chores_of(process);
	if (due.write_ns != JIT_NEVER && (last || flush || due.write_ns <= now_ns))
		write_volumes(process, due.newest, now_ns);
	if (last) {
		forget(process);
		return JIT_NEVER;
	}
	due = chores_of(process);
	return MIN(due.seek_ns, MIN(due.look_ns, due.write_ns));
}
