/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "symbols/perf_map.h"

#include <xxhash.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/identity.h"
#include "base/untrusted_file.h"
#include "symbols/file_window.h"

#define BATCH_LINES 2048
#define HISTORY_BYTES (32 * KIB)
#define TAIL_BYTES 256
/* Of a greater backlog, only the end is read. */
#define MAX_READ_BYTES (256 * MIB)
/* A file's times come from a clock that ticks a hundred times a second, at the least. */
#define TICK_NS (10 * NS_PER_MS)

void perf_map_init(struct perf_map *map)
{
	*map = (struct perf_map){ .tmp_fd = -1, .fd = -1 };
}

void perf_map_done(struct perf_map *map)
{
	closep(&map->tmp_fd);
	closep(&map->fd);
	buffer_done(&map->history);
}

static int read_age(int process_fd, uint64_t *ret_ns)
{
	uint64_t ticks, start_ns, now_ns;
	int r = process_start_read(process_fd, "stat", &ticks);

	if (r < 0)
		return r;
	start_ns = ticks * (NS_PER_SEC / sysconf(_SC_CLK_TCK));
	now_ns = clock_now_ns(CLOCK_BOOTTIME);
	*ret_ns = now_ns - MIN(start_ns, now_ns);
	return 0;
}

static int read_identity(int process_fd, struct perf_map *map)
{
	_cleanup_(buffer_done) struct buffer status = {};
	int r = file_read(process_fd, "status", MIB, &status);
	char *uids, *pids;

	if (r < 0)
		return r;
	uids = strstr((char *)status.data, "\nUid:");
	pids = strstr((char *)status.data, "\nNStgid:");
	if (!uids)
		return -EBADMSG;
	map->uids[0] = strtoul(uids + strlen("\nUid:"), &uids, 10);
	map->uids[1] = strtoul(uids, NULL, 10);
	/* One for each pid namespace, the process's own coming last. */
	for (pids = pids ? strchr(pids, '\t') : NULL; pids && *pids == '\t';)
		map->pid = strtol(pids + 1, &pids, 10);
	return 0;
}

int perf_map_attach(struct perf_map *map, pid_t pid, uint64_t seen_ago_ns, uint64_t exec_ago_ns)
{
	_cleanup_close_ int process_fd = -1;
	struct perf_map found = *map;
	uint64_t age_ns = 0;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", pid);
	process_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	found.pid = pid;
	if (process_fd < 0 || read_age(process_fd, &age_ns) < 0 || age_ns < seen_ago_ns ||
	    read_identity(process_fd, &found) < 0)
		return -ESRCH;
	found.tmp_fd =
		openat(process_fd, "root/tmp", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (found.tmp_fd < 0)
		return errno == EACCES || errno == ENOTDIR ? -EPERM : negative_errno();
	found.born_wall_ns = clock_now_ns(CLOCK_REALTIME) - MIN(age_ns, exec_ago_ns) - TICK_NS;
	closep(&map->tmp_fd);
	*map = found;
	return 0;
}

/* Call it when the offset has moved on by size bytes. */
static void extend_history(struct perf_map *map, uint64_t size)
{
	struct buffer *history = &map->history;
	size_t added = MIN(size, HISTORY_BYTES), kept = MIN(history->size, HISTORY_BYTES - added);
	void *room;

	if (kept > 0)
		memmove(history->data, history->data + history->size - kept, kept);
	history->size = kept;
	room = buffer_reserve(history, added);
	if (room && file_pread_all(map->fd, room, added, map->offset - added) == 0)
		history->size += added;
	else
		buffer_done(history);
}

static bool was_rewritten(const struct perf_map *map)
{
	size_t size = MIN(map->offset, TAIL_BYTES);
	char tail[TAIL_BYTES];

	return size > 0 && (size > map->history.size ||
			    file_pread_all(map->fd, tail, size, map->offset - size) < 0 ||
			    memcmp(tail, map->history.data + map->history.size - size, size) != 0);
}

static void start_afresh(struct perf_map *map)
{
	map->base += map->offset;
	map->offset = 0;
}

int perf_map_reopen(struct perf_map *map)
{
	_cleanup_close_ int fd = -1;
	struct stat st, held;
	char name[32];

	snprintf(name, sizeof(name), "perf-%d.map", map->pid);
	fd = untrusted_file_open(map->tmp_fd, name, UNTRUSTED_REFUSE_LINKS, &st);
	if (fd < 0)
		return fd == -ELOOP || fd == -ENODEV || fd == -EACCES ? -EPERM : fd;
	if (st.st_nlink > 1 ||
	    (st.st_uid != 0 && st.st_uid != map->uids[0] && st.st_uid != map->uids[1]))
		return -EPERM;
	if (map->fd >= 0 && fstat(map->fd, &held) == 0 && held.st_ino == st.st_ino &&
	    held.st_dev == st.st_dev)
		return 0;

	closep(&map->fd);
	map->fd = take_fd(fd);
	start_afresh(map);
	if (timespec_to_ns(st.st_mtim) < map->born_wall_ns) {
		map->offset = st.st_size;
		extend_history(map, st.st_size);
	}
	return 1;
}

/* Steps over a hexadecimal number, with or without "0x", and the blanks around it. */
static bool parse_number(struct cursor *c, uint64_t *ret)
{
	char text[32] = {}, *end;

	memcpy(text, c->next, MIN(cursor_left(c), sizeof(text) - 1));
	*ret = strtoull(text, &end, 16);
	if (end == text || (*end != ' ' && *end != '\t'))
		return false;
	cursor_bytes(c, end + strspn(end, " \t") - text);
	return true;
}

/* Of the name that text starts with. A longer name is cut. */
static size_t name_length(const char *text, size_t size)
{
	size_t length = 0;

	while (length < MIN(size, PERF_MAP_NAME_MAX - 1) && text[length] && text[length] != '\r' &&
	       text[length] != '\n')
		length++;
	return length;
}

/* These are the sizes, with and without endbr64, of the x86-64 one that keeps no frame pointer. */
static bool is_python_trampoline(struct cursor name, uint64_t size)
{
	const char *prefix = cursor_bytes(&name, 4);

	return (size == 11 || size == 15) && prefix && memcmp(prefix, "py::", 4) == 0;
}

static bool parse_line(struct cursor c, uint64_t offset, struct jit_line *ret)
{
	const uint8_t *line = c.next;
	uint64_t start, size;
	size_t length;

	if (!parse_number(&c, &start) || !parse_number(&c, &size) || size == 0 ||
	    size > JIT_FUNCTION_MAX_BYTES || start >> 56)
		return false;
	length = name_length((const char *)c.next, cursor_left(&c));
	ret->is_python_trampoline = is_python_trampoline(c, size);
	ret->function = (struct jit_function){ start, size, XXH3_64bits(c.next, length),
					       offset + (c.next - line) };
	return length > 0;
}

/* Gives the length of the line at the offset, with its newline; 0 while that is not written. */
static uint64_t measure_line(struct file_window *window, uint64_t offset)
{
	for (uint64_t at = offset;;) {
		struct cursor c = file_window_at(window, at, 256);
		const uint8_t *newline = memchr(c.next, '\n', cursor_left(&c));

		if (newline)
			return at - offset + (newline - c.next) + 1;
		if (cursor_left(&c) == 0)
			return 0;
		at += cursor_left(&c);
	}
}

static int read_lines(struct perf_map *map, uint64_t size, struct jit_line line, size_t limit,
		      struct jit_index *index)
{
	_cleanup_free_ struct jit_line *batch = malloc(BATCH_LINES * sizeof(*batch));
	struct file_window window;
	uint64_t length;
	size_t count = 0;

	if (!batch)
		return -ENOMEM;
	file_window_init(&window, map->fd, 0, size);
	if (size - map->offset > MAX_READ_BYTES) {
		map->offset = size - MAX_READ_BYTES;
		map->offset += measure_line(&window, map->offset);
		index->dropped++;
	}
	for (; (length = measure_line(&window, map->offset)) > 0; map->offset += length) {
		struct cursor c = file_window_at(&window, map->offset, MIN(length, KIB));

		if (parse_line(c, map->base + map->offset, &line))
			batch[count++] = line;
		if (count < BATCH_LINES)
			continue;
		if (jit_index_add(index, batch, count, limit) < 0)
			return -ENOMEM;
		count = 0;
	}
	return jit_index_add(index, batch, count, limit);
}

/* When the lines that are new in a file with this mtime appeared. */
static struct jit_line date_lines(const struct perf_map *map, struct perf_map_time time,
				  struct timespec mtime)
{
	uint64_t ago_ns = clock_now_ns(CLOCK_REALTIME) - timespec_to_ns(mtime);
	struct jit_line line = { .earliest_ns = map->looked_ns, .latest_ns = time.now_ns };
	uint64_t written_ns = time.now_ns - ago_ns;

	/* A time out of these bounds was set by hand, or the wall clock has stepped. */
	if (ago_ns > time.now_ns || written_ns + TICK_NS < map->looked_ns)
		return line;
	line.latest_ns = MIN(line.latest_ns, written_ns + TICK_NS);
	line.earliest_ns = MAX(line.earliest_ns, MIN(written_ns, time.unchanged_ns));
	return line;
}

int perf_map_read(struct perf_map *map, struct perf_map_time time, size_t limit,
		  struct jit_index *index)
{
	uint64_t from;
	struct stat st;
	int r = 0;

	if (fstat(map->fd, &st) < 0)
		return negative_errno();
	if (was_rewritten(map))
		start_afresh(map);
	from = map->offset;
	if ((uint64_t)st.st_size > from) {
		r = read_lines(map, st.st_size, date_lines(map, time, st.st_mtim), limit, index);
		extend_history(map, map->offset - from);
	}
	map->looked_ns = time.now_ns;
	return r;
}

bool perf_map_read_name(const struct perf_map *map, const struct jit_function *function,
			char ret[static PERF_MAP_NAME_MAX])
{
	uint64_t behind = map->base + map->offset - function->name_offset;
	ssize_t n = MIN(behind, PERF_MAP_NAME_MAX - 1);
	size_t length;

	if (behind <= map->history.size)
		memcpy(ret, map->history.data + map->history.size - behind, n);
	else
		n = behind <= map->offset ? pread(map->fd, ret, n, map->offset - behind) : 0;
	length = name_length(ret, MAX(n, 0));
	ret[length] = '\0';
	return length > 0 && (uint32_t)XXH3_64bits(ret, length) == function->name_hash;
}
