/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * signal_log.h: which threads of the host have been given signals. Not thread-safe.
 *
 * Its events belong to CPUs. To open, read or close one that belongs to a thread takes that
 * thread's locks, which its process can hold for as long as it likes, in execve() for one.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SIGNAL_LOG_TRACEPOINT "signal:signal_deliver"

struct perf_opener;
struct signal_log;

typedef void signal_visitor(void *context, uint32_t tid);

/* Takes a ring of one page for each CPU that is on line, and keeps no descriptor. */
int signal_log_new(const struct perf_opener *opener, uint64_t tracepoint_id,
		   struct signal_log **ret);
/* May wait for an RCU grace period. Accepts NULL. */
void signal_log_free(struct signal_log *log);

/* Visits the signals since the last call, with no system call. False if some may be missing. */
bool signal_log_read(struct signal_log *log, signal_visitor *visit, void *context);
