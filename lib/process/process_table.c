/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "process/process_table.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "process/jit_names.h"
#include "process/mapped_file.h"

#define EXITED_LIFE_NS (500 * NS_PER_MS)
/* Each fork looks for numbers that are not there, at a cache miss for every link of the chain. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 5U

struct process *process_table_find_process(const struct process_table *table, uint32_t pid)
{
	struct process *process;

	HASH_FIND(hh, table->processes, &pid, sizeof(pid), process);
	return process;
}

struct thread *process_table_find_slowly(struct process_table *table, uint32_t tid)
{
	struct thread *thread;

	HASH_FIND(hh, table->threads, &tid, sizeof(tid), thread);
	if (thread)
		table->cache[tid % THREAD_CACHE_SIZE] = thread;
	return thread;
}

static void unlist_process(struct process_table *table, struct process *process)
{
	if (process->listed)
		HASH_DEL(table->processes, process);
	process->listed = false;
}

static void free_process_if_empty(struct process_table *table, struct process *process)
{
	if (process->threads)
		return;
	unlist_process(table, process);
	address_space_done(&process->space);
	jit_process_release(process->jit.follower);
	free(process);
}

static void revive(struct process_table *table, struct thread *thread)
{
	if (!thread->exited)
		return;
	DL_DELETE2(table->exited, thread, prev_listed, next_listed);
	thread->exited = false;
	thread->process->n_running++;
}

void process_table_doubt(struct process_table *table, struct thread *thread)
{
	if (thread->exited)
		return;
	if (!thread->doubted)
		DL_APPEND2(table->doubted, thread, prev_listed, next_listed);
	thread->doubted = thread->process->doubted = true;
}

void process_table_trust(struct process_table *table, struct thread *thread)
{
	if (thread->doubted)
		DL_DELETE2(table->doubted, thread, prev_listed, next_listed);
	thread->doubted = false;
}

static void remove_thread(struct process_table *table, struct thread *thread)
{
	struct process *process = thread->process;

	process_table_trust(table, thread);
	revive(table, thread);
	process->n_running--;
	table->cache[thread->tid % THREAD_CACHE_SIZE] = NULL;
	HASH_DEL(table->threads, thread);
	DL_DELETE(process->threads, thread);
	free(thread);
	free_process_if_empty(table, process);
}

static struct process *ensure_process(struct process_table *table, uint32_t pid)
{
	struct process *process = process_table_find_process(table, pid);

	if (process)
		return process;
	process = calloc(1, sizeof(*process));
	if (!process)
		return NULL;
	process->pid = pid;
	HASH_ADD(hh, table->processes, pid, sizeof(pid), process);
	process->listed = !HASH_ADD_FAILED(process);
	return process;
}

static struct thread *add_thread(struct process_table *table, uint32_t pid, uint32_t tid)
{
	struct process *process = ensure_process(table, pid);
	struct thread *thread;

	if (!process)
		return NULL;
	thread = calloc(1, sizeof(*thread));
	if (thread) {
		*thread = (struct thread){ .tid = tid, .process = process };
		HASH_ADD(hh, table->threads, tid, sizeof(tid), thread);
	}
	if (!thread || HASH_ADD_FAILED(thread)) {
		free(thread);
		free_process_if_empty(table, process);
		return NULL;
	}
	DL_APPEND(process->threads, thread);
	process->n_running++;
	return thread;
}

struct thread *process_table_ensure(struct process_table *table, uint32_t pid, uint32_t tid)
{
	struct thread *thread = process_table_find(table, tid);

	if (thread && thread->process->pid == pid) {
		revive(table, thread);
		return thread;
	}
	if (thread)
		remove_thread(table, thread);
	return add_thread(table, pid, tid);
}

void process_table_fork(struct process_table *table, const struct task_body *fork)
{
	struct process *namesake = process_table_find_process(table, fork->tid);
	struct thread *child = process_table_find(table, fork->tid), *parent;

	/* Whoever had the number before is gone. */
	if (namesake)
		unlist_process(table, namesake);
	if (child)
		remove_thread(table, child);

	child = add_thread(table, fork->pid, fork->tid);
	parent = process_table_find(table, fork->parent_tid);
	if (!child || !parent || parent == child)
		return;
	thread_rename(child, parent->comm);
	if (fork->pid == fork->tid) {
		child->process->parent_pid = fork->parent_pid;
		address_space_copy(&child->process->space, &parent->process->space);
	}
}

void process_forget_segment(struct process *process)
{
	struct thread *thread;

	process->serial = process->stack_cut_serial = 0;
	DL_FOREACH(process->threads, thread)
		thread->serial = 0;
}

void process_table_exec(struct process_table *table, struct thread *thread, uint64_t time_ns)
{
	struct process *process = thread->process;
	struct thread *other;

	/* A thread that execs takes its leader's number, and no EXIT comes for its own. */
	DL_FOREACH(process->threads, other) {
		other->had_stack_gap = false;
		if (other != thread)
			process_table_exit(table, other, time_ns);
	}
	process_table_trust(table, thread);
	process->doubted = false;
	address_space_done(&process->space);
	process_forget_segment(process);
	jit_process_release(process->jit.follower);
	process->jit = (struct process_jit){ .exec_ns = time_ns };
}

void process_table_exit(struct process_table *table, struct thread *thread, uint64_t time_ns)
{
	if (thread->exited)
		return;
	process_table_trust(table, thread);
	thread->exited = true;
	thread->seen_ns = time_ns;
	DL_APPEND2(table->exited, thread, prev_listed, next_listed);
	if (--thread->process->n_running > 0)
		return;
	binary_cache_unpin_process(&table->files->binaries, thread->process->pid);
	jit_process_exited(thread->process->jit.follower);
}

static bool is_anonymous(const char *path)
{
	static const char *const prefixes[] = { "//anon",    "[anon",	       "[heap]",  "[stack",
						"/dev/zero", "/anon_hugepage", "/memfd:", "/SYSV" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_after(path, prefixes[i]))
			return true;
	return false;
}

bool process_table_follow_jit(struct process_table *table, struct process *process,
			      const struct mapped_file *file, uint64_t time_ns)
{
	struct process_jit *jit = &process->jit;

	if (!is_anonymous(file->path))
		return false;
	if (!jit->asked)
		jit->follower =
			jit_names_follow(table->jit_names, process->pid, time_ns, jit->exec_ns);
	jit->asked = true;
	return jit->follower;
}

void thread_rename(struct thread *thread, const char *comm)
{
	*(char *)mempcpy(thread->comm, comm, strnlen(comm, COMM_SIZE - 1)) = '\0';
	thread->serial = 0;
}

void process_table_expire(struct process_table *table, uint64_t time_ns)
{
	struct thread *thread, *next;

	DL_FOREACH_SAFE2(table->exited, thread, next, next_listed)
		if (thread->seen_ns + EXITED_LIFE_NS < time_ns)
			remove_thread(table, thread);
}

void process_table_done(struct process_table *table)
{
	struct thread *thread, *next;

	HASH_ITER(hh, table->threads, thread, next)
		remove_thread(table, thread);
}
