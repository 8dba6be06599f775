/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "process/proc_scan.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "process/mapped_file.h"
#include "process/process_table.h"

#define PF_EXITING 0x4
#define SLICE_NS (5 * NS_PER_MS)
#define INITIAL_PID_NAMESPACE_INODE 0xeffffffc

static int list_numbers(const char *path, int **numbers, size_t *count, size_t *capacity)
{
	_cleanup_(closedirp) DIR *dir = opendir(path);
	struct dirent *entry;

	if (!dir)
		return negative_errno();
	while ((entry = readdir(dir))) {
		int number = (int)strtol(entry->d_name, NULL, 10);

		if (number <= 0)
			continue;
		if (array_reserve(*numbers, *capacity, *count + 1) < 0)
			return -ENOMEM;
		(*numbers)[(*count)++] = number;
	}
	return 0;
}

int proc_list_threads(uint32_t pid, int **tids, size_t *count, size_t *capacity)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/task", pid);
	return list_numbers(path, tids, count, capacity);
}

bool proc_in_pid_namespace(void)
{
	struct stat status;

	return stat("/proc/self/ns/pid", &status) == 0 &&
	       status.st_ino != INITIAL_PID_NAMESPACE_INODE;
}

static void scan_mapping(struct process_table *table, const struct thread *thread, char *line,
			 struct address_space *space)
{
	struct file_locator where = { .tid = thread->tid,
				      .mapped_ns = clock_now_ns(CLOCK_REALTIME) };
	const char *permissions = strchr(line, ' ');
	struct mapping mapping = {};
	unsigned major, minor;
	int path_at = 0;

	if (!permissions || strnlen(permissions, 4) < 4 || permissions[3] != 'x')
		return;
	line[strcspn(line, "\n")] = '\0';
	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %x:%x %" SCNu64 " %n",
		   &mapping.start, &mapping.end, &mapping.file_offset, &major, &minor, &where.inode,
		   &path_at) != 6)
		return;
	where.start = mapping.start;
	where.end = mapping.end;
	where.device = makedev(major, minor);
	where.path = line[path_at] ? line + path_at : "//anon";

	mapping.file = mapped_file_get(table->files, thread->process->pid, &where,
				       table->files->binaries.now_ns);
	if (!mapping.file)
		return;
	address_space_add(space, &mapping);
	process_table_follow_jit(table, thread->process, mapping.file,
				 table->files->binaries.now_ns);
	mapped_file_put(mapping.file);
}

/* The file just ends when its thread does, and is empty from then on. */
static bool was_read_whole(FILE *maps)
{
	return maps && !ferror(maps) && fseek(maps, 0, SEEK_SET) == 0 && getc(maps) != EOF;
}

/* Through a running thread: once the leader has exited, the process's own file is empty. */
static void scan_mappings(struct process_table *table, const struct thread *running)
{
	struct process *process = running->process;
	const struct thread *leader = process_table_find(table, process->pid);
	const struct thread *thread =
		leader && leader->process == process && !leader->exited ? leader : running;
	_cleanup_(address_space_done) struct address_space space = {};
	_cleanup_(fclosep) FILE *maps = NULL;
	_cleanup_free_ char *line = NULL;
	size_t capacity = 0;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/maps", thread->tid);
	maps = fopen(path, "re");
	while (maps && getline(&line, &capacity, maps) > 0)
		scan_mapping(table, thread, line, &space);
	if (process->space.count > 0 && !was_read_whole(maps))
		return;
	address_space_done(&process->space);
	process->space = space;
	space = (struct address_space){};
	process->doubted = false;
	process_forget_segment(process);
}

static struct thread *scan_thread(struct process_table *table, uint32_t pid, uint32_t tid,
				  uint64_t time_ns)
{
	char path[48], line[2048], *name, *name_end;
	unsigned parent_pid, flags;
	struct thread *thread;

	snprintf(path, sizeof(path), "/proc/%u/task/%u/stat", pid, tid);
	if (file_read_value(AT_FDCWD, path, line, sizeof(line)) < 0)
		return NULL;
	/* The name may hold anything, parentheses too. */
	name = strchr(line, '(');
	name_end = strrchr(line, ')');
	if (!name || !name_end ||
	    sscanf(name_end, ") %*c %u %*d %*d %*d %*d %u", &parent_pid, &flags) != 2)
		return NULL;
	*name_end = '\0';

	thread = process_table_ensure(table, pid, tid);
	if (!thread)
		return NULL;
	thread_rename(thread, name + 1);
	thread->process->parent_pid = parent_pid;
	/* Its EXIT record may be past already. */
	if (flags & PF_EXITING)
		process_table_exit(table, thread, time_ns);
	else if (thread->process->doubted)
		scan_mappings(table, thread);
	return thread;
}

void proc_scan_process(struct process_table *table, uint32_t pid, uint64_t time_ns)
{
	_cleanup_free_ int *tids = NULL;
	struct thread *running = NULL;
	size_t count = 0, capacity = 0;

	proc_list_threads(pid, &tids, &count, &capacity);
	for (size_t i = 0; i < count; i++) {
		struct thread *thread = scan_thread(table, pid, tids[i], time_ns);

		if (!running && thread && !thread->exited)
			running = thread;
	}
	if (running)
		scan_mappings(table, running);
}

void proc_scan_all(struct process_table *table, uint64_t time_ns)
{
	_cleanup_free_ int *pids = NULL;
	size_t count = 0, capacity = 0;

	list_numbers("/proc", &pids, &count, &capacity);
	for (size_t i = 0; i < count; i++)
		proc_scan_process(table, pids[i], time_ns);
}

void proc_scan_doubt(struct process_table *table, bool every_process)
{
	_cleanup_free_ int *pids = NULL;
	size_t count = 0, capacity = 0;
	struct thread *thread, *next;

	if (every_process)
		list_numbers("/proc", &pids, &count, &capacity);
	for (size_t i = 0; i < count; i++)
		process_table_ensure(table, pids[i], pids[i]);
	HASH_ITER(hh, table->threads, thread, next)
		process_table_doubt(table, thread);
}

static void scan_doubted_thread(struct process_table *table, struct thread *thread,
				uint64_t time_ns)
{
	process_table_trust(table, thread);
	if (!scan_thread(table, thread->process->pid, thread->tid, time_ns))
		process_table_exit(table, thread, time_ns);
}

void proc_scan_doubted(struct process_table *table, uint64_t time_ns)
{
	uint64_t until_ns = table->doubted ? clock_now_ns(CLOCK_MONOTONIC) + SLICE_NS : 0;

	while (table->doubted && clock_now_ns(CLOCK_MONOTONIC) < until_ns)
		scan_doubted_thread(table, table->doubted, time_ns);
}

struct thread *proc_scan_thread(struct process_table *table, uint32_t pid, uint32_t tid,
				uint64_t time_ns)
{
	struct thread *thread = process_table_find(table, tid);

	if (thread && thread->process->pid == pid) {
		if (thread->doubted)
			scan_doubted_thread(table, thread, time_ns);
		return thread;
	}
	if (process_table_find_process(table, pid))
		scan_thread(table, pid, tid, time_ns);
	else
		proc_scan_process(table, pid, time_ns);

	thread = process_table_find(table, tid);
	if (thread && thread->process->pid == pid)
		return thread;
	thread = process_table_ensure(table, pid, tid);
	if (thread)
		process_table_exit(table, thread, time_ns);
	return thread;
}
