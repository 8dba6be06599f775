/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* proc_scan.h: fills the process table from /proc, for what no record has told of. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct process_table;
struct thread;

/* Takes a process's threads and mappings as they are now. Does nothing if it is gone. */
void proc_scan_process(struct process_table *table, uint32_t pid, uint64_t time_ns);
void proc_scan_all(struct process_table *table, uint64_t time_ns);
/*
 * After records were lost. Reading a large host takes longer than its rings last, so this only
 * casts doubt on what is known, and with every_process adds the processes that are not.
 */
void proc_scan_doubt(struct process_table *table, bool every_process);
/* Scans doubted threads for some milliseconds. Those not found count as exited. */
void proc_scan_doubted(struct process_table *table, uint64_t time_ns);
/*
 * Finds a thread, and scans it if it is new or doubted. One that has left no trace gets no name.
 * NULL when out of memory.
 */
struct thread *proc_scan_thread(struct process_table *table, uint32_t pid, uint32_t tid,
				uint64_t time_ns);

/* Appends the process's thread ids to an array that the caller frees. */
int proc_list_threads(uint32_t pid, int **tids, size_t *count, size_t *capacity);
/* If so, the kernel reports every thread outside the namespace as number 0. */
bool proc_in_pid_namespace(void);
