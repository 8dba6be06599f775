/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* process_table.h: who runs what, as of the last record applied. Not thread-safe. */
#pragma once

#include "base/build_id.h"
#include "base/hash.h"
#include "capture/records.h"
#include "process/address_space.h"

#define THREAD_CACHE_SIZE 256

struct file_locator;
struct jit_names;
struct jit_process;
struct mapped_file_table;

/* A process's code made at run time. */
struct process_jit {
	struct jit_process *follower; /* NULL until it has any, or if it was refused */
	bool asked;
	uint64_t exec_ns; /* 0 unless that was seen */
	struct build_id id;
	uint32_t serial, planes_serial;
};

/* A serial is that of the last segment told of the thing as it now is. */
struct process {
	uint32_t pid, parent_pid;
	uint32_t serial, stack_cut_serial;
	struct address_space space;
	struct process_jit jit;
	struct thread *threads; /* it lives as long as they do */
	unsigned n_running;
	bool listed;
	bool doubted; /* records of its mappings may have been lost */
	UT_hash_handle hh;
};

struct thread {
	uint32_t tid;
	uint32_t serial;
	struct process *process;
	uint64_t seen_ns;
	char comm[COMM_SIZE]; /* empty when unknown */
	bool exited;
	bool doubted; /* records of its name or its exit may have been lost */
	bool had_stack_gap; /* in this program: see stack_gaps.h */
	struct thread *prev, *next; /* in its process */
	struct thread *prev_listed, *next_listed; /* among the exited or the doubted */
	UT_hash_handle hh;
};

/* Set the first two, which it borrows, and zero the rest. */
struct process_table {
	struct mapped_file_table *files;
	struct jit_names *jit_names;
	struct process *processes;
	struct thread *threads;
	struct thread *exited; /* kept a moment, since a thread is sampled after its EXIT too */
	struct thread *doubted; /* none of them has exited */
	struct thread *cache[THREAD_CACHE_SIZE];
};

struct process *process_table_find_process(const struct process_table *table, uint32_t pid);
struct thread *process_table_find_slowly(struct process_table *table, uint32_t tid);

static inline struct thread *process_table_find(struct process_table *table, uint32_t tid)
{
	struct thread *thread = table->cache[tid % THREAD_CACHE_SIZE];

	return thread && thread->tid == tid ? thread : process_table_find_slowly(table, tid);
}

/* A running thread, added with its process if they are not known. NULL when out of memory. */
struct thread *process_table_ensure(struct process_table *table, uint32_t pid, uint32_t tid);

/* The parent must be known already, if it is to be inherited from. */
void process_table_fork(struct process_table *table, const struct task_body *fork);
/* Drops the process's mappings and its other threads. */
void process_table_exec(struct process_table *table, struct thread *thread, uint64_t time_ns);
void process_table_exit(struct process_table *table, struct thread *thread, uint64_t time_ns);
/*
 * Call it for each new mapping. If that is anonymous, follows the process's perf map from now on,
 * and returns whether it does.
 */
bool process_table_follow_jit(struct process_table *table, struct process *process,
			      const struct mapped_file *file, uint64_t time_ns);
/* For a running thread, and its process. */
void process_table_doubt(struct process_table *table, struct thread *thread);
/* The thread, not its process. */
void process_table_trust(struct process_table *table, struct thread *thread);
/* Once its mappings have been replaced: the segment is to be told of it afresh. */
void process_forget_segment(struct process *process);
void thread_rename(struct thread *thread, const char *comm);

/* Drops the threads that had exited well before the time. */
void process_table_expire(struct process_table *table, uint64_t time_ns);
void process_table_done(struct process_table *table);
