/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * jit_names.h: names for code made at run time, from the perf maps of the processes that make it.
 *
 * A process's anonymous code is recorded as if it mapped a file, JIT_PATH, at offset = address.
 * That file is a symbol file in the archive, which grows as functions are sampled. A thread follows
 * the maps and writes those files. The calls here are for one other thread, and do no I/O.
 */
#pragma once

#include <sys/types.h>

#include "process/jit_process.h"
#include "process/jit_statistics.h"

struct symbol_archive;

/* Borrows archive. NULL and errno on failure. */
struct jit_names *jit_names_new(struct symbol_archive *archive);
/*
 * After every process is released. Accepts NULL. False if the thread is stuck on a file, and so
 * may yet come back to the archive.
 */
bool jit_names_free(struct jit_names *names);

/*
 * Starts on a process that had anonymous code at time_ns. exec_ns is when it began its program, or
 * 0 if that was not seen. NULL if it cannot be followed.
 */
struct jit_process *jit_names_follow(struct jit_names *names, pid_t pid, uint64_t time_ns,
				     uint64_t exec_ns);
/*
 * Call it once the frames up to the time are placed. Returns whether their names are written, and
 * otherwise sees to it at once, and makes jit_names_fd() readable until the next call.
 */
bool jit_names_flush(struct jit_names *names, uint64_t time_ns);
int jit_names_fd(const struct jit_names *names);
struct jit_statistics jit_names_statistics(struct jit_names *names);
